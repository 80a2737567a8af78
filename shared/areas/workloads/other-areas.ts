import type { ConnectedContext } from '../../discover/context.ts';
import { podPortKey } from '../../discover/service-pods.ts';
import type { Workload } from '../../discover/workload.ts';
import { type Area, WHOLE_CLUSTER_AREA } from '../../model/area.ts';
import { storedChains } from '../../model/entry.ts';
import { formatAddress } from '../../net/address.ts';
import { listCallers } from '../webhooks/callers.ts';
import { AREA, componentOf } from './names.ts';
import type { Socket } from './sockets.ts';

/** What the other areas have found. */
export interface OtherAreas {
  asks(namespace: string, socket: Socket): boolean;
  /** It is that of a webhook which has opted out. */
  ignores(socket: Socket): boolean;
  /** By `namespace/name`. */
  hasSecret(location: string): boolean;
  /** It holds a CA that is followed to the servers which sign with it. */
  signsWith(location: string): boolean;
  hasComponent(component: string): boolean;
  /** Keeps, for the next check, the servers that `asks` has left to them. */
  remember(): void;
}

export async function otherAreas(context: ConnectedContext, workloads: readonly Workload[]): Promise<OtherAreas> {
  // Pods on the host's network share an address, so only the cluster's own servers are known by theirs.
  const byAddress = workloads.flatMap(({ namespace = '', replicas }) =>
    replicas.flatMap(({ ref, name, address }) =>
      ref.kind === 'in-pod' || !address ? [] : [address, podPortKey(namespace, name, address.replace(/.*:/, ''))],
    ),
  );
  const asked = new Set([...workloads.flatMap(({ podPorts = [] }) => podPorts), ...byAddress]);
  const certificates = workloads.flatMap((workload) => workload.certificates);
  const secretsOf = (some: typeof certificates): Set<string> =>
    new Set(some.flatMap(storedChains).map(({ location }) => location));
  const secrets = secretsOf(certificates);
  const signing = secretsOf(certificates.filter(({ usage }) => usage === 'signing'));
  const components = new Set(workloads.map(({ component }) => component));
  const unread = areasNotRead(context);
  const leftBefore = new Set(unread.size > 0 ? context.memory.leftToOtherAreas : []);
  const ignored = new Set(await ignoredWebhooks(context, unread));
  const ignores = ({ addresses }: Socket): boolean => addresses.some((address) => ignored.has(componentOf(address)));
  const left = new Set<string>();
  return {
    ignores,
    asks(namespace, socket) {
      const {
        pod,
        port,
        addresses: [address],
      } = socket;
      const component = address && componentOf(address);
      const isAsked =
        asked.has(podPortKey(namespace, pod.metadata.name, port)) ||
        asked.has(formatAddress({ host: pod.status?.podIP ?? '', port })) ||
        leftBefore.has(component ?? '');
      if (isAsked && component) left.add(component);
      return isAsked || ignores(socket);
    },
    hasSecret: (location) => secrets.has(location),
    signsWith: (location) => signing.has(location),
    hasComponent: (component) => components.has(component),
    remember() {
      context.memory.leftToOtherAreas = left.size > 0 ? [...left].sort() : undefined;
      context.memory.ignoredWebhooks = ignored.size > 0 ? [...ignored].sort() : undefined;
    },
  };
}

/** An area that has not run, as in a second look, or that could not read its objects, has not given up its servers. */
function areasNotRead({ probes, discoverers }: ConnectedContext): Set<Area> {
  const haveRun = new Set(probes.map(({ area }) => area));
  const notRun = discoverers.filter(({ kind, area }) => kind === 'untrusted' && !haveRun.has(area));
  const failed = probes.filter(({ ref, failure, optIn, grantedBy }) => {
    const findsServers =
      ref.kind === 'list' || ref.kind === 'pods' || (ref.kind === 'object' && ref.type === 'Service');
    return findsServers && failure !== undefined && failure.kind !== 'absent' && !optIn && !grantedBy;
  });
  const areas = [...notRun, ...failed].map(({ area = WHOLE_CLUSTER_AREA }) => area);
  return new Set(areas.filter((area) => area !== AREA));
}

async function ignoredWebhooks(context: ConnectedContext, unread: ReadonlySet<Area>): Promise<string[]> {
  if (!context.discoverers.some(({ area }) => area === 'webhooks')) return [];
  if (unread.has('webhooks')) return context.memory.ignoredWebhooks ?? [];
  const { ignored } = await listCallers(context);
  return ignored.flatMap(({ service }) =>
    service ? componentOf({ service: { metadata: service }, port: service.port ?? 443 }) : [],
  );
}
