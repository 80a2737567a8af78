import { type CertManager, type Managed, readCertManager } from '../../discover/cert-manager.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { POD_RULES } from '../../discover/tenant-pods.ts';
import { ALL_SERVICES, listTenantObjects, type TenantObjects } from '../../discover/tenants.ts';
import type { NamedService } from '../../kube/resources/named-services.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { allMountsOf } from '../../kube/resources/secret-mounts.ts';
import { type ObjectKey, qualifiedName } from '../../kube/resources/secrets.ts';
import { groupBy } from '../../model/group.ts';
import { distinct } from '../../model/text.ts';
import { type DeclaringService, withAnnotations } from './annotations.ts';
import { type BackendPolicies, listBackendPolicies } from './backend-policies.ts';
import { type IssuedSecret, issuedSecrets } from './issued-secrets.ts';
import { mayHoldCertificate } from './mount-names.ts';
import { AREA } from './names.ts';
import { withPatroniSelector } from './patroni.ts';
import { type SocketFinder, socketFinder } from './sockets.ts';
import { suggestsTls } from './tls-ports.ts';

/** What tells which of a namespace's pods matter. */
export interface Declarations {
  services: DeclaringService[];
  /** Those of `services` that show a sign of TLS, whatever their pods say. */
  withTls: ReadonlySet<NamedService>;
  /** Those that select a pod which has been passed to `matters`. */
  withPods: ReadonlySet<NamedService>;
  /** Those that select one which does not matter. */
  withOtherPods: ReadonlySet<NamedService>;
  certificates: Managed[];
  issued: IssuedSecret[];
  socketsOf: SocketFinder;
  matters(pod: Pod): boolean;
}

export interface AllDeclarations {
  certManager: CertManager;
  serviceProbes: TenantObjects<NamedService>['dependsOn'];
  /** Those that have a Service or a Certificate. */
  namespaces: string[];
  declaredIn(namespace: string): Declarations;
  /** As the cluster has it. */
  listedService(key: ObjectKey): NamedService | undefined;
}

export async function readDeclarations(context: ConnectedContext): Promise<AllDeclarations> {
  const [certManager, allServices, policies] = await Promise.all([
    readCertManager(context),
    listTenantObjects(context, { ...ALL_SERVICES, area: AREA, rules: POD_RULES, keepsIgnored: true }),
    listBackendPolicies(context),
  ]);
  const servicesIn = groupBy(allServices.items.map(withPatroniSelector), ({ metadata }) => metadata.namespace);
  const withCertificates = [...certManager.bySecret.values()].map(({ certificate }) => certificate.metadata.namespace);
  const byName = new Map(allServices.items.map((service) => [qualifiedName(service.metadata), service]));
  const known = new Map<string, Declarations>();
  return {
    certManager,
    serviceProbes: allServices.dependsOn,
    namespaces: distinct([...withCertificates, ...servicesIn.keys()]),
    listedService: (key) => byName.get(qualifiedName(key)),
    declaredIn(namespace) {
      const own =
        known.get(namespace) ??
        declarationsOf(servicesIn.get(namespace) ?? [], certManager.inNamespace(namespace), policies);
      known.set(namespace, own);
      return own;
    },
  };
}

function declarationsOf(listed: NamedService[], certificates: Managed[], policies: BackendPolicies): Declarations {
  const services = listed.map(withAnnotations);
  const issued = issuedSecrets(certificates, services);
  const issuedNames = new Set(issued.map(({ name }) => name));
  const hasTlsPort = (service: DeclaringService): boolean =>
    service.tlsPorts.size > 0 ||
    (service.spec.ports ?? []).some((port) => suggestsTls(port) || policies.of(service, port) !== undefined);
  const withTls = new Set([...services.filter(hasTlsPort), ...issued.flatMap(({ namedServices }) => namedServices)]);
  const [withPods, withOtherPods] = [new Set<NamedService>(), new Set<NamedService>()];
  const socketsOf = socketFinder(services, policies);
  const matters = (pod: Pod): boolean => {
    const { services: selecting, sockets, pastLimit } = socketsOf(pod);
    const mountsOne = allMountsOf(pod).some((mount) => issuedNames.has(mount.secret) || mayHoldCertificate(mount));
    const doesMatter = mountsOne || pastLimit || sockets.some(({ addresses }) => addresses.length > 0);
    for (const service of selecting) {
      withPods.add(service);
      if (!doesMatter) withOtherPods.add(service);
    }
    return doesMatter;
  };
  return { services, withTls, withPods, withOtherPods, certificates, issued, socketsOf, matters };
}
