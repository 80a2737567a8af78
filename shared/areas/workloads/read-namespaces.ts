import { listAllTenantPods } from '../../discover/all-pods.ts';
import { readCertManager } from '../../discover/cert-manager.ts';
import { type ConnectedContext, failuresSoFar } from '../../discover/context.ts';
import { POD_RULES } from '../../discover/tenant-pods.ts';
import { allOfKind, listTenantObjects, optsOut } from '../../discover/tenants.ts';
import type { Workload } from '../../discover/workload.ts';
import { isIgnored } from '../../kube/resources/fields.ts';
import { serviceCaSecretOf } from '../../kube/resources/named-services.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { allMountsOf } from '../../kube/resources/secret-mounts.ts';
import { groupBy } from '../../model/group.ts';
import { clip, distinct } from '../../model/text.ts';
import { type DeclaringService, SECRET, withAnnotations } from './annotations.ts';
import { listBackendPolicies } from './backend-policies.ts';

import { type IssuedSecret, issuedSecrets } from './issued-secrets.ts';
import { mayHoldCertificate } from './mount-names.ts';
import { AREA } from './names.ts';
import { type Namespace, notCovered, recordBadAnnotation } from './namespace.ts';
import { otherAreas } from './other-areas.ts';
import { serviceWithPatroniSchema } from './patroni.ts';
import { MOST_SERVICE_PORTS, type Socket, type SocketFinder, socketFinder } from './sockets.ts';

/** What tells which of a namespace's pods matter. */
interface Declarations {
  services: DeclaringService[];
  issued: IssuedSecret[];
  issuedNames: Set<string>;
  socketsOf: SocketFinder;
}

/** The lists that say which pods matter. */
async function readDeclarations(context: ConnectedContext) {
  const serviceList = {
    ...allOfKind('Service'),
    area: AREA,
    schema: serviceWithPatroniSchema,
    rules: POD_RULES,
  } as const;
  const [certManager, allServices, policies] = await Promise.all([
    readCertManager(context),
    listTenantObjects(context, { ...serviceList, keepsIgnored: true }),
    listBackendPolicies(context),
  ]);
  const servicesIn = groupBy(allServices.items, ({ metadata }) => metadata.namespace);
  const declarations = new Map<string, Declarations>();
  const declaredIn = (namespace: string): Declarations => {
    const known = declarations.get(namespace);
    if (known) return known;
    const services = (servicesIn.get(namespace) ?? []).map(withAnnotations);
    const issued = issuedSecrets(certManager.inNamespace(namespace), services);
    const issuedNames = new Set(issued.map(({ name }) => name));
    const found = { services, issued, issuedNames, socketsOf: socketFinder(services, policies) };
    declarations.set(namespace, found);
    return found;
  };
  const matters = (pod: Pod, namespace: string): boolean => {
    const { issuedNames, socketsOf } = declaredIn(namespace);
    const mountsOne = allMountsOf(pod).some((mount) => issuedNames.has(mount.secret) || mayHoldCertificate(mount));
    const { sockets, pastLimit } = socketsOf(pod);
    return mountsOne || pastLimit || sockets.some(({ addresses }) => addresses.length > 0);
  };
  return { certManager, allServices, servicesIn, declaredIn, matters };
}

/** The namespaces that show any sign of TLS, from one list of each kind. */
export async function readNamespaces(
  context: ConnectedContext,
  earlier: () => Promise<Workload[]>,
): Promise<Namespace[]> {
  const declaring = readDeclarations(context);
  const whichMatter = declaring.then(({ matters }) => matters);
  const [{ certManager, allServices, servicesIn, declaredIn }, allPods, others] = await Promise.all([
    declaring,
    listAllTenantPods(context, AREA, whichMatter),
    earlier().then((workloads) => otherAreas(context, workloads)),
  ]);

  const ignoredIn = groupBy(certManager.ignored, ({ metadata }) => metadata.namespace);
  const withCertificates = [...certManager.bySecret.values()].map(({ certificate }) => certificate.metadata.namespace);
  const failures = failuresSoFar(context);
  const namespaces = distinct([...withCertificates, ...servicesIn.keys(), ...allPods.namespaces]).map(
    (name): Namespace => {
      const { services, issued: allIssued, socketsOf } = declaredIn(name);
      const issued = allIssued.filter((secret) => !others.signsWith(`${name}/${secret.name}`));
      const pods = allPods.podsIn(name);
      const dependsOn = [...certManager.certificateProbes(name), ...allServices.dependsOn(name), pods.probe];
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
    },
  );
  others.remember();
  return namespaces;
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
