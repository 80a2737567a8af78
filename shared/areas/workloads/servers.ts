import type { ConnectedContext } from '../../discover/context.ts';
import { reloadRemedy } from '../../discover/pod-remedies.ts';
import { neverUpdatedIn } from '../../discover/tenant-pods.ts';
import { optOutProbe } from '../../discover/tenants.ts';
import { type PlannedCertificate, SERVING_DEFAULTS, type Workload } from '../../discover/workload.ts';
import { isIgnored } from '../../kube/resources/fields.ts';
import { hostOf } from '../../kube/resources/named-services.ts';
import { mountsBehind } from '../../kube/resources/secret-mounts.ts';
import { covers } from '../../model/certificate.ts';
import { asOtherSources, type Binding, DECLARED, fromSource, hasOtherKeyFamily } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import type { StoredChain } from '../../model/observation.ts';
import { byText, distinct } from '../../model/text.ts';
import { componentOf } from './names.ts';
import type { Namespace } from './namespace.ts';
import { componentOfServer, hasAnswered, nameOfServer, type Server, split } from './own-secrets.ts';
import { sourceOfServer } from './server-source.ts';
import { serverTrustOf } from './server-trust.ts';
import { socketWorkload } from './socket-workload.ts';
import type { ServiceAddress, Socket } from './sockets.ts';

/** Groups the sockets behind Services that neither an issuer's Secret nor another area has. */
export async function serversAmong(
  context: ConnectedContext,
  namespace: Namespace,
  sockets: readonly Socket[],
): Promise<Server[]> {
  const placed = sockets
    .filter((socket) => !hasOptedOut(namespace, socket))
    .flatMap((socket) => {
      // A further Service does not rename a server.
      const known = socket.addresses.find((address) => hasAnswered(context, { address, sockets: [] }));
      const address = known ?? socket.addresses[0];
      return address ? { address, socket } : [];
    });
  const servers = [...groupBy(placed, ({ address }) => componentOf(address)).values()].map((own) =>
    split(context, { address: own[0].address, sockets: own.map(({ socket }) => socket) }),
  );
  const all = [...(await Promise.all(servers)).flat(), ...withoutPods(context, namespace)];
  return all.sort((a, b) => byText(nameOfServer(a), nameOfServer(b)));
}

/** By any of its Services, or by the Certificate of a Secret that it has. */
export function hasOptedOut(
  { ignoredSecrets }: Namespace,
  { pod, port, addresses, programSecret, annotated }: Socket,
): boolean {
  const secrets = [...mountsBehind(pod, port).map(({ secret }) => secret), programSecret?.name, annotated?.name];
  return (
    addresses.some(({ service }) => isIgnored(service.metadata)) ||
    secrets.some((name) => ignoredSecrets.has(name ?? ''))
  );
}

/** A server that has lately answered stays while its pods are replaced, so that its findings and its history do. */
function withoutPods(context: ConnectedContext, { services, sockets, otherAreas }: Namespace): Server[] {
  const inUse = new Set(sockets.flatMap(({ addresses }) => addresses.map(componentOf)));
  return services
    .flatMap((service) => (service.spec.ports ?? []).map(({ port }): ServiceAddress => ({ service, port })))
    .filter((address) => {
      const component = componentOf(address);
      return (
        hasAnswered(context, { address, sockets: [] }) &&
        !inUse.has(component) &&
        !otherAreas.hasComponent(component) &&
        !isIgnored(address.service.metadata)
      );
    })
    .map((address) => ({ address, sockets: [] }));
}

export async function serverWorkload(
  context: ConnectedContext,
  namespace: Namespace,
  server: Server,
  isFree: (secret: string) => boolean,
): Promise<Workload> {
  const { address, sockets } = server;
  const found = await sourceOfServer(context, namespace.name, server, isFree);
  const { source, alternatives = [] } = found ?? {};
  const neverUpdated = neverUpdatedIn(sockets, source?.name);
  const inferred: Binding = {
    kind: 'inferred',
    from: 'mount',
    neverUpdated,
    otherSources: asOtherSources(alternatives),
  };
  const host = hostOf(address.service.metadata);
  const services = [address, ...(sockets[0]?.addresses ?? [])].map(({ service }) => service);
  const policy = sockets[0]?.policy;
  const remedies = {
    renew: source
      ? `Put a new certificate in its Secret, which ${found?.isDeclared ? 'is' : 'seems to be'} ${source.location}, and see that the pods load it. If an operator keeps that Secret, read the operator's log.`
      : 'No Secret is known for it. Give the server a new certificate where it takes its own from. One that makes its own at its start gets a new one when its pods are replaced.',
    reload: reloadRemedy(
      namespace.name,
      sockets.map(({ pod }) => pod),
      neverUpdated,
    ),
  };
  const certificate: PlannedCertificate = {
    ...SERVING_DEFAULTS,
    name: nameOfServer(server),
    expected: source ? fromSource(source) : { from: 'peers-once-agreed' },
    binding: found?.isDeclared ? { ...DECLARED, neverUpdated } : inferred,
    serverNames: [policy?.hostname ?? nameToAsk(host, source)],
    dependsOn: [...namespace.dependsOn, ...distinct(services.map(({ metadata }) => optOutProbe('Service', metadata)))],
    remedies,
  };
  return {
    ...socketWorkload(context, componentOfServer(server), namespace.pods, sockets),
    bothKeyFamilies: !sockets[0]?.starttls && hasOtherKeyFamily(certificate),
    certificates: [{ ...certificate, ...(await serverTrustOf(context, certificate, { services, policy })) }],
    remedies,
  };
}

/** A server that picks by name gives its Secret's certificate only for one of that certificate's names. */
function nameToAsk(host: string, source: StoredChain | undefined): string {
  const [leaf] = source?.chain.value ?? [];
  const own = leaf && !covers(leaf, host) ? leaf.dnsNames[0]?.replace('*', 'rotawatch') : undefined;
  return own && /^[\w.-]+$/.test(own) ? own : host;
}
