import { READING_ALL_PODS } from '../../discover/all-pods.ts';
import { CERT_MANAGER_PERMISSIONS } from '../../discover/cert-manager.ts';
import { type ConnectedContext, isConnected } from '../../discover/context.ts';
import { OPT_INS } from '../../discover/opt-ins.ts';
import { listingEverywhere } from '../../discover/permissions.ts';
import { POD_RULES } from '../../discover/tenant-pods.ts';
import type { Discoverer, Workload } from '../../discover/workload.ts';
import type { Permission } from '../../kube/permission.ts';
import { mountsBehind } from '../../kube/resources/secret-mounts.ts';
import { declaredSource } from '../../model/entry.ts';
import { readingPolicyCas } from './backend-policies.ts';
import { followIssued } from './issued.ts';
import { socketsOfIssued } from './issued-sockets.ts';
import { mountedSecrets } from './mounted-secrets.ts';
import { AREA } from './names.ts';
import type { Namespace } from './namespace.ts';
import { readNamespaces } from './read-namespaces.ts';
import { SERVER_TRUST_PERMISSIONS } from './server-trust.ts';
import { hasOptedOut, serversAmong, serverWorkload } from './servers.ts';
import type { Socket } from './sockets.ts';

const PERMISSIONS: Permission[] = [
  ...CERT_MANAGER_PERMISSIONS,
  listingEverywhere('', 'services', {
    purpose: 'know which ports speak TLS, and which Secrets the service CA keeps',
    exposes: 'the ports, selectors and annotations of all Services',
    rules: POD_RULES,
  }),
  READING_ALL_PODS,
  ...SERVER_TRUST_PERMISSIONS,
  OPT_INS['secrets-in'],
  OPT_INS['port-forward-in'],
];

/** Every sign of TLS that the other areas leave: issuers' Secrets, declared ports, and mounted certificates. */
export const workloads: Discoverer = {
  name: AREA,
  area: AREA,
  kind: 'untrusted',
  async discover(context, earlier = async () => []) {
    if (!isConnected(context)) return { workloads: [] };
    const namespaces = await readNamespaces(context, earlier);
    return { workloads: (await Promise.all(namespaces.map((each) => workloadsIn(context, each)))).flat() };
  },
  permissions: () => PERMISSIONS,
  permissionsIn: async (context) => [...PERMISSIONS, ...(await readingPolicyCas(context))],
};

function secretsBehind(sockets: Iterable<Socket>): Set<string> {
  return new Set([...sockets].flatMap(({ pod, port }) => mountsBehind(pod, port).map(({ secret }) => secret)));
}

/** Each step takes what the one before has left. */
async function workloadsIn(context: ConnectedContext, namespace: Namespace): Promise<Workload[]> {
  const { name, issued, sockets, askedElsewhere, otherAreas, ignoredSecrets } = namespace;
  const atOtherAreas = secretsBehind(askedElsewhere);
  const ofIssued = socketsOfIssued(namespace);
  const followed = await followIssued(context, namespace, ofIssued, atOtherAreas);
  // With a list missing, what an issuer keeps would be found a second time under another name.
  if (!namespace.isComplete) return followed;

  const taken = new Set([...askedElsewhere, ...[...ofIssued.values()].flat()]);
  const left = sockets.filter((socket) => !taken.has(socket));
  const issuedNames = new Set(issued.map((secret) => secret.name));
  const isOfOtherArea = (secret: string): boolean => otherAreas.hasSecret(`${name}/${secret}`);
  const isFree = (secret: string): boolean =>
    !issuedNames.has(secret) && !(isOfOtherArea(secret) && atOtherAreas.has(secret));
  const servers = await Promise.all(
    (await serversAmong(context, namespace, left)).map(async (server) => {
      const workload = await serverWorkload(context, namespace, server, isFree);
      return {
        ...server,
        workload,
        source: workload.certificates.flatMap((each) => declaredSource(each)?.name ?? [])[0],
      };
    }),
  );

  const sources = new Set(servers.map(({ source }) => source));
  const optedOut = secretsBehind(
    sockets.filter((socket) => hasOptedOut(namespace, socket) || otherAreas.ignores(socket)),
  );
  const withoutSource = secretsBehind(servers.flatMap((server) => (server.source ? [] : server.sockets)));
  const mounted = await mountedSecrets(context, namespace, {
    has: (secret) =>
      [issuedNames, sources, ignoredSecrets, optedOut].some((each) => each.has(secret)) || isOfOtherArea(secret),
    mayBeAsked: (secret) => withoutSource.has(secret) || atOtherAreas.has(secret),
  });
  return [...followed, ...servers.map(({ workload }) => workload), ...mounted];
}
