import pLimit, { type LimitFunction } from 'p-limit';
import type { ProbeContext } from '../discover/context.ts';
import type { Replica } from '../discover/workload.ts';
import type { Outcome } from '../model/failure.ts';
import { groupBy } from '../model/group.ts';
import { replicaKey } from '../model/probe.ts';
import { ASKED_WITHIN } from '../model/probe-schedule.ts';
import type { Instant } from '../model/time.ts';
import type { Contact } from './handshakes.ts';
import { type DialTarget, reachability } from './reachability.ts';
import { keepWaiting, waitingSince } from './unasked.ts';

export interface ContactRequest extends DialTarget {
  /** The first check that left one of its handshakes out. */
  since: Instant;
  contact(replica: Replica): Promise<Outcome<Contact>>;
}

/** Makes one replica's handshakes when there is room. `silent` says that it had its time and gave no direct answer. */
export type Pacer = (request: ContactRequest) => Promise<{ reached: Outcome<Contact>; silent: boolean }>;

const AT_ONCE = { inArea: 96, inNamespace: 24 };

/** Dials each replica, whatever the others did. */
export function plainPacer(): Pacer {
  const limit = pLimit(AT_ONCE.inArea);
  return async ({ replica, contact }) => ({ reached: await limit(contact, replica), silent: false });
}

/** For one area. The longest unasked go first, and a namespace that cannot be reached costs one round of timeouts. */
export function areaPacer(context: ProbeContext): Pacer {
  const inArea = pLimit(AT_ONCE.inArea);
  const inNamespace = new Map<string, LimitFunction>();
  const network = reachability(context);
  const queue: Queued[] = [];

  const dial = async (request: ContactRequest, wasSilent: boolean): ReturnType<Pacer> => {
    const { replica, contact } = request;
    const began = performance.now();
    const skipped = network.routesIfOutOfReach(request, wasSilent);
    const reached = await contact({ ...replica, routes: skipped ?? replica.routes });
    const isDirect = reached.value?.routeName === 'direct';
    // A timer can fire a little early.
    const silent = !skipped && !isDirect && performance.now() - began > 0.9 * context.deadline.connectTime;
    if (isDirect) network.noteAnswer(request);
    if (silent) network.noteSilence(request);
    if (skipped && reached.failure) keepWaiting(context, replicaKey(replica.ref));
    return { reached, silent };
  };
  const start = (): void => {
    for (const { request, resolve, wasSilent } of inOrder(context, queue.splice(0))) {
      const { namespace } = request.workload;
      const take = (): ReturnType<Pacer> => inArea(dial, request, wasSilent);
      if (namespace !== undefined && !inNamespace.has(namespace))
        inNamespace.set(namespace, pLimit(AT_ONCE.inNamespace));
      resolve(inNamespace.get(namespace ?? '')?.(take) ?? take());
    }
  };
  // All the workloads of an area make their requests in one tick.
  return (request) => new Promise((resolve) => queue.push({ request, resolve }) === 1 && setImmediate(start));
}

interface Queued {
  request: ContactRequest;
  resolve(result: ReturnType<Pacer>): void;
}

/** The longest unasked first. Among equals, namespaces alternate, and so do the workloads of each. */
function inOrder(context: ProbeContext, queued: readonly Queued[]): (Queued & { wasSilent: boolean })[] {
  const timedOutBefore = ({ replica }: ContactRequest): boolean =>
    context.remembered.routes[replicaKey(replica.ref)]?.direct?.slow === true;
  const silentNamespaces = new Set(
    queued.filter(({ request }) => timedOutBefore(request)).map(({ request }) => request.workload.namespace),
  );
  const entries = queued.map((each) => {
    const { workload, replica, expected, since } = each.request;
    const wasSilent = timedOutBefore(each.request) || (!expected && silentNamespaces.has(workload.namespace));
    // What is likely to time out goes last, but not for ever.
    const dueAt = Math.min(since, waitingSince(context, replicaKey(replica.ref))) + (wasSilent ? ASKED_WITHIN : 0);
    return { ...each, wasSilent, dueAt };
  });
  const alternating = (all: typeof entries, keyOf: (request: ContactRequest) => unknown): typeof entries =>
    [...groupBy(all, ({ request }) => keyOf(request)).values()]
      .flatMap((own) => own.map((entry, rank) => ({ entry, rank })))
      .sort((a, b) => a.entry.dueAt - b.entry.dueAt || a.rank - b.rank)
      .map(({ entry }) => entry);
  const byWorkload = alternating(entries, ({ workload }) => workload);
  return alternating(byWorkload, ({ workload }) => workload.namespace);
}
