import type { Permission } from '../kube/permission.ts';
import {
  CERT_MANAGER_GROUP,
  type CertificateRequest,
  certificateNameOf,
  certificateRequestSchema,
  type ManagedCertificate,
  managedCertificateSchema,
} from '../kube/resources/cert-manager.ts';
import { type ObjectKey, qualifiedName } from '../kube/resources/secrets.ts';
import { type Area, WHOLE_CLUSTER_AREA } from '../model/area.ts';
import type { Failure } from '../model/failure.ts';
import { groupBy } from '../model/group.ts';
import { type ProbeId, probeId } from '../model/probe.ts';
import type { RuleId } from '../model/rules.ts';
import type { ConnectedContext } from './context.ts';
import { listingEverywhere } from './permissions.ts';
import { allOfKind, listTenantObjects, type TenantList, type TenantObjects } from './tenants.ts';
import type { Discoverer } from './workload.ts';

const RULES: RuleId[] = ['rotation-not-reflected', 'renewal-overdue'];

export const CERT_MANAGER_PERMISSIONS: Permission[] = [
  listingEverywhere(CERT_MANAGER_GROUP, 'certificates', {
    purpose: 'find the certificates that cert-manager keeps, and see whether it renews them',
    exposes: 'their names, issuers and dates, and a keystore password if one is written in the spec',
    rules: RULES,
  }),
  listingEverywhere(CERT_MANAGER_GROUP, 'certificaterequests', {
    purpose: 'know what a Secret of cert-manager holds without reading it',
    exposes: 'signing requests and issued certificates, and no private key',
    rules: RULES,
  }),
];

/** A Certificate with its CertificateRequests. */
export interface Managed {
  certificate: ManagedCertificate;
  requests: CertificateRequest[];
}

interface CertManager {
  /** By the `namespace/name` of their Secrets. Where two Certificates claim one Secret, the first by name. */
  bySecret: ReadonlyMap<string, Managed>;
  inNamespace(namespace: string): Managed[];
  /** The probes of the list of Certificates, and of the list of requests. */
  certificateProbes(namespace: string): ProbeId[];
  requestProbes(namespace: string): ProbeId[];
  /** Why one of the two lists is not known for a namespace. */
  failureIn(namespace: string): { probe: ProbeId; failure: Failure } | undefined;
}

function secretOf({ metadata, spec }: ManagedCertificate): ObjectKey {
  return { namespace: metadata.namespace, name: spec.secretName };
}

/** A probe belongs to one area, which must be the same at each check. It is the last that declares these lists. */
function areaOfLists({ discoverers, spec, profile }: ConnectedContext): Area {
  const declaresLists = ({ permissions }: Discoverer): boolean =>
    permissions(spec, profile).some((permission) => CERT_MANAGER_PERMISSIONS.includes(permission));
  return discoverers.findLast(declaresLists)?.area ?? WHOLE_CLUSTER_AREA;
}

/** Read once for all areas. A cluster without cert-manager has no Certificates. */
export function readCertManager(context: ConnectedContext): Promise<CertManager> {
  return context.once('cert-manager', async () => {
    const area = areaOfLists(context);
    const list = <T>(type: string, schema: TenantList<T>['schema']): Promise<TenantObjects<T>> => {
      const kind = { ...allOfKind(type, CERT_MANAGER_GROUP), label: `cert-manager's ${type}s` };
      return listTenantObjects(context, { ...kind, schema, area, rules: RULES, mayBeAbsent: true });
    };
    const certificates = await list('Certificate', managedCertificateSchema);
    // Read second, so that it has the request of every revision that the first list knows.
    const requests =
      certificates.items.length > 0 ? await list('CertificateRequest', certificateRequestSchema) : undefined;

    const all = withRequests(certificates.items, requests?.items ?? []);
    const bySecret = new Map(all.toReversed().map((each) => [qualifiedName(secretOf(each.certificate)), each]));
    const byNamespace = groupBy(all, ({ certificate }) => certificate.metadata.namespace);
    const failed = new Map(context.probes.flatMap(({ ref, failure }) => (failure ? [[probeId(ref), failure]] : [])));
    const requestProbes = (namespace: string): ProbeId[] => requests?.dependsOn(namespace) ?? [];
    return {
      bySecret,
      inNamespace: (namespace) => byNamespace.get(namespace) ?? [],
      certificateProbes: certificates.dependsOn,
      requestProbes,
      failureIn: (namespace) =>
        [...certificates.dependsOn(namespace), ...requestProbes(namespace)].flatMap((probe) => {
          const failure = failed.get(probe);
          return failure ? { probe, failure } : [];
        })[0],
    };
  });
}

function withRequests(certificates: readonly ManagedCertificate[], requests: readonly CertificateRequest[]): Managed[] {
  const byName = new Map<string, Managed>(
    certificates.map((certificate) => [qualifiedName(certificate.metadata), { certificate, requests: [] }]),
  );
  for (const request of requests) {
    const { namespace, ownerReferences = [] } = request.metadata;
    const managed = byName.get(`${namespace}/${certificateNameOf(request)}`);
    // A Certificate that was deleted and made anew counts its revisions from 1 again.
    const isFormer = ownerReferences.some(({ uid }) => uid !== managed?.certificate.metadata.uid);
    if (!isFormer) managed?.requests.push(request);
  }
  return [...byName.values()];
}
