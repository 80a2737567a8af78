import { chooseNamespace } from '../../discover/chosen-namespaces.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { GATEWAY_GROUP, type Gateway } from '../../kube/resources/gateways.ts';
import type { ControllerClass, PublishedService } from '../../kube/resources/ingresses.ts';
import { qualifiedName } from '../../kube/resources/secrets.ts';
import { evidenceOf } from './classes.ts';
import { listServices } from './services.ts';

/** The labels by which a Service says whose it is. */
const OWNER = {
  name: `${GATEWAY_GROUP}/gateway-name`,
  envoyName: 'gateway.envoyproxy.io/owning-gateway-name',
  envoyNamespace: 'gateway.envoyproxy.io/owning-gateway-namespace',
  envoyClass: 'gateway.envoyproxy.io/owning-gatewayclass',
};

const USUAL_ENVOY_NAMESPACE = 'envoy-gateway-system';

function labelOf({ metadata, spec }: PublishedService, key: string): string | undefined {
  return metadata.labels?.[key] ?? spec.selector?.[key];
}

/** Whether it has Envoy Gateway's labels for one of these Gateways, or for the merged Gateways of this class. */
function hasEnvoyLabels(service: PublishedService, className: string, gateways: ReadonlySet<string>): boolean {
  const name = labelOf(service, OWNER.envoyName);
  if (name === undefined) return labelOf(service, OWNER.envoyClass) === className;
  return gateways.has(`${labelOf(service, OWNER.envoyNamespace)}/${name}`);
}

/**
 * The Services that a controller has made for a Gateway. Anyone can write their labels, so these count only in the
 * Gateway's namespace, and in the one in which Envoy Gateway runs.
 */
export async function servicesMadeFor(
  context: ConnectedContext,
  { metadata }: Gateway,
  wanted: ControllerClass,
  gateways: readonly Gateway[],
): Promise<PublishedService[]> {
  const labelled = await context.once('ingress/gateway-services', async () =>
    (await listServices(context)).all.filter((service) => Object.values(OWNER).some((key) => labelOf(service, key))),
  );
  const ofController = await context.once(`ingress/envoy-namespace/${wanted.name}`, async () =>
    envoyNamespace(context, wanted, gateways, labelled),
  );
  const only = new Set([qualifiedName(metadata)]);
  const isEnvoys = (service: PublishedService): boolean => hasEnvoyLabels(service, wanted.name, only);
  const within = (namespace: string | undefined): PublishedService[] =>
    labelled.filter((service) => service.metadata.namespace === namespace);
  const own = within(metadata.namespace).filter(
    (each) => labelOf(each, OWNER.name) === metadata.name || isEnvoys(each),
  );
  return own.length > 0 ? own : within(ofController).filter(isEnvoys);
}

/** Unless it is told to use each Gateway's namespace, Envoy Gateway makes all the Services of a class in its own. */
function envoyNamespace(
  context: ConnectedContext,
  wanted: ControllerClass,
  gateways: readonly Gateway[],
  oldestFirst: readonly PublishedService[],
): string | undefined {
  const ofClass = gateways.filter(({ spec }) => spec.gatewayClassName === wanted.name);
  const names = new Set(ofClass.map(({ metadata }) => qualifiedName(metadata)));
  const services = oldestFirst.filter((service) => hasEnvoyLabels(service, wanted.name, names));
  const { key, named } = evidenceOf(wanted);
  const isEnvoyClass = wanted.controller?.startsWith('gateway.envoyproxy.io/') === true;
  const oldest = services.find((each) => each.metadata.namespace !== labelOf(each, OWNER.envoyNamespace));
  return chooseNamespace(context, {
    key: isEnvoyClass ? key : undefined,
    claiming: services.map(({ metadata }) => metadata.namespace),
    named: [...named, USUAL_ENVOY_NAMESPACE],
    otherwise: isEnvoyClass ? oldest?.metadata.namespace : undefined,
  });
}
