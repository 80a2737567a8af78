import { withClusterNamed } from '../../judge/commands.ts';
import type { Certificate } from '../../model/certificate.ts';
import type { ClusterSpec } from '../../model/cluster.ts';
import { remedyText } from '../../model/remedy-text.ts';
import type { Blindspot } from '../../model/result.ts';
import { byText } from '../../model/text.ts';
import { bundleEvidence } from './bundles.ts';
import { issuerOf } from './cas.ts';
import { clientCaEvidence } from './client-cas.ts';
import { leafEvidence } from './leaves.ts';
import { processEvidence } from './processes.ts';
import { readerEvidence } from './readers.ts';
import { signingEvidence } from './signing.ts';
import { type Blocker, blocker, type CaFacts, type Evidence, STEPS, type Step } from './steps.ts';
import { unseenIn } from './unseen.ts';

/** `clear` is "no blocker seen", which is less than safe. */
export type GateStatus = 'clear' | 'blocked' | 'unknown';

export interface StepProgress {
  step: Step;
  status: GateStatus;
  blockers: Blocker[];
  /** Each may be a blocker, and what was seen cannot tell. */
  unsettled: Blocker[];
}

/** One cluster in `rotawatch ca --format json`. */
export interface CaProgress {
  name: string;
  /** Of the step that was asked for and those before it. */
  status: GateStatus;
  old: Pick<Certificate, 'subject' | 'sha256'>[];
  steps: StepProgress[];
  /** How many trust one of the CAs, or were issued by one. */
  seen: { replicas: number; bundles: number; certificates: number };
  /** The apiservers that accepted a client certificate of the new CA. */
  proven: string[];
  unknown: Blindspot[];
  notSeen: string[];
  warnings: string[];
}

export function worstOf(all: readonly { status: GateStatus }[]): GateStatus {
  return (['blocked', 'unknown'] as const).find((status) => all.some((each) => each.status === status)) ?? 'clear';
}

export function stepsUpTo(steps: readonly StepProgress[], gate: Step): StepProgress[] {
  return steps.slice(0, STEPS.indexOf(gate) + 1);
}

/** For a cluster of which nothing can be said. */
export function unknownProgress(name: string, why: Blindspot): CaProgress {
  return {
    name,
    status: 'unknown',
    old: [],
    steps: STEPS.map((step) => ({ step, status: 'unknown', blockers: [], unsettled: [] })),
    seen: { replicas: 0, bundles: 0, certificates: 0 },
    proven: [],
    unknown: [why],
    notSeen: [],
    warnings: [],
  };
}

/** With every apiserver refusing it, no replica can be listed, and this is all that is seen. */
function refusalEvidence({ facts, cas, client }: CaFacts): Evidence[] {
  const [leaf] = client?.chain ?? [];
  const isValid = leaf !== undefined && leaf.notBefore <= facts.now && facts.now < leaf.notAfter;
  const refused = facts.coverage.apiFailure?.kind === 'unauthorized' && isValid;
  if (!refused || !client?.alone || issuerOf(client.chain, cas) !== 'next') return [];
  const cause = 'It answers 401 to a client certificate of the new CA.';
  return [blocker({ subject: "the kubeconfig's server", replica: null, reason: 'refuses-new-client', cause })];
}

const NOTHING_CONCERNED: Blindspot = {
  subject: 'the rotation',
  cause: 'nothing that was seen trusts the old or the new CA, or was issued by one',
  cure: 'Check the files, and that no area in which this CA is used is off. rotawatch doctor says why one is.',
};

/** Pure: how far one poll shows the rotation to be. */
export function caProgress(spec: ClusterSpec, seen: CaFacts, gate: Step, warnings: string[]): CaProgress {
  const evidence = [
    clientCaEvidence,
    refusalEvidence,
    bundleEvidence,
    leafEvidence,
    processEvidence,
    readerEvidence,
    signingEvidence,
  ].flatMap((evidenceOf) => evidenceOf(seen));
  const { unknown, notSeen } = unseenIn(seen);
  if (unknown.length === 0 && !evidence.some(({ kind }) => kind === 'concerned')) unknown.push(NOTHING_CONCERNED);

  const naming = ({ restart, ...rest }: Blocker): Blocker =>
    restart ? { ...rest, restart: withClusterNamed(restart, spec, seen.facts.observation.server?.url) } : rest;
  const steps = STEPS.map((step): StepProgress => {
    const [blockers = [], unsettled = []] = (['blocker', 'unsettled'] as const).map((kind) =>
      inOrder(evidence.flatMap((one) => (one.kind === kind && one.step === step ? one : []))).map(naming),
    );
    const status = blockers.length > 0 ? 'blocked' : unsettled.length + unknown.length > 0 ? 'unknown' : 'clear';
    return { step, status, blockers, unsettled };
  });
  const count = (what: string): number =>
    new Set(evidence.flatMap((one) => (one.kind === 'concerned' && one.what === what ? one.key : []))).size;
  return {
    name: spec.name,
    status: worstOf(stepsUpTo(steps, gate)),
    old: seen.cas.old.map(({ subject, sha256 }) => ({ subject, sha256 })),
    steps,
    seen: { replicas: count('replica'), bundles: count('bundle'), certificates: count('certificate') },
    proven: evidence.flatMap((one) => (one.kind === 'proven' ? one.replica : [])),
    unknown,
    notSeen: [...evidence.flatMap((one) => (one.kind === 'not-seen' ? one.text : [])), ...notSeen],
    warnings,
  };
}

/** A cluster as the JSON shows it, where each remedy is one string. */
export function withRestartTexts(progress: CaProgress) {
  const asText = ({ restart, ...rest }: Blocker) => ({ ...rest, restart: restart && remedyText(restart) });
  return { ...progress, steps: progress.steps.map((step) => ({ ...step, blockers: step.blockers.map(asText) })) };
}

export function blockerKey({ subject, replica, reason, serial }: Blocker): string {
  return JSON.stringify([replica === null, subject, replica, reason, serial]);
}

/** Each once, replicas first. */
function inOrder(blockers: readonly Blocker[]): Blocker[] {
  return [...new Map(blockers.map((each) => [blockerKey(each), each]))]
    .sort(([a], [b]) => byText(a, b))
    .map(([, { subject, replica, reason, serial, cause, cure, restart }]) => ({
      subject,
      replica,
      reason,
      serial,
      cause,
      cure,
      restart,
    }));
}
