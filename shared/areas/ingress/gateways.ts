import type { ConnectedContext } from '../../discover/context.ts';
import { allOfKind, listTenantObjects, optOutProbe } from '../../discover/tenants.ts';
import {
  GATEWAY_GROUP,
  type Gateway,
  gatewaySchema,
  type Listener,
  listenerCondition,
} from '../../kube/resources/gateways.ts';
import type { ControllerClass, PublishedService } from '../../kube/resources/ingresses.ts';
import { type ObjectKey, qualifiedName, secretReference } from '../../kube/resources/secrets.ts';
import { type ServicePort, targetPortIn } from '../../kube/resources/services.ts';
import { command } from '../../model/remedy.ts';
import { ANY_HOST, type Claim, type Found, IN_AREA } from './claim.ts';
import { listClasses } from './classes.ts';
import { controllerIn, isCloudClass, TRAEFIK } from './controllers.ts';
import type { RefusedCertificate } from './facts.ts';
import {
  recordEndsInBalancer,
  recordInvalidSecretName,
  recordPassthrough,
  recordUnserved,
  type Unserved,
} from './gaps.ts';
import { servicesMadeFor } from './gateway-services.ts';
import { proxyBehind } from './proxy.ts';
import { configuredService, httpsPortOf, listServices, podsOf, recogniseService, tcpPorts } from './services.ts';

/** The reasons for which a controller refuses a listener's certificate. Others are about its routes. */
const REFUSALS: unknown[] = ['InvalidCertificateRef', 'RefNotPermitted'];

export async function findGateways(context: ConnectedContext): Promise<Found> {
  const list = { ...IN_AREA, ...allOfKind('Gateway', GATEWAY_GROUP), schema: gatewaySchema, mayBeAbsent: true };
  const { items, dependsOn } = await listTenantObjects(context, list);
  if (items.length === 0) return { claims: [] };
  const classes = await listClasses(context, 'GatewayClass', GATEWAY_GROUP);
  const claims: Claim[] = [];
  const refused: RefusedCertificate[] = [];
  const unserved: Unserved[] = [];

  const follow = async (gateway: Gateway, listener: Listener): Promise<void> => {
    const { namespace, name } = gateway.metadata;
    const wanted = classes.named(gateway.spec.gatewayClassName);
    if (listener.tls?.mode === 'Passthrough') return recordPassthrough(context);
    if (isCloudClass(wanted)) return recordEndsInBalancer(context, `the Gateways of the class ${wanted.name}`);
    const gatewayProbes = [optOutProbe('Gateway', gateway.metadata), ...dependsOn(namespace)];
    const references = secretsOf(gateway, listener);
    const secrets = references.filter((each) => each !== undefined);
    if (secrets.length < references.length) recordInvalidSecretName(context, namespace);
    const resolved = listenerCondition(gateway, listener, 'ResolvedRefs');
    if (resolved?.status === 'False' && REFUSALS.includes(resolved.reason)) {
      refused.push({
        object: `listener ${listener.name} of the Gateway ${namespace}/${name}`,
        namespace,
        component: `${namespace}/${name}`,
        certificate: qualifiedName(secrets[0] ?? gateway.metadata),
        says: resolved.message || `${resolved.reason}`,
        since: resolved.lastTransitionTime,
        describe: command`kubectl -n ${namespace} describe gateways.${GATEWAY_GROUP} ${name}`,
        dependsOn: gatewayProbes,
      });
      return;
    }
    const isRejected = listenerCondition(gateway, listener, 'Accepted')?.status === 'False';
    if (isRejected || secrets.length === 0) return;

    const found = await servicePortOf(context, gateway, listener, wanted, items);
    if (!found) return void unserved.push({ namespace, className: wanted.name });
    const proxy = await proxyBehind(context, found.service, found.port);
    if (!proxy) return;
    // The controller has found a ReferenceGrant only for the references that it has seen.
    const { generation } = gateway.metadata;
    const isGranted = resolved?.status === 'True' && (resolved.observedGeneration ?? generation) === generation;
    for (const secret of secrets) {
      const unpermitted = secret.namespace !== namespace && !isGranted;
      const ofSeveral = secrets.length > 1 ? 'where-covered' : 'declared';
      claims.push({
        proxy,
        owner: gateway.metadata,
        secret,
        hosts: [listener.hostname ?? ANY_HOST],
        binding: unpermitted ? 'possible' : ofSeveral,
        unpermitted,
        dependsOn: [...gatewayProbes, ...classes.dependsOn],
      });
    }
  };

  await Promise.all(
    items.flatMap((gateway) =>
      gateway.spec.listeners
        .filter(({ protocol }) => protocol === 'HTTPS' || protocol === 'TLS')
        .map((listener) => follow(gateway, listener)),
    ),
  );
  recordUnserved(context, 'Gateways', unserved);
  return { claims, refused };
}

function secretsOf({ metadata }: Gateway, { tls }: Listener): (ObjectKey | undefined)[] {
  return (tls?.certificateRefs ?? [])
    .filter(({ group, kind = 'Secret' }) => kind === 'Secret' && (!group || group === 'core'))
    .map(({ namespace = metadata.namespace, name }) => secretReference(namespace, name));
}

/** The setting decides first. Then the address that the controller has published, its labels, and what its pods say. */
async function servicePortOf(
  context: ConnectedContext,
  gateway: Gateway,
  listener: Listener,
  wanted: ControllerClass,
  gateways: readonly Gateway[],
): Promise<{ service: PublishedService; port: ServicePort } | undefined> {
  // Until a controller reports on the listener, only its owner says that this port of a shared Service speaks TLS.
  const isTakenUp = gateway.status?.listeners?.some(({ name }) => name === listener.name);
  const made = await context.once(`ingress/made-for/${qualifiedName(gateway.metadata)}`, () =>
    servicesMadeFor(context, gateway, wanted, gateways),
  );
  const isOwn = (service: PublishedService): boolean =>
    service.metadata.namespace === gateway.metadata.namespace || made.includes(service);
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
