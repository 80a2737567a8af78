import type { CertificateRef } from '../../model/certificate.ts';
import { type Arrival, DEFAULT_GRACE, type Policy } from '../../model/cluster.ts';
import type { Usage } from '../../model/observation.ts';
import { type Duration, HOUR, type Instant, MINUTE } from '../../model/time.ts';
import type { CheckContext } from '../context.ts';

/** How often a component looks at its files, at worst. */
const RELOAD_PERIOD: Record<Usage, Duration> = {
  serving: MINUTE,
  signing: MINUTE,
  client: 5 * MINUTE,
  'stored-only': 5 * MINUTE,
  root: 5 * MINUTE,
};
export const LONGEST_EXTENSION = 3 * HOUR;
export const NODE_UPDATE_TIME = HOUR;

export function windowOf(policy: Policy, arrival: Arrival): Duration {
  return policy.grace[arrival] ?? DEFAULT_GRACE[arrival];
}

/** The grace of whoever holds a certificate that was superseded at a given time. */
export function graceFor(
  context: CheckContext,
  usage: Usage,
  held: CertificateRef | undefined,
  superseded: { at: Instant; arrival: Arrival },
): Duration {
  const window = windowOf(context.policy, superseded.arrival);
  if (!held || context.policy.grace[superseded.arrival] !== undefined) return window;
  const lifeLeft = held.notAfter - context.offset - superseded.at;
  return Math.min(window, Math.max(Math.round(lifeLeft / 2), RELOAD_PERIOD[usage] + MINUTE));
}

/**
 * When grace ends. It counts anew from the last step of a rollout, and from the return of the replica's
 * node, which could not copy anything while it was down.
 */
export function deadlineOf(
  context: CheckContext,
  since: Instant,
  grace: Duration,
  extensions: { steppedAt?: Instant | undefined; node?: string | undefined },
): Instant {
  const { steppedAt, node = '' } = extensions;
  const change = context.nodes[node];
  const down = context.observation.nodes[node]?.ready === false;
  const afterNode = change === undefined ? 0 : change.at + (down ? Math.max(grace, NODE_UPDATE_TIME) : grace);
  const extended = Math.min(
    Math.max(steppedAt === undefined ? 0 : steppedAt + grace, afterNode),
    since + LONGEST_EXTENSION,
  );
  // An outage that began before the cap gets its grace however late it ends. Later outages get none.
  const beganInTime = change?.outageBeganAt !== undefined && change.outageBeganAt <= since + LONGEST_EXTENSION;
  return Math.max(since + grace, extended, beganInTime ? afterNode : 0);
}

/** A balancer does not say which node answered, so it gets the grace of the node that came back last. */
export function lastNodeBack({ nodes }: CheckContext): string | undefined {
  const returned = Object.entries(nodes).filter(([, { outageBeganAt }]) => outageBeganAt !== undefined);
  return returned.sort(([, a], [, b]) => b.at - a.at)[0]?.[0];
}
