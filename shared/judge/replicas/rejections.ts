import { sumBy } from 'es-toolkit/math/sumBy';
import { APISERVER, CONTROLLER_MANAGER } from '../../model/cluster.ts';
import type { ReplicaMemory } from '../../model/memory.ts';
import type { ComponentObservation, ReplicaObservation } from '../../model/observation.ts';
import { type Instant, MINUTE, SECOND } from '../../model/time.ts';
import { type CheckContext, clusterNow, START_TIME_NOISE, settingsOf, toLocalTime } from '../context.ts';

interface SeenReplica {
  component: ComponentObservation;
  observation: ReplicaObservation;
  restart: { rolledOut: boolean; at: Instant } | undefined;
}

type Counter = NonNullable<ReplicaMemory['unauthorized']>;

/** A client reads its files this often, and a late reload can leave one 401 behind. */
const RELOAD_PERIOD = 5 * MINUTE;
/** A refused client retries more often than this. */
const LONGEST_RETRY = 90 * SECOND;
/** A controller whose token is refused gets a new one well within this. */
const TOKEN_RECOVERY = 3 * MINUTE;
const MOST_RISES = 32;
const FRESH_EXIT = 10 * MINUTE;

/** Whether the apiserver has lately refused a replica's own client. */
export function trackRejection(
  context: CheckContext,
  before: ReplicaMemory | undefined,
  seen: SeenReplica | undefined,
): Pick<ReplicaMemory, 'unauthorized' | 'rejected'> {
  if (seen?.component.name === APISERVER) return {};
  const unauthorized = countUnauthorized(context, before?.unauthorized, seen?.observation);
  const why = seen && (exitOf(context, seen) ?? growthOf(context, unauthorized, seen) ?? refusalOf(context, seen));
  if (why) return { unauthorized, rejected: { at: context.now, why } };
  const { clearsAfter } = settingsOf(context.policy, 'client-rejected');
  const lasting = before?.rejected !== undefined && context.now - before.rejected.at < clearsAfter;
  return { unauthorized, rejected: lasting ? before.rejected : undefined };
}

/** `Unauthorized` stays in the last state of a replica that has recovered, so only a fresh exit counts. */
function exitOf({ now }: CheckContext, { observation: { container }, restart }: SeenReplica): string | undefined {
  if (container?.lastTermination?.why !== 'unauthorized') return undefined;
  if (!container.running) return 'is down after exiting with Unauthorized';
  return restart && !restart.rolledOut && now - restart.at <= FRESH_EXIT
    ? 'exited with Unauthorized and was restarted'
    : undefined;
}

/** The counter as this check leaves it, with its recent rises. It changes only when the process or its count does. */
function countUnauthorized(
  context: CheckContext,
  known: Counter | undefined,
  observation: ReplicaObservation | undefined,
): Counter | undefined {
  const { now } = context;
  const metrics = observation?.metrics?.value;
  const lastReadAt = known?.lastSeenAt ?? context.previousCheckAt;
  if (!metrics) return known && { ...known, lastSeenAt: lastReadAt };

  const { unauthorized: count, startedAt } = metrics;
  const sameStart = Math.abs((startedAt ?? 0) - (known?.processStart ?? 0)) <= START_TIME_NOISE;
  const same = known && sameStart && count >= known.count ? known : undefined;
  const counter = { ...same, count, processStart: same ? same.processStart : startedAt, lastSeenAt: undefined };
  if (lastReadAt === undefined) return counter;
  const start = startedAt === undefined ? 0 : toLocalTime(context, startedAt);
  const startedSince = start >= lastReadAt - START_TIME_NOISE;
  const grown = count - (same?.count ?? (startedSince ? 0 : count));
  if (grown === 0) return counter;

  const rise = { earliest: same ? lastReadAt : Math.max(lastReadAt, start), latest: now, count: grown };
  const earlierRises = same?.rises ?? [];
  const recent = earlierRises.filter(({ earliest }) => now - earliest < RELOAD_PERIOD);
  const continues = rise.earliest - (earlierRises.at(-1)?.latest ?? 0) <= LONGEST_RETRY;
  return { ...counter, rises: [...recent, rise].slice(-MOST_RISES), risingSince: continues ? same?.risingSince : now };
}

/** Judges the rate of 401s, so that the answer is the same however often the counter is read. */
function growthOf(context: CheckContext, counter: Counter | undefined, seen: SeenReplica): string | undefined {
  const rises = counter?.rises ?? [];
  const [first] = rises;
  const roseNow = seen.observation.metrics?.value !== undefined && rises.at(-1)?.latest === context.now;
  if (!first || !roseNow || mayBeControllerTokens(context, counter?.risingSince, seen)) return undefined;
  const grown = sumBy(rises, ({ count }) => count);
  const periods = Math.max(1, Math.round((context.now - first.earliest) / RELOAD_PERIOD));
  const allowed = (settingsOf(context.policy, 'client-rejected').count - 1) * periods;
  return grown > allowed ? `got ${grown} new 401s from the apiserver` : undefined;
}

/**
 * A leading controller manager runs controllers with tokens of their own, whose 401s go to the same counter. It renews
 * its lease with its certificate, so while it leads that certificate is accepted. With no election, only 401s that
 * go on count.
 */
function mayBeControllerTokens(
  context: CheckContext,
  risingSince: Instant | undefined,
  { component, observation }: SeenReplica,
): boolean {
  if (component.name !== CONTROLLER_MANAGER) return false;
  const leads = observation.electionOff ? undefined : observation.metrics?.value?.leader;
  if (leads === undefined) return context.now - (risingSince ?? context.now) < TOKEN_RECOVERY;
  const lease = component.lease?.value;
  return leads && (lease === undefined || lease.expiresAt >= clusterNow(context));
}

/**
 * A component checks a caller's token through its own client, so it refuses a good token when that client
 * is refused. It does the same while its apiserver is away, and with a token that only a proxy knows.
 */
function refusalOf(context: CheckContext, { observation }: SeenReplica): string | undefined {
  if (!observation.refusedToken || !observation.metrics) return undefined;
  const replicas = context.observation.components.flatMap(({ name, replicas }) =>
    replicas.map((each) => ({ ...each, of: name })),
  );
  const ownApiserver = replicas.find(
    ({ of, node }) => of === APISERVER && node !== undefined && node === observation.node,
  );
  if (ownApiserver?.container && !ownApiserver.container.ready) return undefined;
  if (replicas.some(({ of, refusedToken }) => of === APISERVER && refusedToken)) return undefined;
  const tokenIsGood =
    context.earlier.probes[observation.metrics.probe]?.seen || replicas.some(({ metrics }) => metrics?.value);
  return tokenIsGood ? 'refuses a token that the apiserver accepts, as it cannot have it reviewed' : undefined;
}
