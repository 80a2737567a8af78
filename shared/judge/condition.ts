import type { OptionalArea } from '../model/area.ts';
import { type CertificateRef, shortFingerprint } from '../model/certificate.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import type { Description } from '../model/finding.ts';
import type { ComponentMemory, Memory, OpenFinding } from '../model/memory.ts';
import type { Hazard } from '../model/outlook.ts';
import type { OptOut, ProbeId } from '../model/probe.ts';
import type { RuleId, Severity } from '../model/rules.ts';
import type { Duration, Instant } from '../model/time.ts';
import type { CheckContext } from './context.ts';
import type { Coverage } from './coverage.ts';
import type { Ending } from './ending.ts';
import type { LeafInUse } from './leaves-in-use.ts';
import type { Adviser } from './remedies.ts';
import type { TrackedReplica } from './replicas/restarts.ts';
import type { TrackedCertificate, TrackedEntry } from './track/certificates.ts';
import type { TrackedTrust } from './track/trust.ts';
import type { CaNeed } from './trust/ca-needs.ts';
import type { IssuerInUse } from './trust/issuers.ts';

/** What the rules are given: this check, joined with what earlier ones remembered. */
export interface Facts extends CheckContext {
  cover: readonly OptionalArea[];
  coverage: Coverage;
  optOuts: ReadonlyMap<ProbeId, OptOut>;
  entries: TrackedEntry[];
  /** The server groups of all entries. */
  certificates: TrackedCertificate[];
  leaves: LeafInUse[];
  caNeeds: CaNeed[];
  issuers: IssuerInUse[];
  trust: TrackedTrust[];
  verifiedHosts: Memory['verifiedHosts'];
  replicas: TrackedReplica[];
  components: Record<string, ComponentMemory>;

  advise: Adviser;
  commandTarget: Pick<ClusterSpec, 'name' | 'origin' | 'source'>;
}

/** A fault that holds now. */
export interface Condition extends Description {
  /** With the rule, the finding's key: an id or a name, and never a sentence. */
  about: string;
  certificateId?: string;
  /** Findings of one rule that share any of these have one cause, and are sent together. */
  groupBy?: string[];
  /** Instead of the rule's. What the user has set still wins. */
  severity?: Severity;
  /** Near this end it is critical, unless the user has set a severity. */
  ending?: Ending;
  /** The default is the first check that saw it. */
  since?: Instant;
  /** At a time, or after it has held for a while. The default is at once. */
  fires?: { at: Instant } | { after: Duration; checks?: number };
  /** It rests on what an earlier check saw. It keeps a finding open, and neither opens nor fires one. */
  remembered?: boolean;
  /** The probes that must succeed before the absence of this condition resolves anything. */
  dependsOn: ProbeId[];
  /** A condition is absorbed by one of the same owner and certificate that explains it, and grouped with any other. */
  explains?: string[];
  symptomOf?: string[];
  /** One for each leaf at fault. They count as `symptomOf` only if every one is explained. */
  symptomOfAll?: string[];
}

export function findingKey(rule: RuleId, about: string): string {
  return `${rule} ${about}`;
}

/** The condition that keeps a finding open as it is, where this check can neither confirm nor refute it. */
export function keptOpen(open: OpenFinding, about: string): Condition {
  return { ...open.finding, ...open, about, fires: { at: open.finding.deadline }, remembered: true };
}

export type Rule = (facts: Facts) => Condition[];

/** The facts, with the keys that one area adds to the observation and to the memory. Those must be optional. */
export type AreaFacts<Signals, Remembered = Memory> = Facts & { observation: Signals; earlier: Remembered };

/** What one area adds to the judge. All of it is pure. */
export interface AreaRules {
  rules: readonly Rule[];
  /** The area's own keys of the memory, as this check leaves them. */
  remember?(facts: Facts): object;
  /** For a forecast, what can break that belongs to no entry. `before` is what it gave at the last check. */
  foresee?(facts: Facts, before: readonly Hazard[]): Hazard[];
}

type Fingerprinted = Pick<CertificateRef, 'sha256'>;

/** The ids by which conditions refer to a common cause. */
export const cause = {
  /** Whatever keeps the API from answering. */
  apiDown: 'api-down',
  clusterUnseen: 'cluster-unseen',
  /** One particular certificate should no longer be in use. */
  outdated: (certificate: Fingerprinted): string => `outdated|${shortFingerprint(certificate)}`,
  /** Clients refuse one particular certificate. */
  refused: (certificate: Fingerprinted): string => `refused|${shortFingerprint(certificate)}`,
  /** A component has not taken up this certificate. Two discoverers can both see that. */
  rotation: (to: Fingerprinted, component: string): string => `rotation|${shortFingerprint(to)}|${component}`,
  /** Whatever keeps one component from taking up its certificates. */
  component: ({ area, component }: Pick<Description, 'area' | 'component'>): string => `component|${area}|${component}`,
  unusableSecret: (location: string): string => `unusable|${location}`,
  /** Certificates that only metrics tell of have expired. */
  reportedExpiry: 'reported-expiry',
  clientCertificate: (component: string): string => `client-certificate|${component}`,
  clientRejected: (component: string): string => `client-rejected|${component}`,
  /** The bucket of the client-expiry histogram that a certificate enters next. */
  bucket: (le: number | undefined): string => `bucket|${le}`,
  crashing: (component: string): string => `crashing|${component}`,
  idle: (component: string): string => `idle|${component}`,
  probeFails: (probe: ProbeId): string => `probe-fails|${probe}`,
} as const;
