import { sumBy } from 'es-toolkit/math/sumBy';
import type { FailureCode, FailureKind } from '../model/failure.ts';
import { groupBy } from '../model/group.ts';
import type { Blindspot } from '../model/result.ts';
import { counted, listed } from '../model/text.ts';

const NOUNS = {
  pods: 'pod',
  replicas: 'replica',
  balancers: 'balancer',
  metrics: 'metrics endpoint',
  certificates: 'certificate',
  other: 'other part',
} as const;
export type GapUnit = keyof typeof NOUNS;
export const GAP_UNITS = Object.keys(NOUNS) as GapUnit[];

export type GapCounts = Partial<Record<GapUnit, number>>;

type CauseKey = Pick<Blindspot, 'kind' | 'code' | 'grantedBy' | 'refused' | 'accepted'>;
type Counted = Pick<Blindspot, 'certificate' | 'probe' | 'pod'>;

/** The gaps that one action closes. */
export interface GapCause extends CauseKey {
  counts: GapCounts;
  cure?: string;
}

export function unitOf({ certificate, probe }: Counted): GapUnit {
  if (certificate !== undefined) return 'certificates';
  if (probe === 'in-pod') return 'pods';
  if (probe === 'on-node' || probe === 'at-address' || probe === 'hidden') return 'replicas';
  if (probe === 'balancer') return 'balancers';
  return probe === 'metrics' ? 'metrics' : 'other';
}

/** Of one cluster. A pod that has a gap in two areas is one pod. */
export function countGaps(gaps: readonly Counted[]): GapCounts {
  const units = [...groupBy(gaps, unitOf)];
  return Object.fromEntries(units.map(([unit, own]) => [unit, new Set(own.map((gap) => gap.pod ?? gap)).size]));
}

export function addGapCounts(all: readonly GapCounts[]): GapCounts {
  const totals = GAP_UNITS.map((unit) => [unit, sumBy(all, (counts) => counts[unit] ?? 0)]);
  return Object.fromEntries(totals.filter(([, total]) => total));
}

function causeKeyOf({ kind, code, grantedBy, refused, accepted }: CauseKey): CauseKey {
  if (accepted !== undefined) return { accepted };
  return grantedBy ? { kind, grantedBy } : { kind, code, ...(refused && { refused }) };
}

/** What can be closed comes first, and what was accepted last. */
export function groupByCause<T extends CauseKey & { cure?: unknown }>(gaps: readonly T[]): [T, ...T[]][] {
  const rank = (group: T[]): number => (group[0]?.accepted !== undefined ? 2 : cureOf(group) ? 0 : 1);
  return [...groupBy(gaps, (gap) => JSON.stringify(causeKeyOf(gap))).values()].sort((a, b) => rank(a) - rank(b));
}

/** None for what was accepted, nor for a result so old that its gaps have no kind, unless they share one. */
export function cureOf<Cure>(group: readonly (CauseKey & { cure?: Cure })[]): Cure | undefined {
  const [first] = group;
  if (first?.accepted !== undefined) return undefined;
  const isShared = first?.kind !== undefined || group.every(({ cure }) => cure === first?.cure);
  return isShared ? group.find(({ cure }) => cure)?.cure : undefined;
}

export function gapCausesOf(gaps: readonly Blindspot[]): GapCause[] {
  return groupByCause(gaps).map((group) => ({
    ...causeKeyOf(group[0]),
    counts: countGaps(group),
    cure: cureOf(group),
  }));
}

/** Joins those of several clusters. */
export function addGapCauses(causes: readonly GapCause[]): GapCause[] {
  return groupByCause(causes).map((group) => ({
    ...group[0],
    counts: addGapCounts(group.map(({ counts }) => counts)),
    cure: cureOf(group),
  }));
}

/** Such as `35 pods`, one for each unit. */
export function gapCountTexts(counts: GapCounts): string[] {
  const units = GAP_UNITS.filter((unit) => counts[unit]);
  return units.map((unit) => counted(counts[unit] ?? 0, unit === 'other' && units.length === 1 ? 'part' : NOUNS[unit]));
}

const CODE_WORDS: Partial<Record<FailureCode, string>> = {
  'provider-hides': 'hidden by the provider',
  'skipped-by-setting': 'left out by the setting skip',
  'replica-on-loopback': "listening only on the node's loopback address",
  'port-forward-denied': 'no route, and port-forward is refused',
  'port-forward-not-in-use': 'no route, and port-forward is not granted',
  'sidecar-answers': "a mesh's sidecar answers in the server's place",
  'refuses-handshake': 'the port refuses the handshake, and has never served a certificate',
  'handshake-failed': 'the port is open, and the handshake fails',
  'not-tls': 'the port is open, and does not speak TLS',
  'starttls-refused': 'the server will not start TLS',
  'csr-awaits-approval': 'no certificate is served, since a CSR is waiting for approval',
};

/** An `absent` gap has no such words, since each has a reason of its own. */
const KIND_WORDS: Partial<Record<FailureKind, string>> = {
  forbidden: 'no permission',
  'no-route': 'no route',
  unverified: 'the server could not be verified',
  unauthorized: 'the credential was refused',
};

/** `--cover` and `--config` name no opt-in. They add to a role what an area or an endpoint has come to need. */
function ungrantedWords(flag: string): string {
  const [name, area] = flag.split(' ');
  if (name === '--cover') return `the role lacks a permission that the area ${area} can use`;
  if (name === '--config') return 'the role lacks a permission that an endpoint can use';
  return `the opt-in ${flag} is not granted`;
}

/** Words that hold for every gap of that cause, if there are any. */
export function causeWords({ kind, code, grantedBy, refused, accepted }: CauseKey): string | undefined {
  if (accepted !== undefined) return `accepted (${accepted})`;
  if (grantedBy) return ungrantedWords(grantedBy);
  if (refused) return 'the connection is refused';
  return (code && CODE_WORDS[code]) ?? (kind && KIND_WORDS[kind]);
}

export const gapCauseWords = (cause: GapCause): string => causeWords(cause) ?? 'cannot be checked here';

/** `35 pods and 20 certificates: no route.`, and what to do. */
export function gapCauseText(cause: GapCause): string {
  const next =
    cause.cure ?? (causeWords(cause) ? undefined : 'rotawatch status --verbose names each, with its reason.');
  return `${listed(gapCountTexts(cause.counts))}: ${gapCauseWords(cause)}.${next ? ` ${next}` : ''}`;
}

export const isNeverSeen = ({ code }: Blindspot): boolean => code === 'never-seen';

/** `kube-scheduler and webhooks never seen`. Empty if there is no such area or component. */
export function neverSeenText(unknown: readonly Blindspot[]): string {
  const names = unknown.filter(isNeverSeen).map(({ component, area, subject }) => component ?? area ?? subject);
  return names.length ? `${listed(names)} never seen` : '';
}
