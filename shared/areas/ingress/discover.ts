import { sumBy } from 'es-toolkit/math/sumBy';
import { CERT_MANAGER_PERMISSIONS } from '../../discover/cert-manager.ts';
import { readingBundles } from '../../discover/config-map-bundles.ts';
import { type ConnectedContext, isConnected } from '../../discover/context.ts';
import { listingFurtherKind } from '../../discover/further-kinds.ts';
import { OPT_INS } from '../../discover/opt-ins.ts';
import { listingEverywhere } from '../../discover/permissions.ts';
import { replacingPods } from '../../discover/pod-remedies.ts';
import { routeToReportedHost, withPreambles } from '../../discover/routes.ts';
import { listingAllPods, podWorkload } from '../../discover/tenant-pods.ts';
import type { Discovered, Discoverer, PlannedCertificate, Workload } from '../../discover/workload.ts';
import type { Permission } from '../../kube/permission.ts';
import { GATEWAY_GROUP } from '../../kube/resources/gateways.ts';
import type { ObjectKey } from '../../kube/resources/secrets.ts';
import { hasOtherKeyFamily } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import { LIMITS } from '../../model/limits.ts';
import { probeId } from '../../model/probe.ts';
import { command, startingWith } from '../../model/remedy.ts';
import { byText } from '../../model/text.ts';
import { formatAddress } from '../../net/address.ts';
import { AREA, type Claim, IN_AREA, RULES } from './claim.ts';
import { planClientCas } from './client-cas.ts';
import { CONTROLLER_KINDS } from './controller-kinds.ts';
import { findControllerObjects } from './controller-objects.ts';
import type { IngressSignals } from './facts.ts';
import { findGateways, LISTENER_SETS } from './gateways.ts';
import { findIngresses, INGRESS_GROUP } from './ingresses.ts';
import { findRoutes } from './openshift-routes.ts';
import type { ProxyPort } from './proxy.ts';
import { planProxies } from './proxy-plans.ts';
import { readingSettings, settingsOf } from './proxy-protocol.ts';
import { listRouters, OPERATOR_GROUP } from './routers.ts';
import { likelyControllers } from './services.ts';
import { type Claimed, certificateKey, readSources } from './sources.ts';

/** The certificates of Ingresses, Gateways, Routes and controllers' own kinds, followed to the controllers' pods. */
export const ingress: Discoverer = {
  name: AREA,
  area: AREA,
  kind: 'untrusted',
  discover: async (context) => (isConnected(context) ? discover(context) : { workloads: [] }),
  permissions: () => permissionsWith([]),
  async permissionsIn(context) {
    // Without these reads the usual names still work, so their failure must not keep a manifest from being made.
    const apart: ConnectedContext = { ...context, probes: [], once: (key, read) => context.once(`rbac/${key}`, read) };
    const [found, routers] = await Promise.all([likelyControllers(apart), listRouters(apart)]);
    const clientCas = [...routers.values()].flatMap(({ clientCas }) => clientCas ?? []);
    const settings = found.flatMap(({ service, pod }) => (pod && settingsOf(pod, service.metadata.namespace)) ?? []);
    return [...permissionsWith(settings), ...readingBundles(clientCas.map((each) => ({ ...each, keys: [each.key] })))];
  },
};

function permissionsWith(settings: readonly ObjectKey[]): Permission[] {
  const listing = (group: string, resource: string, purpose: string, exposes: string): Permission =>
    listingEverywhere(group, resource, { purpose, exposes, rules: RULES });
  const purpose = 'find the pods of ingress controllers';
  return [
    listing(INGRESS_GROUP, 'ingresses', 'find their hosts and Secrets', 'all hosts, paths and annotations'),
    listing(INGRESS_GROUP, 'ingressclasses', purpose, 'which controllers are installed'),
    listing(GATEWAY_GROUP, 'gateways', 'find their listeners and Secrets', 'all listeners and addresses'),
    listing(GATEWAY_GROUP, 'gatewayclasses', purpose, 'which controllers are installed'),
    // Also where there is no such kind, since a refusal would hide that.
    listing(OPERATOR_GROUP, 'ingresscontrollers', "find OpenShift's routers", "the routers' settings"),
    ...[LISTENER_SETS, ...CONTROLLER_KINDS].map((kind) =>
      listingFurtherKind(kind, {
        purpose: 'find their hosts and Secrets',
        exposes: 'all hosts, routes and annotations',
        rules: RULES,
      }),
    ),
    listing('', 'services', purpose, 'the ports, selectors and addresses of all Services'),
    listing('', 'namespaces', 'find where Routes may be read', 'the names and labels of all namespaces'),
    listingAllPods(purpose),
    readingSettings(settings),
    ...CERT_MANAGER_PERMISSIONS,
    OPT_INS['secrets-in'],
    OPT_INS['port-forward-in'],
    OPT_INS['routes-in'],
  ];
}

async function discover(context: ConnectedContext): Promise<Discovered> {
  const found = await Promise.all([
    findIngresses(context),
    findGateways(context),
    findRoutes(context),
    ...CONTROLLER_KINDS.map((kind) => findControllerObjects(context, kind)),
  ]);
  const allClaims = withoutRepeatsOfServed(found.flatMap((each) => each.claims));
  const claims = withinLimit(context, allClaims).sort(oldestFirst);
  const proxies = await Promise.all(
    [...groupBy(claims, ({ proxy }) => proxy)].map(async ([proxy, own]) => ({
      proxy,
      claimed: await readSources(context, own),
    })),
  );
  makeNamesDistinct(proxies.flatMap(({ claimed }) => claimed));
  const clientCas = await planClientCas(context, claims);
  const now = context.now + (context.deadline.clockOffset() ?? 0);
  const partlyRead = new Set(found.flatMap((each) => each.partlyRead ?? []));
  const planned = planProxies(context, proxies, partlyRead, now);
  return {
    workloads: planned.map(({ proxy, certificates }) =>
      workloadOf(context, proxy, [...certificates, ...(clientCas.get(proxy) ?? [])]),
    ),
    signals: Promise.resolve<IngressSignals>({ refusedCertificates: found.flatMap(({ refused = [] }) => refused) }),
  };
}

/** A Secret that some proxy is asked for is not listed again for an object whose proxy is not known. */
function withoutRepeatsOfServed(claims: readonly Claim[]): Claim[] {
  const served = new Set(claims.filter(({ proxy }) => !proxy.notAsked).map(certificateKey));
  return claims.filter((claim) => !claim.proxy.notAsked || !served.has(certificateKey(claim)));
}

function oldestFirst({ owner: a }: Claim, { owner: b }: Claim): number {
  const age = (a.creationTimestamp ?? 0) - (b.creationTimestamp ?? 0);
  return age || byText(a.namespace, b.namespace) || byText(a.name, b.name);
}

/** Every certificate costs a handshake with each replica of a controller that all namespaces share. */
function withinLimit(context: ConnectedContext, claims: readonly Claim[]): Claim[] {
  return [...groupBy(claims, ({ owner }) => owner.namespace)].flatMap(([namespace, own]) => {
    const label = `the certificates of the Ingresses, Gateways and Routes in ${namespace}`;
    const ref = { kind: 'gap', name: `ingress-limit/${namespace}`, label } as const;
    const hasTooManyHosts = sumBy(own, ({ hosts }) => Math.max(1, hosts.length)) > LIMITS.listItems;
    if (!hasTooManyHosts && new Set(own.map(certificateKey)).size <= LIMITS.ingressCertificates)
      return own.map((claim) => ({ ...claim, dependsOn: [probeId(ref), ...claim.dependsOn] }));
    const limit = hasTooManyHosts ? `${LIMITS.listItems} hosts` : LIMITS.ingressCertificates;
    const cause = `there are more than the limit of ${limit} in one namespace`;
    const failure = { kind: 'broken', code: 'namespace-crowded', cause } as const;
    context.probes.push({ ...IN_AREA, ref, failure, namespace });
    return [];
  });
}

/** Renames repeats. A Secret that several proxies serve keeps its own name on the one with its oldest claim. */
function makeNamesDistinct(certificates: readonly Claimed[]): void {
  const oldestClaimFirst = ({ claims: [a] }: Claimed, { claims: [b] }: Claimed): number =>
    oldestFirst(a, b) || byText(a.proxy.component, b.proxy.component);
  const taken = new Set<string>();
  for (const certificate of certificates.toSorted(oldestClaimFirst)) {
    const onProxy = `${certificate.name} on ${certificate.claims[0].proxy.component}`;
    if (taken.has(certificate.name)) certificate.name = onProxy;
    for (let number = 2; taken.has(certificate.name); number++) certificate.name = `${onProxy} (${number})`;
    taken.add(certificate.name);
  }
}

function workloadOf(context: ConnectedContext, proxy: ProxyPort, certificates: PlannedCertificate[]): Workload {
  const { component, namespace, pods, portIn, published } = proxy;
  const found = pods ? podWorkload(context, component, pods, portIn) : { replicas: [] };
  return {
    component,
    namespace,
    membership: 'transient',
    ...withPreambles(found, proxy),
    certificates,
    // Where the pods expect a PROXY header, the balancer adds it.
    published: published && { name: formatAddress(published), route: routeToReportedHost(context, published) },
    bothKeyFamilies: certificates.some(hasOtherKeyFamily),
    remedies: {
      reload: ({ replicas: [first] }) => {
        const pod = pods?.value?.find(({ metadata }) => metadata.name === first?.name);
        const cause =
          'A controller takes up a new certificate within seconds, so a pod that has not is cut off from its configuration or has refused the certificate. Read its log. If it names the certificate, repair that and leave the pod running.';
        if (!pod) return startingWith(cause, replacingPods(namespace, pod));
        const logs = command`kubectl -n ${namespace} logs ${pod.metadata.name} --all-containers --tail=100`;
        return [cause, logs, ...replacingPods(namespace, pod)];
      },
    },
  };
}
