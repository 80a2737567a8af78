import { createHash } from 'node:crypto';
import type { ProbeContext } from '../discover/context.ts';
import type { Discoverer, PlannedCertificate, Replica, Workload } from '../discover/workload.ts';
import type { Focus } from '../model/focus.ts';
import type { Answer, RouteName } from '../model/observation.ts';
import { type ProbeId, probeId } from '../model/probe.ts';
import { SECOND } from '../model/time.ts';
import { ASKED_WITHIN, periodStart, type Turn } from '../model/turn.ts';
import { keptAnswers, recalledAnswers, type Sighting } from './sightings.ts';

/** A replica, or the address that stands in for all of a workload's. */
export interface Server extends Pick<Replica, 'address' | 'container' | 'version'> {
  key: string;
  probe: ProbeId;
}

interface Asked {
  id: string;
  planned: PlannedCertificate;
}

/** Decides which of an area's handshakes a check makes, and what stands for the others. */
export interface Turns {
  /** Nothing if the server must be asked now. */
  recall(certificate: Asked, server: Server): Sighting | undefined;
  /** Takes note of what a server has just answered. */
  note(certificate: Asked, server: Server, route: RouteName, answers: Answer[]): Sighting;
  /** Takes a recalled sighting as this check's. */
  accept(certificate: Asked, server: Server, sighting: Sighting): void;
}

/** The sightings of one observation and, for a second look, those of the first that need no repeating. */
export interface SightingLog {
  sightings: Map<string, Sighting>;
  settled?: ReadonlyMap<string, Sighting>;
}

/** An area with no more handshakes than this makes them all in every check. */
const FEW = 24;

export function handshakesIn(workloads: readonly Workload[]): number {
  const askedOf = ({ certificates }: Workload): number => certificates.filter((each) => each.serverNames.length).length;
  const serversOf = ({ replicas, published }: Workload): number => replicas.length || (published ? 1 : 0);
  return workloads.reduce((count, workload) => count + askedOf(workload) * serversOf(workload), 0);
}

export function isInFocus(
  { probes, certificates }: Pick<Focus, 'probes'> & Partial<Pick<Focus, 'certificates'>>,
  sighting: Pick<Sighting, 'certificate' | 'probes'>,
): boolean {
  return certificates?.has(sighting.certificate) || sighting.probes.every((probe) => probes.has(probe));
}

export function turnsFor(
  context: ProbeContext,
  { sightings, settled }: SightingLog,
  { area, logsHandshakes }: Discoverer,
  workloads: readonly Workload[],
): Turns {
  const { focus, now, spec, remembered } = context;
  const { interval } = spec.policy;
  // The first check of a period comes up to one interval after the period began.
  const period = ASKED_WITHIN - interval;
  const takesTurns = period > interval && (logsHandshakes === true || handshakesIn(workloads) > FEW);
  const trusted = hashOf([period, context.server?.ca]).toString('hex');

  const describe = ({ id, planned }: Asked, server: Server) => {
    const key = `${id}|${server.key}`;
    // Replicas that should agree are asked together, so that they are compared at one moment.
    const offset = SECOND * (hashOf(planned.shared ? id : key).readUInt32BE() % Math.ceil(period / SECOND));
    const probes = [server.probe, ...(planned.ownProbe ? [probeId(planned.ownProbe.ref)] : [])];
    const digest = hashOf([trusted, ...causesOfChange(planned, server)]).toString('base64url', 0, 9);
    return { key, schedule: { period, offset }, about: { area, certificate: id, probes, digest } };
  };

  return {
    recall(certificate, server) {
      if (!settled && !(takesTurns && focus)) return undefined;
      const { key, schedule, about } = describe(certificate, server);
      if (settled) return settled.get(key)?.digest === about.digest ? settled.get(key) : undefined;
      const kept = remembered.sightings?.replies[key];
      if (!focus || !remembered.sightings || kept?.digest !== about.digest || isInFocus(focus, about)) return undefined;
      if (periodStart(schedule, now) !== periodStart(schedule, focus.previousCheckAt)) return undefined;
      const answers = recalledAnswers(remembered.sightings, kept.answers);
      const turn = { ...schedule, since: kept.since ?? focus.previousCheckAt };
      return { ...about, route: kept.route, answers, recalled: true, kept: true, turn };
    },
    accept({ id }, { key }, sighting) {
      sightings.set(`${id}|${key}`, sighting);
    },
    note(certificate, server, route, answers) {
      const { key, schedule, about } = describe(certificate, server);
      const before = remembered.sightings?.replies[key];
      const formerTurn: Turn | undefined =
        before?.since === undefined ? undefined : { ...schedule, since: before.since };
      const isSame =
        before?.digest === about.digest && JSON.stringify(before.answers) === JSON.stringify(keptAnswers(answers));
      // While it is asked in every check, no time is kept, or each of those checks would write it.
      const isWatched = settled !== undefined || (before && (!focus || isInFocus(focus, about)));
      const turn = takesTurns && !isWatched ? (isSame && formerTurn) || { ...schedule, since: now } : undefined;
      const sighting = { ...about, route, answers, recalled: false, kept: takesTurns, turn, formerTurn };
      sightings.set(key, sighting);
      return sighting;
    },
  };
}

function causesOfChange(
  { source, alternatives = [], trust, serverNames }: PlannedCertificate,
  { address, container, version }: Server,
): unknown[] {
  const bundle = typeof trust === 'object' ? trust.value?.certificates : undefined;
  const chains = [bundle, ...[source, ...alternatives].map((stored) => stored?.chain.value)];
  const process = container && [container.id, container.restartCount, container.startedAt];
  return [chains.map((chain) => chain?.map(({ sha256 }) => sha256)), serverNames, address, process, version];
}

function hashOf(value: unknown): Buffer {
  return createHash('sha256').update(JSON.stringify(value)).digest();
}
