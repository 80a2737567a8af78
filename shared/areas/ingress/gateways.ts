import type { ConnectedContext } from '../../discover/context.ts';
import { type FurtherKind, listFurtherKind } from '../../discover/further-kinds.ts';
import { allOfKind, listTenantObjects, optOutProbe, type TenantObjects } from '../../discover/tenants.ts';
import {
  GATEWAY_GROUP,
  type Gateway,
  gatewaySchema,
  type Listener,
  type ListenerSet,
  listenerCondition,
  listenerSetSchema,
} from '../../kube/resources/gateways.ts';
import type { ControllerClass, PublishedService } from '../../kube/resources/ingresses.ts';
import { type ObjectKey, qualifiedName, secretReference } from '../../kube/resources/secrets.ts';
import { type ServicePort, targetPortIn } from '../../kube/resources/services.ts';
import type { ProbeId } from '../../model/probe.ts';
import { command } from '../../model/remedy.ts';
import { ANY_HOST, type Claim, type Found, IN_AREA, type InArea, refusedName } from './claim.ts';
import { listClasses } from './classes.ts';
import { frontendClientCas } from './client-ca-settings.ts';
import { controllerIn, isCloudClass, TRAEFIK } from './controllers.ts';
import type { RefusedCertificate } from './facts.ts';
import { leaveToBalancers, recordEndsInBalancer, recordInvalidSecretName, recordPassthrough } from './gaps.ts';
import { servicesMadeFor } from './gateway-services.ts';
import { proxyBehind } from './proxy.ts';
import { configuredService, httpsPortOf, listServices, podsOf, recogniseService, tcpPorts } from './services.ts';
import { claimsNotAccepted, claimsWithoutPods, type Unserved } from './unserved.ts';

/** Some of a listener's certificates are refused, and it serves the others. */
const PARTLY_REFUSED = 'PartiallyInvalidCertificateRef';
/** The reasons for which a controller refuses a listener's certificate. Others are about its routes. */
const REFUSALS: unknown[] = ['InvalidCertificateRef', 'RefNotPermitted', PARTLY_REFUSED];

export const LISTENER_SETS: FurtherKind = {
  type: 'ListenerSet',
  group: GATEWAY_GROUP,
  resource: 'listenersets',
  versions: ['v1'],
};

/** An object with listeners, and the Gateway whose pods serve them. */
type ListenerOwner = { dependsOn: ProbeId[] } & (
  | { type: 'Gateway'; object: Gateway; gateway: Gateway }
  | { type: 'ListenerSet'; object: ListenerSet; gateway: Gateway | undefined }
);

export function listGateways(context: ConnectedContext, inArea: InArea = IN_AREA): Promise<TenantObjects<Gateway>> {
  const list = { ...inArea, ...allOfKind('Gateway', GATEWAY_GROUP), schema: gatewaySchema, mayBeAbsent: true };
  return listTenantObjects(context, { ...list, sharedAs: 'Gateways' });
}

async function listOwners(context: ConnectedContext): Promise<{ gateways: Gateway[]; owners: ListenerOwner[] }> {
  const [gateways, sets] = await Promise.all([
    listGateways(context),
    listFurtherKind(context, LISTENER_SETS, { ...IN_AREA, label: 'the ListenerSets', schema: listenerSetSchema }),
  ]);
  const byName = new Map(gateways.items.map((gateway) => [qualifiedName(gateway.metadata), gateway]));
  const ofGateways = gateways.items.map((gateway): ListenerOwner => {
    const dependsOn = [optOutProbe('Gateway', gateway.metadata), ...gateways.dependsOn(gateway.metadata.namespace)];
    return { type: 'Gateway', object: gateway, gateway, dependsOn };
  });
  const ofSets = sets.items.map((object): ListenerOwner => {
    const { metadata, spec } = object;
    const { namespace = metadata.namespace, name } = spec.parentRef;
    const gateway = byName.get(qualifiedName({ namespace, name }));
    const dependsOn = [
      optOutProbe(`ListenerSet.${GATEWAY_GROUP}`, metadata),
      ...sets.dependsOn(metadata.namespace),
      ...gateways.dependsOn(gateway?.metadata.namespace),
    ];
    return { type: 'ListenerSet', object, gateway, dependsOn };
  });
  return { gateways: gateways.items, owners: [...ofGateways, ...ofSets] };
}

/** Until the controller reports on a ListenerSet, what its Gateway allows decides. */
function isAttached({ metadata, status }: ListenerSet, gateway: Gateway): boolean {
  const accepted = status?.conditions?.find(({ type, status }) => type === 'Accepted' && status !== 'Unknown');
  if (accepted) return accepted.status === 'True';
  const from = gateway.spec.allowedListeners?.namespaces?.from;
  return from === 'All' || (from === 'Same' && metadata.namespace === gateway.metadata.namespace);
}

export async function findGateways(context: ConnectedContext): Promise<Found> {
  const { gateways, owners } = await listOwners(context);
  if (owners.length === 0) return { claims: [] };
  const classes = await listClasses(context, 'GatewayClass', GATEWAY_GROUP);
  const claims: Claim[] = [];
  const refused: RefusedCertificate[] = [];
  const withoutPods: Unserved[] = [];
  const notAttached: Unserved[] = [];

  const follow = async (of: ListenerOwner, listener: Listener): Promise<void> => {
    const { type, object, gateway } = of;
    const { metadata: owner } = object;
    const { namespace, name } = owner;
    const wanted = gateway && classes.named(gateway.spec.gatewayClassName);
    if (listener.tls?.mode === 'Passthrough') return recordPassthrough(context);
    const references = secretsOf(object, listener);
    const secrets = references.filter((each) => each !== undefined);
    if (wanted && isCloudClass(wanted)) {
      const record = type === 'Gateway' ? leaveToBalancers : recordEndsInBalancer;
      return record(context, `the ${type}s of the class ${wanted.name}`);
    }
    if (secrets.length < references.length) recordInvalidSecretName(context, namespace);
    const resolved = listenerCondition(object, listener, 'ResolvedRefs');
    const isRefused = resolved?.status === 'False' && REFUSALS.includes(resolved.reason);
    if (isRefused) {
      const servesOthers = resolved.reason === PARTLY_REFUSED && secrets.length > 1;
      refused.push({
        object: `listener ${listener.name} of the ${type} ${namespace}/${name}`,
        namespace,
        component: `${namespace}/${name}`,
        certificate: refusedName(owner, servesOthers ? undefined : secrets[0]),
        says: resolved.message || `${resolved.reason}`,
        since: resolved.lastTransitionTime,
        describe: command`kubectl -n ${namespace} describe ${`${type.toLowerCase()}s.${GATEWAY_GROUP}`} ${name}`,
        dependsOn: of.dependsOn,
      });
      if (!servesOthers) return;
    }
    const isRejected = listenerCondition(object, listener, 'Accepted')?.status === 'False';
    if (isRejected || secrets.length === 0) return;

    const dependsOn = [...of.dependsOn, ...classes.dependsOn];
    const unserved = { owner, className: wanted?.name, secrets, dependsOn };
    if (gateway && of.type === 'ListenerSet' && !isAttached(of.object, gateway)) return void notAttached.push(unserved);
    const found = gateway && wanted && (await servicePortOf(context, object, listener, gateway, wanted, gateways));
    if (!found) return void withoutPods.push(unserved);
    const proxy = await proxyBehind(context, found.service, found.port);
    if (!proxy) return;
    // The controller has found a ReferenceGrant only for the references that it has seen.
    const { generation } = owner;
    const isGranted = resolved?.status === 'True' && (resolved.observedGeneration ?? generation) === generation;
    const clientCas = gateway && frontendClientCas(gateway, listener);
    for (const secret of secrets) {
      // Which of them was refused is not known, and that has its own finding.
      const unpermitted = isRefused || (secret.namespace !== namespace && !isGranted);
      const ofSeveral = secrets.length > 1 ? 'where-covered' : 'declared';
      const binding = unpermitted ? 'possible' : ofSeveral;
      claims.push({
        proxy,
        owner,
        secret,
        hosts: [listener.hostname ?? ANY_HOST],
        binding,
        unpermitted,
        clientCas,
        dependsOn,
      });
    }
  };

  await Promise.all(
    owners.flatMap((owner) =>
      owner.object.spec.listeners
        .filter(({ protocol }) => protocol === 'HTTPS' || protocol === 'TLS')
        .map((listener) => follow(owner, listener)),
    ),
  );
  const unseen = [
    ...claimsWithoutPods(context, 'Gateways', withoutPods),
    ...claimsNotAccepted(context, 'ListenerSets', notAttached),
  ];
  return { claims: [...claims, ...unseen], refused };
}

function secretsOf({ metadata }: Gateway | ListenerSet, { tls }: Listener): (ObjectKey | undefined)[] {
  return (tls?.certificateRefs ?? [])
    .filter(({ group, kind = 'Secret' }) => kind === 'Secret' && (!group || group === 'core'))
    .map(({ namespace = metadata.namespace, name }) => secretReference(namespace, name));
}

/** The setting decides first. Then the address that the controller has published, its labels, and what its pods say. */
async function servicePortOf(
  context: ConnectedContext,
  owner: Gateway | ListenerSet,
  listener: Listener,
  gateway: Gateway,
  wanted: ControllerClass,
  gateways: readonly Gateway[],
): Promise<{ service: PublishedService; port: ServicePort } | undefined> {
  // Until a controller reports on the listener, only its owner says that this port of a shared Service speaks TLS.
  const isTakenUp = owner.status?.listeners?.some(({ name }) => name === listener.name);
  const made = await context.once(`ingress/made-for/${qualifiedName(gateway.metadata)}`, () =>
    servicesMadeFor(context, gateway, wanted, gateways),
  );
  const isOwn = (service: PublishedService): boolean =>
    service.metadata.namespace === owner.metadata.namespace ||
    (made.includes(service) && owner.metadata.namespace === gateway.metadata.namespace);
  const firstWithPort = async (services: readonly (PublishedService | undefined)[]) => {
    for (const service of services) {
      const port = service && (await portFor(context, service, listener));
      if (port && (isTakenUp || isOwn(service) || port === httpsPortOf(service))) return { service, port };
    }
    return undefined;
  };
  const configured = await configuredService(context, wanted.name);
  if (configured) return firstWithPort([configured.service]);
  const { at } = await listServices(context);
  const published = at(gateway.status?.addresses?.map(({ value }) => value) ?? []);
  const recognised = () =>
    context.once(`ingress/gateway-class/${wanted.name}`, () => recogniseService(context, wanted));
  const own = made.length > 0 ? made : [await recognised()];
  // Services can share an address, so the one that is known to be the class's comes before the others there.
  return firstWithPort([...published.filter((service) => own.includes(service)), ...published, ...own]);
}

/** A listener's port is the Service's, except in Traefik, where it is that of an entry point in the pod. */
async function portFor(
  context: ConnectedContext,
  service: PublishedService,
  listener: Listener,
): Promise<ServicePort | undefined> {
  const pod = (await podsOf(context, service))?.value?.[0];
  const ports = tcpPorts(service);
  const toEntryPoint =
    pod && controllerIn(pod) === TRAEFIK ? ports.find((port) => targetPortIn(pod, port) === listener.port) : undefined;
  return toEntryPoint ?? ports.find(({ port }) => port === listener.port);
}
