// A whole area in one file. It follows the pods of each Service that is annotated example.test/tls: "true", and
// reports a Service that a renewal job has annotated example.test/renewal-error.
import type { AreaDefinition } from '../shared/areas/area.ts';
import { type ConnectedContext, isConnected } from '../shared/discover/context.ts';
import { listingEverywhere, READ } from '../shared/discover/permissions.ts';
import { podsBehind } from '../shared/discover/service-pods.ts';
import { allOfKind, listTenantObjects } from '../shared/discover/tenants.ts';
import type { Discoverer, PlannedCertificate, Workload } from '../shared/discover/workload.ts';
import type { AreaFacts, Condition } from '../shared/judge/condition.ts';
import { hostOf, namedServiceSchema } from '../shared/kube/resources/named-services.ts';
import { DECLARED } from '../shared/model/entry.ts';
import type { ClusterSignals } from '../shared/model/observation.ts';
import type { ProbeId } from '../shared/model/probe.ts';
import { command } from '../shared/model/remedy.ts';

/** A new area has a name of its own, from `shared/model/area.ts`. */
const area = 'workloads';

interface AnnotatedService {
  namespace: string;
  name: string;
  renewalError: string | undefined;
  /** The probes that found it. While one of them fails, a finding about it stays open. */
  dependsOn: ProbeId[];
}

/** What the discoverer hands to the area's own rule. */
interface Signals extends ClusterSignals {
  annotatedServices?: AnnotatedService[];
}

const discoverer: Discoverer = {
  name: 'annotated-services',
  area,
  kind: 'untrusted',
  permissions: () => [
    listingEverywhere('', 'services', { purpose: 'find annotated Services', exposes: 'their ports', rules: [] }),
    { ...READ, resource: 'services', purpose: 'find their pods', exposes: 'their selectors', rules: [] },
    listingEverywhere('', 'pods', { purpose: 'find their pods', exposes: 'the specs of all pods', rules: [] }),
  ],
  async discover(context) {
    if (!isConnected(context)) return { workloads: [] };
    const annotatedServices = await findServices(context);
    return {
      workloads: annotatedServices.map((service) => workloadOf(context, service)),
      signals: Promise.resolve<Signals>({ annotatedServices }),
    };
  },
};

async function findServices(context: ConnectedContext): Promise<AnnotatedService[]> {
  const list = { ...allOfKind('Service'), schema: namedServiceSchema };
  const { items, dependsOn } = await listTenantObjects(context, { ...list, area, rules: [] });
  return items.flatMap(({ metadata: { namespace, name, annotations = {} } }) => {
    if (annotations['example.test/tls'] !== 'true') return [];
    return {
      namespace,
      name,
      renewalError: annotations['example.test/renewal-error'],
      dependsOn: dependsOn(namespace),
    };
  });
}

/** The general rules judge this: whether the pods agree, and whether what they serve is in date. */
async function workloadOf(context: ConnectedContext, service: AnnotatedService): Promise<Workload> {
  const { namespace, name } = service;
  const component = `${namespace}/${name}`;
  const { dependsOn, ...pods } = await podsBehind(context, component, service, { area, namespace });
  const certificate: PlannedCertificate = {
    name: component,
    usage: 'serving',
    arrival: 'reload',
    expected: { from: 'peers' },
    binding: DECLARED,
    renewer: { kind: 'unknown' },
    mustHaveName: true,
    staleSeverity: 'warning',
    serverNames: [hostOf(service)],
    dependsOn: [...service.dependsOn, ...dependsOn],
    remedies: { reload: ['Replace the pods:', command`kubectl -n ${namespace} rollout restart deployment/${name}`] },
  };
  return { ...pods, component, namespace, membership: 'transient', certificates: [certificate], remedies: {} };
}

/** A rule is pure: it reads only the facts. */
function renewalFails({ observation }: AreaFacts<Signals>): Condition[] {
  return (observation.annotatedServices ?? []).flatMap(({ namespace, name, renewalError, dependsOn }) => {
    if (renewalError === undefined) return [];
    const component = `${namespace}/${name}`;
    return {
      rule: 'renewal-overdue',
      about: `renewal-error/${component}`,
      subject: `renewal of ${component}`,
      area,
      namespace,
      component,
      certificate: component,
      replicas: [],
      summary: `The renewal of ${component} fails: ${renewalError}`,
      remedy: ['See what the renewal job reports:', command`kubectl -n ${namespace} describe service ${name}`],
      evidence: [],
      dependsOn,
    };
  });
}

export const exampleArea: AreaDefinition = { name: area, discoverers: [discoverer], rules: [renewalFails] };
