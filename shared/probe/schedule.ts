import { hash } from 'node:crypto';
import { memoize } from 'es-toolkit/function/memoize';
import { sum } from 'es-toolkit/math/sum';
import type { Probe, ProbeContext } from '../discover/context.ts';
import type { Discoverer, PlannedCertificate, Replica, Workload } from '../discover/workload.ts';
import { digestOf } from '../input/digest.ts';
import { declaredSource, otherLeaves, sharingOf } from '../model/entry.ts';
import { trustedCas } from '../model/issuer-bundle.ts';
import type { Answer, RouteName } from '../model/observation.ts';
import { probeId } from '../model/probe.ts';
import { ASKED_WITHIN, periodStart } from '../model/probe-schedule.ts';
import { SECOND } from '../model/time.ts';
import { answerRestorer, type CachedHandshake, isAmong, toCachedAnswers } from './handshake-cache.ts';
import type { ProbePlan } from './plan.ts';
import type { ProbedCertificate } from './workload.ts';

/** A replica, or the address that stands in for all of a workload's. */
export interface Server extends Pick<Replica, 'address' | 'container' | 'version'> {
  key: string;
  probe: Probe;
}

/** Decides which of an area's handshakes a check makes, and collects the answers of all of them. */
export interface AreaSchedule {
  /** Nothing if the server must be asked now. */
  reusable(certificate: ProbedCertificate, server: Server): CachedHandshake | undefined;
  /** Takes a reusable handshake as this check's. */
  reuse(certificate: ProbedCertificate, server: Server, handshake: CachedHandshake): void;
  /** Takes what a server has just answered. */
  record(certificate: ProbedCertificate, server: Server, route: RouteName, answers: Answer[]): CachedHandshake;
  handshakes: Map<string, CachedHandshake>;
}

export function handshakeKey({ id }: ProbedCertificate, { key }: Server): string {
  return `${id}|${key}`;
}

/** An area with no more handshakes than this makes them all in every check. */
const FEW = 24;

export function isAsked({ serverNames, unasked }: PlannedCertificate): boolean {
  return serverNames.length > 0 && !unasked;
}

export function handshakesIn(workloads: readonly Workload[]): number {
  const counts = workloads.flatMap(({ certificates, replicas, published }) => {
    const servers = replicas.length || (published ? 1 : 0);
    return certificates.filter(isAsked).map(({ mostReplicas = servers }) => mostReplicas);
  });
  return sum(counts);
}

export function areaSchedule(
  { now, spec, remembered, server: api }: ProbeContext,
  plan: ProbePlan,
  { area, logsHandshakes }: Discoverer,
  workloads: readonly Workload[],
): AreaSchedule {
  const { interval } = spec.policy;
  // The first check of a period comes up to one interval after the period began.
  const period = ASKED_WITHIN - interval;
  const usesCache = period > interval && (logsHandshakes === true || handshakesIn(workloads) > FEW);
  const trusted = hashOf([period, api?.ca]);
  const handshakes: AreaSchedule['handshakes'] = new Map();

  const restore = answerRestorer(remembered.handshakes);
  const offsetOf = memoize(
    (askedAs: string) => SECOND * (Number.parseInt(hashOf(askedAs).slice(0, 8), 16) % Math.ceil(period / SECOND)),
  );
  const ownCauses = memoize(causesInCertificate);

  const describe = (certificate: ProbedCertificate, server: Server) => {
    const { id, planned } = certificate;
    const key = handshakeKey(certificate, server);
    // Replicas that should agree are asked together, so that they are compared at one moment.
    const offset = offsetOf(sharingOf(planned) === 'none' ? key : id);
    const probes = [probeId(server.probe.ref)];
    if (planned.ownProbe) probes.push(probeId(planned.ownProbe.ref));
    const digest = digestOf([trusted, ...ownCauses(planned), ...causesInServer(server)]);
    return { key, cached: remembered.handshakes.replies[key], timing: { period, offset }, probes, digest };
  };

  return {
    handshakes,
    reusable(certificate, server) {
      if (plan.kind === 'confirm') {
        const { key, digest } = describe(certificate, server);
        const first = plan.reusable.get(key);
        return first?.digest === digest ? first : undefined;
      }
      if (plan.kind !== 'scheduled' || !usesCache) return undefined;
      const { cached, timing, probes, digest } = describe(certificate, server);
      const isDue = periodStart(timing, now) !== periodStart(timing, plan.previousCheckAt);
      if (cached?.digest !== digest || isDue || isAmong(plan.refresh, { probes })) return undefined;
      const { route, since = plan.previousCheckAt } = cached;
      const [answers, schedule] = [restore(cached.answers), { period, offset: timing.offset, since }];
      return { area, probes, digest, stored: true, route, answers, fromEarlierCheck: true, schedule };
    },
    reuse(certificate, server, handshake) {
      handshakes.set(handshakeKey(certificate, server), handshake);
    },
    record(certificate, server, route, answers) {
      const { key, cached, timing, probes, digest } = describe(certificate, server);
      const about = { area, probes, digest, stored: usesCache };
      const previousSchedule = cached?.since === undefined ? undefined : { ...timing, since: cached.since };
      const isSame =
        cached?.digest === digest && JSON.stringify(cached.answers) === JSON.stringify(toCachedAnswers(answers));
      // While it is asked in every check, no time is kept, or each of those checks would write it.
      const isRefreshed = cached !== undefined && (plan.kind !== 'scheduled' || isAmong(plan.refresh, about));
      const isScheduled = usesCache && plan.kind !== 'confirm' && !isRefreshed;
      const schedule = isScheduled ? (isSame && previousSchedule) || { ...timing, since: now } : undefined;
      const handshake = { ...about, route, answers, fromEarlierCheck: false, schedule, previousSchedule };
      handshakes.set(key, handshake);
      return handshake;
    },
  };
}

/** Of all that the cluster shows which could change what a server answers. */
export function digestOfCauses(certificates: readonly PlannedCertificate[], server: Server, more: unknown[]): string {
  const causes = certificates.flatMap((planned) => [...causesInCertificate(planned), ...causesInServer(server)]);
  return digestOf([...more, ...causes]);
}

function causesInCertificate({
  expected,
  binding,
  trust,
  serverNames,
  asksForClientCas,
}: PlannedCertificate): unknown[] {
  const bundle = trustedCas(trust);
  const chains = [bundle, declaredSource({ expected })?.chain.value, ...otherLeaves(binding).map((leaf) => [leaf])];
  if (asksForClientCas) chains.push(asksForClientCas.source?.certificates.value);
  return [chains.map((chain) => chain?.map(({ sha256 }) => sha256)), serverNames];
}

function causesInServer({ address, container, version }: Server): unknown[] {
  return [address, container && [container.id, container.restartCount, container.startedAt], version];
}

function hashOf(value: unknown): string {
  return hash('sha256', JSON.stringify(value));
}
