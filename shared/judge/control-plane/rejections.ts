import { APISERVER } from '../../model/cluster.ts';
import type { ReplicaMemory } from '../../model/memory.ts';
import type { ComponentObservation, ReplicaObservation } from '../../model/observation.ts';
import { type Instant, MINUTE } from '../../model/time.ts';
import { type CheckContext, START_TIME_NOISE, settingsOf, toLocalTime } from '../context.ts';

interface SeenReplica {
  component: ComponentObservation;
  observation: ReplicaObservation;
  restart: { rolledOut: boolean; at: Instant } | undefined;
}

/** A healthy late reload can leave one 401 behind, and the shortest certificates are renewed about this often. */
const ONE_STRAY_EVERY = 15 * MINUTE;

const FRESH_EXIT = 10 * MINUTE;

/** Whether the apiserver has lately refused a replica's own client. */
export function trackRejection(
  context: CheckContext,
  before: ReplicaMemory | undefined,
  seen: SeenReplica | undefined,
): Pick<ReplicaMemory, 'unauthorized' | 'rejected'> {
  if (seen?.component.name === APISERVER) return {};
  const metrics = seen?.observation.metrics?.value;
  const known = before?.unauthorized;
  const sameProcess = Math.abs((metrics?.startedAt ?? 0) - (known?.processStart ?? 0)) <= START_TIME_NOISE;
  const unauthorized = metrics
    ? { count: metrics.unauthorized, processStart: known && sameProcess ? known.processStart : metrics.startedAt }
    : known && { ...known, lastSeenAt: known.lastSeenAt ?? context.previousCheckAt };

  const why =
    seen && (exitOf(context, seen) ?? growthOf(context, before, seen, sameProcess) ?? refusalOf(context, seen));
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

function growthOf(
  context: CheckContext,
  before: ReplicaMemory | undefined,
  { observation }: SeenReplica,
  sameProcess: boolean,
): string | undefined {
  const metrics = observation.metrics?.value;
  const known = before?.unauthorized;
  const since = known?.lastSeenAt ?? context.previousCheckAt;
  if (!metrics || since === undefined) return undefined;
  const startedSince =
    metrics.startedAt !== undefined && toLocalTime(context, metrics.startedAt) >= since - START_TIME_NOISE;
  const baseline =
    known && sameProcess && metrics.unauthorized >= known.count ? known.count : startedSince ? 0 : undefined;
  if (baseline === undefined) return undefined;
  const grown = metrics.unauthorized - baseline;
  const strays = Math.max(1, Math.floor((context.now - since) / ONE_STRAY_EVERY));
  const enough = settingsOf(context.policy, 'client-rejected').count * strays;
  return grown >= enough ? `got ${grown} new 401s from the apiserver` : undefined;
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
