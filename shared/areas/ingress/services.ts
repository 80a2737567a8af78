import { chooseNamespace } from '../../discover/chosen-namespaces.ts';
import { type ConnectedContext, recordProbe } from '../../discover/context.ts';
import { listTenantPods, type TenantPods } from '../../discover/tenant-pods.ts';
import { ALL_SERVICES, listTenantObjects } from '../../discover/tenants.ts';
import { type ControllerClass, type PublishedService, publishedAddresses } from '../../kube/resources/ingresses.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { qualifiedName } from '../../kube/resources/secrets.ts';
import { portOf, type ServicePort, selectorOf } from '../../kube/resources/services.ts';
import { groupBy } from '../../model/group.ts';
import type { ProbeId } from '../../model/probe.ts';
import { ProbeError } from '../../net/failure.ts';
import { AREA, IN_AREA, type InArea } from './claim.ts';
import { evidenceOf } from './classes.ts';
import { CONTROLLERS, controllerIn } from './controllers.ts';

/** All Services, the oldest first. */
export interface Services {
  all: PublishedService[];
  /** Those with an address that an Ingress or a Gateway reports as its own. */
  at(addresses: readonly string[]): PublishedService[];
  named(namespace: string, name: string): PublishedService | undefined;
  dependsOn(namespace?: string): ProbeId[];
}

export function listServices(context: ConnectedContext, inArea: InArea = IN_AREA): Promise<Services> {
  return context.once(`${inArea.area}/services`, async () => {
    const { items, dependsOn } = await listTenantObjects(context, { ...inArea, ...ALL_SERVICES, unfiltered: true });
    const all = items.toSorted((a, b) => (a.metadata.creationTimestamp ?? 0) - (b.metadata.creationTimestamp ?? 0));
    // Not `externalIPs`, which a tenant can set to any address.
    const addressed = all.flatMap((service) =>
      [...publishedAddresses(service), service.spec.clusterIP].map((address) => ({ address, service })),
    );
    const byAddress = groupBy(addressed, ({ address }) => address);
    const byName = new Map(all.map((service) => [qualifiedName(service.metadata), service]));
    return {
      all,
      at: (addresses) => addresses.flatMap((each) => byAddress.get(each) ?? []).map(({ service }) => service),
      named: (namespace, name) => byName.get(qualifiedName({ namespace, name })),
      dependsOn,
    };
  });
}

export function tcpPorts({ spec }: PublishedService): ServicePort[] {
  return (spec.ports ?? []).filter(({ protocol = 'TCP' }) => protocol === 'TCP');
}

export const HTTPS_PORT_NAMES: unknown[] = ['https', 'websecure'];

/** The port on which a controller's Service takes HTTPS for Ingresses. Its admission webhook's is not that. */
export function httpsPortOf(service: PublishedService): ServicePort | undefined {
  const ports = tcpPorts(service).filter(({ name, targetPort }) => !/webhook|admission/.test(`${name} ${targetPort}`));
  return ports.find(({ port }) => port === 443) ?? ports.find(({ name }) => HTTPS_PORT_NAMES.includes(name));
}

/** Nothing for a Service that selects no pods. */
export function podsOf(context: ConnectedContext, service: PublishedService): Promise<TenantPods> | undefined {
  const { namespace, name } = service.metadata;
  if (service.spec.type === 'ExternalName' || Object.keys(service.spec.selector ?? {}).length === 0) return undefined;
  return context.once(`ingress/pods/${namespace}/${name}`, () =>
    listTenantPods(context, AREA, namespace, { name, selector: selectorOf(service) }),
  );
}

/** The Service that the setting `ingressClasses` gives for a class. It has no `service` if that was not found. */
export async function configuredService(
  context: ConnectedContext,
  className: string | undefined,
): Promise<{ service?: PublishedService; port?: ServicePort } | undefined> {
  const setting = context.spec.ingressClasses?.find(({ name }) => name === className);
  if (!setting) return undefined;
  const { namespace, name, port: wanted } = setting.service;
  return context.once(`ingress/configured/${className}`, async () => {
    const services = await listServices(context);
    const find = async (): Promise<{ service: PublishedService; port: ServicePort }> => {
      const service = services.named(namespace, name);
      if (!service) throw new ProbeError('absent', 'the list of Services does not have it');
      return { service, port: (wanted === undefined && httpsPortOf(service)) || portOf(service, wanted) };
    };
    const label = `the Service ${namespace}/${name} of the class ${className}`;
    const ref = { kind: 'object', type: 'Service', namespace, name, key: className, label } as const;
    return (await recordProbe(context, { ref, area: AREA, namespace, configured: true }, find())).value ?? {};
  });
}

const MOST_CANDIDATES = { inNamespace: 12, inAll: 60 };
const INSTANCE = 'app.kubernetes.io/instance';

/** The Services that look like those of a known controller, each with one of its pods. */
export function likelyControllers(context: ConnectedContext): Promise<{ service: PublishedService; pod?: Pod }[]> {
  return context.once('ingress/likely-controllers', async () => {
    const likely = (await listServices(context)).all.filter(({ metadata, spec }) => {
      const words = [metadata.name, ...Object.values(spec.selector ?? {})].join();
      return CONTROLLERS.some(({ serviceWords }) => serviceWords.test(words));
    });
    // No namespace can take all the places, or that of a controller which was found before.
    const known = new Set(Object.values(context.remembered.chosenNamespaces ?? {}));
    const few = [...groupBy(likely, ({ metadata }) => metadata.namespace)]
      .sort(([a], [b]) => Number(known.has(b)) - Number(known.has(a)))
      .flatMap(([, own]) => own.slice(0, MOST_CANDIDATES.inNamespace))
      .slice(0, MOST_CANDIDATES.inAll);
    return Promise.all(few.map(async (service) => ({ service, pod: (await podsOf(context, service))?.value?.[0] })));
  });
}

/** The Service of a known controller whose pods say that they serve the class. For when no address leads to one. */
export async function recogniseService(
  context: ConnectedContext,
  wanted: ControllerClass,
): Promise<PublishedService | undefined> {
  const candidates = await likelyControllers(context);
  const serving = candidates.flatMap(({ service, pod }) =>
    pod && controllerIn(pod)?.serves(wanted, pod) ? service : [],
  );
  const release = wanted.labels?.[INSTANCE];
  const preferringRelease = (services: PublishedService[]): PublishedService[] => {
    const ofRelease = services.filter(({ metadata }) => release && metadata.labels?.[INSTANCE] === release);
    return ofRelease.length > 0 ? ofRelease : services;
  };
  const claiming = serving.map(({ metadata }) => metadata.namespace);
  const idle = candidates.flatMap(({ service, pod }) => (pod ? [] : service.metadata.namespace));
  const otherwise = preferringRelease(serving)[0]?.metadata.namespace;
  const namespace = chooseNamespace(context, { ...evidenceOf(wanted), claiming, idle, otherwise });
  const together = preferringRelease(serving.filter(({ metadata }) => metadata.namespace === namespace));
  return together.find(httpsPortOf) ?? together[0];
}
