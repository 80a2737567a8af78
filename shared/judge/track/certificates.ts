import { isOptional } from '../../model/area.ts';
import { type CertificateRef, type Chain, refOf } from '../../model/certificate.ts';
import type { Arrival } from '../../model/cluster.ts';
import type { Between } from '../../model/history.ts';
import type { CertificateMemory, ChainRef, GraceClock, HeldChain } from '../../model/memory.ts';
import type { CertificateObservation, StoredChain } from '../../model/observation.ts';
import type { ProbeId } from '../../model/probe.ts';
import type { Duration, Instant } from '../../model/time.ts';
import type { CheckContext } from '../context.ts';
import type { Coverage } from '../coverage.ts';
import {
  type CertificateLocation,
  locationMemory,
  recordChange,
  seenNow,
  trackLocations,
} from './certificate-locations.ts';
import { graceClocks, sniConfigOf } from './chain-comparison.ts';
import { chainKey, chainRefOf } from './chains.ts';
import { deadlineOf, graceFor, lastNodeBack } from './grace.ts';
import { inferExpectedChain } from './infer-chain.ts';
import { splitByKeyFamily } from './key-families.ts';

/** A location that holds a chain other than the current one. */
export interface Stale {
  location: CertificateLocation;
  held: HeldChain;
  seen: boolean;
  since: Instant;
  deadline: Instant;
}

export interface TrackedCertificate {
  observation: CertificateObservation;
  /** What replicas are compared with. `unknown` is a Secret that is in use but could not be read this time. */
  basis: 'secret' | 'replicas' | 'unknown' | 'none';
  source?: { location: string; probe: ProbeId; chain: Chain };
  current?: ChainRef;
  locations: CertificateLocation[];
  stale: Stale[];
  /** Its source and copies that no server could load. */
  unusable: StoredChain[];
  /** The change of leaf that this check found. */
  rotated?: { from: CertificateRef; when: Between; grace: Duration; arrival: Arrival };
  memory: CertificateMemory;
}

export function trackCertificates(
  context: CheckContext,
  coverage: Coverage,
  rollouts: Record<string, { steppedAt?: Instant }>,
): { tracked: TrackedCertificate[]; memory: Record<string, CertificateMemory> } {
  const { observation, earlier } = context;
  const tracked = splitByKeyFamily(observation.certificates, earlier.certificates).map((certificate) =>
    track(context, coverage, certificate, rollouts[certificate.component]?.steppedAt),
  );
  const memory = Object.fromEntries(tracked.map((each) => [each.observation.id, each.memory]));
  for (const [id, known] of Object.entries(earlier.certificates)) {
    if (memory[id]) continue;
    if (known.dependsOn.some(coverage.isUnknown)) memory[id] = notSeen(context, known);
    else for (const location of Object.values(known.locations)) recordChange(context, known, location, undefined);
  }
  return { tracked, memory };
}

/** The memory of a certificate that this check could not see. */
function notSeen(context: CheckContext, known: CertificateMemory): CertificateMemory {
  const locations = Object.entries(known.locations).map(
    ([key, location]) => [key, { ...location, lastSeenAt: location.lastSeenAt ?? context.previousCheckAt }] as const,
  );
  const lastSeenAt = known.lastSeenAt ?? context.previousCheckAt;
  return {
    ...known,
    lastSeenAt,
    locations: Object.fromEntries(locations),
    rotation: notSeenStale(context, known.rotation),
  };
}

function notSeenStale(context: CheckContext, rotation: CertificateMemory['rotation']): CertificateMemory['rotation'] {
  if (!rotation?.staleNow) return rotation;
  return { ...rotation, staleNow: false, staleAfter: context.previousCheckAt ?? rotation.staleAfter };
}

function track(
  context: CheckContext,
  coverage: Coverage,
  observation: CertificateObservation,
  steppedAt: Instant | undefined,
): TrackedCertificate {
  const { id, name, component, area, namespace, usage, dependsOn, madeAtStart } = observation;
  const before = context.earlier.certificates[id];
  const locations = trackLocations(context, coverage, observation, before);
  const { basis, source } = basisOf(coverage, observation);
  const own = {
    name,
    component,
    area,
    namespace,
    madeAtStart,
    dependsOn,
    locations: Object.fromEntries(locations.map((each) => [each.key, locationMemory(each)])),
  };
  let current = source && chainRefOf(context.observation, source.chain);
  if (basis === 'replicas') current = inferExpectedChain(context.observation, observation, locations, before);
  if (!current) {
    const kept =
      basis !== 'none' && before
        ? notSeen(context, before)
        : { superseded: {}, sniConfig: sniConfigOf(context, observation, before) };
    if (basis === 'none') recordRenewals(context, observation, locations, before);
    return {
      observation,
      basis,
      source,
      locations,
      stale: [],
      unusable: unusableIn(observation, []),
      memory: { ...kept, ...own },
    };
  }

  const { superseded, sniConfig, started, clockOf } = graceClocks(context, {
    observation,
    before,
    locations,
    current,
    hasSource: basis === 'secret',
  });
  const stale = locations.flatMap((location) =>
    location.held.flatMap((held): Stale[] => {
      const clock = clockOf(held);
      if (!clock) return [];
      const behindBalancer = location.sampled && area === 'control-plane';
      const node = behindBalancer ? lastNodeBack(context) : location.node;
      const extensions = { steppedAt: clock.arrival === 'rollout' ? steppedAt : undefined, node };
      const deadline = deadlineOf(context, clock.at, graceFor(context, usage, held, clock), extensions);
      return [{ location, held, seen: seenNow(location, held), since: clock.at, deadline }];
    }),
  );
  const memory: CertificateMemory = { ...own, current, superseded, sniConfig };
  const allStale = locations.every(
    (location) => location.stage === 'copy' || stale.some((each) => each.location === location),
  );
  const tracked: TrackedCertificate = {
    observation,
    basis,
    source,
    current,
    locations,
    stale,
    unusable: unusableIn(observation, allStale ? stale : []),
    memory,
  };
  const rotation = recordRotation(context, tracked, { before, current, started });
  memory.rotation = rotation && follow(context, tracked, current, rotation);
  return tracked;
}

function basisOf(
  coverage: Coverage,
  { source, copies, shared }: CertificateObservation,
): Pick<TrackedCertificate, 'basis' | 'source'> {
  // A copy stands in for a source that rotawatch was never allowed to read.
  for (const { location, chain } of source ? [source, ...copies] : []) {
    if (chain.value) return { basis: 'secret', source: { location, probe: chain.probe, chain: chain.value } };
    if (coverage.isUnknown(chain.probe)) return { basis: 'unknown' };
  }
  return { basis: shared ? 'replicas' : 'none' };
}

/** A key that rotawatch cannot read may be in a form that the server can, so it counts only if no replica took it up. */
function unusableIn(
  { source, copies, usage, served, area, onlyMounted }: CertificateObservation,
  refusedBy: readonly Stale[],
): StoredChain[] {
  const isUnused = usage === 'serving' && served.length === 0 && (onlyMounted || !isOptional(area));
  if (!source || isUnused) return [];
  const nobodyLoadedIt = refusedBy.some(({ location }) => location.stage === 'replica');
  return [source, ...copies].filter(
    ({ fault, keyFault }) => fault || keyFault === 'mismatch' || (keyFault === 'unreadable' && nobodyLoadedIt),
  );
}

/** With no Secret and nothing to compare, a replica that changes its own certificate is all that a rotation shows. */
function recordRenewals(
  context: CheckContext,
  observation: CertificateObservation,
  locations: readonly CertificateLocation[],
  before: CertificateMemory | undefined,
): void {
  const { name: certificate, component, area, namespace, madeAtStart } = observation;
  for (const { key, name: replica, gained, sampled, mixed, seenBefore } of madeAtStart ? [] : locations) {
    const known = before?.locations[key];
    const [from, to] = [known?.held[0], gained[0]];
    if (!from || !to || sampled || mixed) continue;
    const when = { earliest: seenBefore ?? context.now, latest: context.now };
    context.events.push({
      type: 'renewal',
      certificate,
      component,
      area,
      namespace,
      replica,
      from: refOf(from),
      to: refOf(to),
      when,
    });
  }
}

/** Records a change of the current chain, or its first sight. Gives the rotation that is now to be followed. */
function recordRotation(
  context: CheckContext,
  tracked: TrackedCertificate,
  { before, current, started }: { before: CertificateMemory | undefined; current: ChainRef; started: GraceClock },
): CertificateMemory['rotation'] {
  const former = before?.current;
  const leafChanged = former !== undefined && former.sha256 !== current.sha256;
  const chainOnly = !leafChanged && former?.intermediates !== undefined && chainKey(former) !== chainKey(current);
  if (former && !leafChanged && !chainOnly) return before?.rotation;

  const { name: certificate, component, area, namespace, usage } = tracked.observation;
  const { at, arrival } = started;
  const from = former && refOf(former);
  // With no source, only the replicas show a rotation, and they may not have been asked in the last check.
  const looks = tracked.source ? [] : tracked.locations.flatMap(({ seenBefore }) => seenBefore ?? []);
  const when = { earliest: Math.min(at, before?.lastSeenAt ?? context.previousCheckAt ?? at, ...looks), latest: at };
  const grace = graceFor(context, usage, from ?? tracked.stale[0]?.held, started);
  const underWay = (!from && tracked.stale.length > 0) || undefined;
  const change = { from, to: refOf(current), when, grace, arrival, underWay, chainOnly: chainOnly || undefined };
  context.events.push({ type: 'rotation', certificate, component, area, namespace, ...change });
  if (from && leafChanged) tracked.rotated = { from, when, grace, arrival };
  return from || underWay ? { staleAfter: when.earliest, staleNow: false, deadline: at + grace } : undefined;
}

/** Follows a rotation until every location is seen to have it, and records that. */
function follow(
  context: CheckContext,
  { observation, locations, stale }: TrackedCertificate,
  current: CertificateRef,
  rotation: NonNullable<CertificateMemory['rotation']>,
): CertificateMemory['rotation'] {
  const deadline = Math.max(rotation.deadline, ...stale.map((each) => each.deadline));
  if (stale.some(({ seen }) => seen)) return { staleAfter: rotation.staleAfter, staleNow: true, deadline };
  const quiet = { ...rotation, ...notSeenStale(context, rotation), deadline };
  if (stale.some(({ location }) => !location.seen)) return quiet;
  const cleanSince = quiet.cleanSince ?? context.now;
  if (stale.length > 0) return { ...quiet, cleanSince };
  if (locations.length === 0) return undefined;
  const { name: certificate, component, area, namespace } = observation;
  const when = { earliest: quiet.staleAfter, latest: cleanSince };
  context.events.push({
    type: 'reflected',
    certificate,
    component,
    area,
    namespace,
    sha256: current.sha256,
    when,
    deadline,
  });
  return undefined;
}
