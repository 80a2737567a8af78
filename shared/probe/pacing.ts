import { setImmediate } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import type { ProbeContext } from '../discover/context.ts';
import type { Replica, Workload } from '../discover/workload.ts';
import type { Outcome } from '../model/failure.ts';
import { replicaKey } from '../model/probe.ts';
import type { Contact } from './handshakes.ts';

/** Makes one replica's handshakes when its turn has come. */
export type Pacer = (
  workload: Workload,
  replica: Replica,
  contact: (replica: Replica) => Promise<Outcome<Contact>>,
) => Promise<Outcome<Contact>>;

const AT_ONCE = { inArea: 96, inNamespace: 24 };
/** With this many silent replicas and none that answered, there is taken to be no route to the area's network. */
const SILENT = { replicas: 24, namespaces: 3 };

/** For the control plane and the endpoints, each of whose replicas is dialled whatever the others did. */
export function plainPacer(): Pacer {
  const limit = pLimit(AT_ONCE.inArea);
  return (_, replica, contact) => limit(contact, replica);
}

/** For one area. No namespace can take all the turns, and a network that cannot be reached costs only a few timeouts. */
export function areaPacer({ deadline: { connectTime }, remembered }: ProbeContext): Pacer {
  const inArea = pLimit(AT_ONCE.inArea);
  const inNamespace = new Map<string, LimitFunction>();
  const silent: (string | undefined)[] = [];
  let answered = false;
  const isCutOff = (): boolean =>
    !answered &&
    silent.length >= SILENT.replicas &&
    (silent.includes(undefined) || new Set(silent).size >= SILENT.namespaces);

  return async ({ namespace }, replica, contact) => {
    // Those that were silent before queue up last, so that they cannot use up every check's time.
    if (remembered.routes[replicaKey(replica.ref)]?.direct?.slow) await setImmediate();
    const take = (): Promise<Outcome<Contact>> =>
      inArea(async () => {
        const began = performance.now();
        const reached = await contact(isCutOff() ? withoutDirectRoute(replica) : replica);
        if (reached.value?.routeName === 'direct') answered = true;
        else if (performance.now() - began >= connectTime) silent.push(namespace);
        return reached;
      });
    if (namespace === undefined) return take();
    const limit = inNamespace.get(namespace) ?? pLimit(AT_ONCE.inNamespace);
    inNamespace.set(namespace, limit);
    return limit(take);
  };
}

function withoutDirectRoute(replica: Replica): Replica {
  const failure = { kind: 'no-route', cause: 'it was not tried, since no address of its network answers' } as const;
  return {
    ...replica,
    routes: replica.routes.map((route) =>
      route.name === 'direct' && route.value ? { name: 'direct', failure } : route,
    ),
  };
}
