import type { ConnectedContext } from '../../discover/context.ts';
import { allOfKind, listTenantObjects, optOutProbe, type TenantObjects } from '../../discover/tenants.ts';
import type { ClientCaSource } from '../../kube/resources/client-cas.ts';
import { isTrue, namespaceName } from '../../kube/resources/fields.ts';
import {
  type ControllerClass,
  type Ingress,
  ingressSchema,
  type PublishedService,
  publishedAddresses,
} from '../../kube/resources/ingresses.ts';
import { type ObjectKey, secretReference } from '../../kube/resources/secrets.ts';
import { groupBy } from '../../model/group.ts';
import { isOfCloudBalancer } from './balancers.ts';
import { type Claim, type Found, IN_AREA, type InArea, wildcardOver } from './claim.ts';
import { type Classes, listClasses } from './classes.ts';
import { annotatedClientCas } from './client-ca-settings.ts';
import { isCloudClass } from './controllers.ts';
import { leaveToBalancers, recordBalancerNotInStatus, recordInvalidSecretName, recordPassthrough } from './gaps.ts';
import { type ProxyPort, proxyBehind } from './proxy.ts';
import { listRouters } from './routers.ts';
import { configuredService, httpsPortOf, listServices, recogniseService, type Services } from './services.ts';
import { claimsWithoutPods, type Unserved } from './unserved.ts';

export const INGRESS_GROUP = 'networking.k8s.io';

export function listIngresses(context: ConnectedContext, inArea: InArea = IN_AREA): Promise<TenantObjects<Ingress>> {
  const list = { ...inArea, ...allOfKind('Ingress', INGRESS_GROUP), schema: ingressSchema, mayBeAbsent: true };
  return listTenantObjects(context, { ...list, sharedAs: 'Ingresses' });
}

export async function findIngresses(context: ConnectedContext): Promise<Found> {
  const { items, dependsOn } = await listIngresses(context);
  if (items.length === 0) return { claims: [] };
  const [classes, services] = await Promise.all([
    listClasses(context, 'IngressClass', INGRESS_GROUP),
    listServices(context),
  ]);

  const claims: Claim[] = [];
  const unserved: Unserved[] = [];
  for (const [className, ingresses] of groupBy(items, (ingress) => classNameOf(ingress, classes))) {
    const wanted = className === undefined ? undefined : classes.named(className);
    const proxyOf = await proxyFinder(context, services, wanted, ingresses);
    const publishes = ingresses.some((ingress) => publishedAddresses(ingress).length > 0);
    const passedThrough = passthroughHosts(ingresses);
    if (passedThrough.size > 0) recordPassthrough(context);
    // CAs hold for a host, whichever Ingress brings its certificate. Of several, controllers take the oldest's.
    const clientCasAt = new Map<string, ClientCaSource>();
    const taken: Claim[] = [];
    for (const ingress of ingresses.toSorted((a, b) => createdAt(a) - createdAt(b))) {
      const { metadata, spec } = ingress;
      const proxy = await proxyOf(ingress);
      const probes = [optOutProbe('Ingress', metadata), ...dependsOn(metadata.namespace), ...classes.dependsOn];
      if (proxy === 'not-found' && spec.tls?.length) {
        const secrets = spec.tls.map(({ secretName }) => (secretName ? secretOf(ingress, secretName) : undefined));
        unserved.push({ owner: metadata, className, secrets, dependsOn: probes });
      }
      const isBehindService = proxy === 'in-balancer' && !isOfCloudBalancer(ingress, wanted, services);
      if (isBehindService && services.at(publishedAddresses(ingress)).length === 0)
        recordBalancerNotInStatus(context, metadata.namespace);
      // ingress-nginx ignores the TLS settings of a canary.
      if (typeof proxy === 'string' || isPassthrough(ingress) || isAnnotated(ingress, '/canary')) continue;
      // Its controller has not taken it up, as when it watches only some namespaces.
      const isUnpublished = publishes && publishedAddresses(ingress).length === 0;
      const clientCas = isUnpublished ? undefined : annotatedClientCas(ingress, proxy);
      for (const key of ruleHosts(ingress).map((host) => `${metadata.namespace} ${host}`))
        if (clientCas && !clientCasAt.has(key)) clientCasAt.set(key, clientCas);
      for (const claim of claimsOf(context, ingress, proxy)) {
        taken.push({
          ...claim,
          hosts: claim.hosts.filter((host) => !passedThrough.has(`${metadata.namespace} ${host}`)),
          binding: isUnpublished || claim.unpermitted ? 'possible' : claim.binding,
          dependsOn: probes,
        });
      }
    }
    for (const claim of taken) claims.push(...splitByClientCas(claim, clientCasAt));
  }
  return { claims: [...claims, ...claimsWithoutPods(context, 'Ingresses', unserved)] };
}

const createdAt = ({ metadata }: Ingress): number => metadata.creationTimestamp ?? 0;

/** `clientCasAt` is by `namespace host`. */
function splitByClientCas(claim: Claim, clientCasAt: ReadonlyMap<string, ClientCaSource>): Claim[] {
  if (claim.hosts.length === 0) return [claim];
  const bySource = groupBy(claim.hosts, (host) => clientCasAt.get(`${claim.owner.namespace} ${host}`));
  return [...bySource].map(([source, hosts]) => ({ ...claim, hosts, clientCas: source && [source] }));
}

export function classNameOf({ metadata, spec }: Ingress, { all }: Classes): string | undefined {
  const byDefault = (): ControllerClass | undefined =>
    all.find(({ annotations }) => annotations?.['ingressclass.kubernetes.io/is-default-class'] === 'true');
  return spec.ingressClassName ?? metadata.annotations['kubernetes.io/ingress.class'] ?? byDefault()?.name;
}

type Serving = ProxyPort | 'in-balancer' | 'not-found';

/** The setting decides first. Then the address that the controller has published, and last what its pods say. */
async function proxyFinder(
  context: ConnectedContext,
  services: Services,
  wanted: ControllerClass | undefined,
  ingresses: readonly Ingress[],
): Promise<(ingress: Ingress) => Promise<Serving>> {
  const behind = async (
    service: PublishedService | undefined,
    port = service && httpsPortOf(service),
  ): Promise<Serving> => (service ? ((await proxyBehind(context, service, port)) ?? 'in-balancer') : 'not-found');

  const configured = await configuredService(context, wanted?.name);
  if (configured) return () => behind(configured.service, configured.port);

  const routers = await listRouters(context);
  const publishedBy = (ingress: Ingress): PublishedService | undefined => {
    // Services can share an address, each with ports of its own.
    const sharing = services.at(publishedAddresses(ingress));
    return sharing.find((service) => httpsPortOf(service)?.port === 443) ?? sharing.find(httpsPortOf);
  };
  // OpenShift makes a Route of each Ingress that has one of its classes, or none.
  const becomesRoute = wanted ? wanted.controller === 'openshift.io/ingress-to-route' : routers.size > 0;
  const usual = ingresses.map(publishedBy).find(Boolean);
  const isOfPods = wanted && !becomesRoute && !isCloudClass(wanted);
  const ofClass = isOfPods ? (usual ?? (await recogniseService(context, wanted))) : undefined;
  return async (ingress) => {
    if (isOfCloudBalancer(ingress, wanted, services)) {
      leaveToBalancers(context, `the Ingresses of ${wanted ? `the class ${wanted.name}` : 'no class'}`);
      return 'in-balancer';
    }
    const service = publishedBy(ingress);
    if (!becomesRoute) return behind(service ?? ofClass);
    const admittedBy = /^router-([^.]+)\./.exec(publishedAddresses(ingress)[0] ?? '')?.[1];
    if (service && !wanted && !admittedBy) return behind(service);
    return routers.get(admittedBy ?? wanted?.name.replace(/^openshift-/, '') ?? 'default') ?? 'not-found';
  };
}

/** Each controller has its own prefix for the same annotation. */
export function isAnnotated({ metadata }: Ingress, ending: string): boolean {
  return Object.entries(metadata.annotations).some(([key, value]) => key.endsWith(ending) && isTrue(value));
}

function isPassthrough(ingress: Ingress): boolean {
  const termination = ingress.metadata.annotations['route.openshift.io/termination'];
  return termination === 'passthrough' || isAnnotated(ingress, '/ssl-passthrough');
}

export function ruleHosts({ spec }: Ingress): string[] {
  return (spec.rules ?? []).flatMap(({ host }) => host || []);
}

/** As `namespace host`. An Ingress takes a host out of the check only for its own namespace. */
function passthroughHosts(ingresses: readonly Ingress[]): Set<string> {
  const passing = ingresses.filter(isPassthrough);
  return new Set(passing.flatMap((each) => ruleHosts(each).map((host) => `${each.metadata.namespace} ${host}`)));
}

/** Contour takes the Secret's namespace from an annotation, and several controllers take `namespace/name`. */
function secretOf({ metadata }: Ingress, secretName: string): ObjectKey | undefined {
  const slash = secretName.indexOf('/');
  if (slash >= 0) return secretReference(secretName.slice(0, slash), secretName.slice(slash + 1));
  const annotated = namespaceName.safeParse(metadata.annotations['projectcontour.io/tls-cert-namespace']).data;
  return secretReference(annotated ?? metadata.namespace, secretName);
}

/** Most controllers serve a certificate only for the hosts that also have a rule. */
function claimsOf(context: ConnectedContext, ingress: Ingress, proxy: ProxyPort): Omit<Claim, 'dependsOn'>[] {
  const { metadata, spec } = ingress;
  const routed = new Set(ruleHosts(ingress));
  const listed = new Set(spec.tls?.flatMap(({ hosts = [] }) => hosts));
  const unlisted = [...routed].filter((host) => !listed.has(host));
  const underWildcard = groupBy(unlisted, wildcardOver);
  return (spec.tls ?? []).flatMap(({ hosts = [], secretName }) => {
    const secret = secretName ? secretOf(ingress, secretName) : undefined;
    if (secretName && !secret) {
      recordInvalidSecretName(context, metadata.namespace);
      return [];
    }
    const common = { proxy, owner: metadata, secret, unpermitted: secret && secret.namespace !== metadata.namespace };
    const declared = secret ? hosts.filter((host) => routed.has(host)) : [];
    if (declared.length > 0) return { ...common, hosts: declared, binding: 'declared' };
    const implied = hosts.length === 0 ? unlisted : hosts.flatMap((host) => underWildcard.get(host) ?? []);
    return { ...common, hosts: implied.length > 0 ? implied : hosts, binding: 'possible' };
  });
}
