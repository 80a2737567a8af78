import { isOptional } from '../../model/area.ts';
import { type Certificate, covers } from '../../model/certificate.ts';
import type { CertificateMemory, ChainRef, GraceClock } from '../../model/memory.ts';
import type { CertificateObservation } from '../../model/observation.ts';
import type { Instant } from '../../model/time.ts';
import { type CheckContext, toLocalTime } from '../context.ts';
import type { CertificateLocation } from './certificate-locations.ts';
import { chainKey, lacksIntermediates } from './chains.ts';
import { windowOf } from './grace.ts';

/** Clocks are also kept for this many chains that nobody holds, since a replica can go back to one. */
const FORMER_CHAINS = 4;

export interface Clocks extends Pick<CertificateMemory, 'superseded' | 'sniConfig'> {
  /** For whatever this check finds to be superseded. */
  started: GraceClock;
  /** The clock of a chain that is not the right one. */
  clockOf(held: ChainRef): GraceClock | undefined;
}

interface ClockFacts {
  observation: CertificateObservation;
  before: CertificateMemory | undefined;
  locations: readonly CertificateLocation[];
  current: ChainRef;
  hasSource: boolean;
}

/** A clock for every chain other than the current one. One that is running is never started again. */
export function graceClocks(
  context: CheckContext,
  { observation, before, locations, current, hasSource }: ClockFacts,
): Clocks {
  const sniConfig = sniConfigOf(context, observation, before);
  const at = hasSource ? supersededAt(context, observation) : context.now;
  const followsSniChange =
    sniConfig?.changedAt !== undefined && at - sniConfig.changedAt <= windowOf(context.policy, 'rollout');
  const started: GraceClock = { at, arrival: followsSniChange ? 'rollout' : observation.arrival };

  const clocks = new Map(Object.entries(before?.superseded ?? {}));
  const former = before?.current;
  // A server may add intermediates of its own, so more of them is wrong only if the source once had just those.
  const wasSource = (held: ChainRef): boolean =>
    hasSource &&
    (clocks.has(chainKey(held)) || (former?.intermediates !== undefined && chainKey(former) === chainKey(held)));
  const alternatives = new Set(observation.alternatives?.map(({ chain }) => chain.value?.[0].sha256));
  const leaves = new Map(locations.flatMap(({ seen = [] }) => seen.map(([leaf]) => [leaf.sha256, leaf] as const)));
  const mayBeServed = ({ sha256 }: ChainRef): boolean => {
    if (alternatives.has(sha256)) return true;
    const leaf = leaves.get(sha256);
    const expected = observation.source?.chain.value?.[0] ?? leaves.get(current.sha256);
    const wasExpected = sha256 === former?.sha256 || clocks.has(sha256);
    if (observation.onlyMounted) return !wasExpected && !isOlderVersion(leaf, expected);
    if (!leaf || !expected || (hasSource && wasExpected)) return false;
    const mayBeUnread = observation.unreadHosts?.some((host) => covers(leaf, host)) === true;
    // A public CA signs each renewal with any of its intermediates, so the issuer tells nothing here.
    return mayBeUnread && !isOlderVersion({ ...leaf, issuer: expected.issuer }, expected);
  };
  const keyOf = (held: ChainRef): string | undefined => {
    if (held.sha256 !== current.sha256) return mayBeServed(held) ? undefined : held.sha256;
    if (held.intermediates === undefined || chainKey(held) === chainKey(current)) return undefined;
    return lacksIntermediates(held, current) || wasSource(held) ? chainKey(held) : undefined;
  };

  const held = locations.flatMap((location) => location.held);
  const wrong = new Set(held.flatMap((each) => keyOf(each) ?? []));
  if (!hasSource || sniConfig?.hash !== before?.sniConfig?.hash) {
    // Going back to a former certificate may be the first step of a rollback, and no Secret says otherwise.
    const heldBefore = new Set(
      Object.values(before?.locations ?? {}).flatMap((each) => each.held.flatMap((one) => [one.sha256, chainKey(one)])),
    );
    for (const key of wrong)
      if (!heldBefore.has(key) && clocks.has(key)) clocks.set(key, { ...started, at: context.now });
  }
  if (hasSource && isOptional(observation.area)) {
    // A fallback certificate is made anew at each reload, and a replica is no less late for that.
    for (const location of locations) {
      const wasLate = (before?.locations[location.key]?.held ?? []).flatMap(({ sha256 }) => clocks.get(sha256) ?? []);
      for (const { sha256 } of location.gained)
        if (wasLate[0] && wrong.has(sha256) && sha256 !== former?.sha256 && !clocks.has(sha256))
          clocks.set(sha256, wasLate[0]);
    }
  }
  for (const key of [former && keyOf(former), ...wrong]) if (key && !clocks.has(key)) clocks.set(key, started);
  clocks.delete(current.sha256);
  clocks.delete(chainKey(current));
  const inUse = new Set([...wrong, ...held.map(chainKey)]);
  const unused = [...clocks].filter(([key]) => !inUse.has(key)).sort(([, a], [, b]) => b.at - a.at);
  for (const [key] of unused.slice(FORMER_CHAINS)) clocks.delete(key);

  return {
    started,
    sniConfig,
    superseded: Object.fromEntries(clocks),
    // A chain that was wrong before its leaf was replaced keeps its earlier clock.
    clockOf: (each) => {
      const key = keyOf(each);
      return key === undefined ? undefined : (clocks.get(chainKey(each)) ?? clocks.get(key));
    },
  };
}

function isOlderVersion(leaf: Certificate | undefined, current: Certificate | undefined): boolean {
  if (!leaf || !current) return false;
  const identity = ({ issuer, subject, dnsNames }: Certificate): string =>
    JSON.stringify([issuer, dnsNames.length > 0 ? dnsNames.toSorted() : subject]);
  return leaf.notBefore <= current.notBefore && identity(leaf) === identity(current);
}

/** The latest moment at which the source, or the choice of it for its names, can have changed. */
function writtenAt({ source, sniConfig }: CertificateObservation): Instant | undefined {
  return source?.writtenAt && Math.max(source.writtenAt, sniConfig?.writtenAt ?? 0);
}

/** The source's write time, if no earlier check can have seen that write. Otherwise now. */
export function supersededAt(context: CheckContext, observation: CertificateObservation): Instant {
  const stamp = writtenAt(observation);
  if (stamp === undefined) return context.now;
  const written = toLocalTime(context, stamp);
  return context.first || written > (context.previousCheckAt ?? 0) ? written : context.now;
}

export function sniConfigOf(
  context: CheckContext,
  observation: CertificateObservation,
  before: CertificateMemory | undefined,
): CertificateMemory['sniConfig'] {
  const { sniConfig } = observation;
  if (!sniConfig || before?.sniConfig?.hash === sniConfig.hash) return before?.sniConfig;
  if (!context.first) return { hash: sniConfig.hash, changedAt: context.now };
  const stamp = sniConfig.writtenAt;
  const changedLast = stamp !== undefined && stamp === writtenAt(observation);
  return { hash: sniConfig.hash, changedAt: changedLast ? toLocalTime(context, stamp) : undefined };
}
