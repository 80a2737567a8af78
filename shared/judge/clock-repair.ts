import type { CertificateMemory, Memory, OpenFinding, ProbeMemory, ReplicaMemory } from '../model/memory.ts';
import type { Duration, Instant } from '../model/time.ts';
import type { ExpectedMemory } from '../model/tracked.ts';

type TimeKey<T> = { [K in keyof T]-?: NonNullable<T[K]> extends number ? K : never }[keyof T];

/**
 * Undoes a check whose clock was ahead: each time that was taken from rotawatch's clock, and lies after `now`, becomes
 * `now`. The fields are listed one by one, because a certificate's dates and the cluster's stamps must not change.
 */
export function withoutFutureTimes(memory: Memory, now: Instant, clockOffset: Duration): Memory {
  function limit<T extends object | undefined>(holder: T, ...keys: TimeKey<NonNullable<T>>[]): T {
    const times = holder as Partial<Record<PropertyKey, Instant>> | undefined;
    const future = keys.filter((key) => (times?.[key] ?? 0) > now);
    return holder && { ...holder, ...Object.fromEntries(future.map((key) => [key, now])) };
  }
  const probe = (known: ProbeMemory): ProbeMemory => ({
    ...limit(known, 'absentSince'),
    unknown: limit(known.unknown, 'since'),
  });
  const clocksOf = ({ clocks }: ExpectedMemory<unknown>) => mapValues(clocks, (clock) => limit(clock, 'at'));
  const certificate = (known: CertificateMemory): CertificateMemory => ({
    ...limit(known, 'lastSeenAt'),
    clocks: clocksOf(known),
    servers: mapValues(known.servers, (group) => ({
      ...group,
      locations: mapValues(group.locations, (location) => limit(location, 'lastSeenAt')),
    })),
    sniConfig: limit(known.sniConfig, 'changedAt'),
    rotation: limit(known.rotation, 'staleAfter', 'cleanSince', 'deadline'),
  });
  const replica = (known: ReplicaMemory): ReplicaMemory => ({
    ...limit(known, 'restartedAt'),
    crashes: known.crashes.map((at) => Math.min(at, now)),
    unauthorized: known.unauthorized && {
      ...limit(known.unauthorized, 'lastSeenAt', 'risingSince'),
      rises: known.unauthorized.rises?.map((rise) => limit(rise, 'earliest', 'latest')),
    },
    rejected: limit(known.rejected, 'at'),
  });
  const finding = (open: OpenFinding): OpenFinding => ({
    ...limit(open, 'notifiedAt', 'clearSince', 'settlesAt'),
    finding: limit(open.finding, 'since', 'deadline'),
  });
  return {
    ...limit(memory, 'apiBackAt', 'settlesAt'),
    clockOffset,
    probes: mapValues(memory.probes, probe),
    certificates: mapValues(memory.certificates, certificate),
    components: mapValues(memory.components, (known) => ({
      ...limit(known, 'steppedAt'),
      runs: known.runs.map((run) => ({ ...run, when: limit(run.when, 'earliest', 'latest') })),
      link: limit(known.link, 'at'),
    })),
    replicas: mapValues(memory.replicas, replica),

    trust: mapValues(memory.trust, (known) => ({ ...limit(known, 'steppedAt'), clocks: clocksOf(known) })),
    nodes: mapValues(memory.nodes, (node) => limit(node, 'at', 'outageBeganAt')),
    findings: mapValues(memory.findings, finding),
    resolvedAt: mapValues(memory.resolvedAt, (at) => Math.min(at, now)),
  };
}

function mapValues<T>(record: Record<string, T>, change: (value: T) => T): Record<string, T> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}
