import { type AllTenantPods, listAllTenantPods, type NamespacedPod } from '../../discover/all-pods.ts';
import { type ConnectedContext, failuresSoFar } from '../../discover/context.ts';
import { listMemory } from '../../discover/list-memory.ts';
import { type ServiceSource, shareServices } from '../../discover/shared-services.ts';
import { optsOut } from '../../discover/tenants.ts';
import type { Workload } from '../../discover/workload.ts';
import { isIgnored } from '../../kube/resources/fields.ts';
import { selects, serviceCaSecretOf } from '../../kube/resources/named-services.ts';
import { labelSelectorOf } from '../../kube/resources/services.ts';
import { groupBy } from '../../model/group.ts';
import { clip, distinct } from '../../model/text.ts';
import { type DeclaringService, SECRET } from './annotations.ts';
import { type AllDeclarations, readDeclarations } from './declarations.ts';
import { type FollowedPods, followedAfter, narrowingOf } from './followed-pods.ts';
import { AREA } from './names.ts';
import { type Namespace, notCovered, recordBadAnnotation } from './namespace.ts';
import { otherAreas } from './other-areas.ts';
import { MOST_SERVICE_PORTS, type Socket, type SocketFinder } from './sockets.ts';

/** The namespaces that show any sign of TLS, from one list of each kind. */
export async function readNamespaces(
  context: ConnectedContext,
  earlier: () => Promise<Workload[]>,
): Promise<Namespace[]> {
  const followed = listMemory<FollowedPods>(context, 'podLabels');
  const declaring = readDeclarations(context);
  const wanted = declaring.then(({ namespaces, declaredIn }) => ({
    matters: (pod: NamespacedPod) => declaredIn(pod.metadata.namespace).matters(pod),
    narrowing: followed.earlier && narrowingOf(followed.earlier, namespaces, declaredIn),
  }));
  const listing = listAllTenantPods(context, AREA, wanted);
  // A full read can take most of a check's time, and no other area should have to wait for it.
  if (followed.earlier)
    shareServices(context, {
      service: async (key) => (await declaring).listedService(key),
      pods: servicePodsAmong(declaring, listing),
    });
  const [{ certManager, serviceProbes, namespaces: declared, declaredIn }, allPods, others] = await Promise.all([
    declaring,
    listing,
    earlier().then((workloads) => otherAreas(context, workloads)),
  ]);

  const ignoredIn = groupBy(certManager.ignored, ({ metadata }) => metadata.namespace);
  const failures = failuresSoFar(context);
  const namespaces = distinct([...declared, ...allPods.namespaces]).map((name): Namespace => {
    const { services, issued: allIssued, socketsOf } = declaredIn(name);
    const issued = allIssued.filter((secret) => !others.signsWith(`${name}/${secret.name}`));
    const pods = allPods.podsIn(name);
    const dependsOn = [...certManager.certificateProbes(name), ...serviceProbes(name), pods.probe];
    const sockets = socketsIn(context, name, (pods.value ?? []).map(socketsOf));
    const optedOut = services.filter(({ metadata }) => optsOut(context, 'Service', metadata));
    const ignoredSecrets = new Set([
      ...(ignoredIn.get(name) ?? []).map(({ spec }) => spec.secretName),
      ...optedOut.flatMap((service) => [serviceCaSecretOf(service) ?? [], service.secret ?? []].flat()),
    ]);
    const askedElsewhere = new Set(sockets.filter((socket) => others.asks(name, socket)));
    const isComplete = !dependsOn.some((probe) => failures.has(probe));
    recordBadAnnotations(context, services, isComplete ? sockets : undefined);
    return {
      name,
      services,
      issued,
      pods,
      sockets,
      askedElsewhere,
      otherAreas: others,
      ignoredSecrets,
      isComplete,
      dependsOn,
    };
  });
  others.remember();
  const { extent } = allPods;
  if (extent) {
    const reading = { now: context.now, namespaces, declaredIn, isWhole: extent.isWhole };
    followed.keep(extent.isLarge ? followedAfter(followed.last, reading) : undefined);
  }
  return namespaces;
}

/** The pods of a Service with TLS are always listed, so all of them are known if all of them matter. */
function servicePodsAmong(declaring: Promise<AllDeclarations>, listing: Promise<AllTenantPods>): ServiceSource['pods'] {
  return async (namespace, { name, selector }) => {
    const [{ declaredIn }, { keptIn }] = await Promise.all([declaring, listing]);
    const { services, withTls, withOtherPods } = declaredIn(namespace);
    const service = services.find(({ metadata }) => metadata.name === name);
    if (!service || !withTls.has(service) || withOtherPods.has(service)) return undefined;
    // The other area has read the Service at another moment.
    const isSame = labelSelectorOf(service.spec) === selector;
    return isSame ? keptIn(namespace)?.filter((pod) => selects(service, pod)) : undefined;
  };
}

function socketsIn(context: ConnectedContext, namespace: string, ofPods: ReturnType<SocketFinder>[]): Socket[] {
  if (ofPods.some(({ pastLimit }) => pastLimit)) {
    const label = `some ports of the Services in ${namespace}`;
    const cause = `at most ${MOST_SERVICE_PORTS} ports of Services are followed to one pod`;
    notCovered(context, namespace, { name: `service-ports/${namespace}`, label, cause });
  }
  return ofPods.flatMap(({ sockets }) => sockets);
}

const MOST_FAULTS = 3;

/** Without `sockets`, it is not known where the Services lead. */
function recordBadAnnotations(
  context: ConnectedContext,
  services: readonly DeclaringService[],
  sockets?: readonly Socket[],
): void {
  const leading = new Set(sockets?.flatMap(({ addresses }) => addresses.map(({ service }) => service.metadata.name)));
  for (const service of services.filter(({ metadata }) => !isIgnored(metadata))) {
    const { faults, secret, tlsPorts, metadata } = service;
    const leadsNowhere = sockets !== undefined && !leading.has(metadata.name);
    if (faults.length > 0) recordBadAnnotation(context, service, clip(faults.slice(0, MOST_FAULTS).join('; '), 600));
    else if (leadsNowhere && tlsPorts.size > 0)
      recordBadAnnotation(context, service, 'the Service selects no pod that has those ports');
    else if (leadsNowhere && secret)
      recordBadAnnotation(
        context,
        service,
        `${SECRET} names a Secret, and the Service leads to no port that is declared to be TLS`,
      );
  }
}
