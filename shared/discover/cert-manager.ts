import { isRefused } from '../kube/access-review.ts';
import { listAll } from '../kube/namespaced-list.ts';
import type { Permission } from '../kube/permission.ts';
import {
  CERT_MANAGER_GROUP,
  type CertificateRequest,
  certificateNameOf,
  certificateRequestSchema,
  certManagerPath,
  hasLostItsSecret,
  type ManagedCertificate,
  managedCertificateSchema,
} from '../kube/resources/cert-manager.ts';
import { isIgnored } from '../kube/resources/fields.ts';
import { type ObjectKey, qualifiedName } from '../kube/resources/secrets.ts';
import type { Area } from '../model/area.ts';
import type { Failure } from '../model/failure.ts';
import { groupBy } from '../model/group.ts';
import { API_PROBE, type ProbeId, probeId } from '../model/probe.ts';
import type { RuleId } from '../model/rules.ts';
import { distinct } from '../model/text.ts';
import { outcomeOf } from '../net/failure.ts';
import { changedRequests } from './changed-requests.ts';
import { type ConnectedContext, failuresSoFar } from './context.ts';
import { keepIssuedRequests, namespacesWithIssuedRequests } from './issued-requests.ts';
import { listingEverywhere } from './permissions.ts';
import {
  allOfKind,
  areaOfSharedList,
  listTenantObjects,
  optsOut,
  type TenantList,
  type TenantObjects,
} from './tenants.ts';

const RULES: RuleId[] = ['rotation-not-reflected', 'renewal-overdue'];

export const CERT_MANAGER_PERMISSIONS: [Permission, Permission] = [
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

export interface CertManager {
  /** By the `namespace/name` of their Secrets. Of two that claim one Secret, the one that cert-manager keeps it for. */
  bySecret: ReadonlyMap<string, Managed>;
  /** Those of `bySecret`. */
  inNamespace(namespace: string): Managed[];
  /** Those that have opted out, and are in neither. */
  ignored: ManagedCertificate[];
  /** The probes of the list of Certificates, and of the list of requests. */
  certificateProbes(namespace: string): ProbeId[];
  requestProbes(namespace: string): ProbeId[];
  /** Why one of the two lists is not known for a namespace. */
  failureIn(namespace: string): { probe: ProbeId; failure: Failure } | undefined;
}

function secretOf({ metadata, spec }: ManagedCertificate): ObjectKey {
  return { namespace: metadata.namespace, name: spec.secretName };
}

/** Read once for all areas. A cluster without cert-manager has no Certificates. */
export function readCertManager(context: ConnectedContext): Promise<CertManager> {
  return context.once('cert-manager', async () => {
    const area = areaOfSharedList(context, CERT_MANAGER_PERMISSIONS[0]);
    return readLists(context, undefined, (type, schema, read) => {
      const kind = { ...allOfKind(type, CERT_MANAGER_GROUP), label: `cert-manager's ${type}s` };
      return listTenantObjects(context, {
        ...kind,
        schema,
        area,
        rules: RULES,
        mayBeAbsent: true,
        // A request has the annotations that its Certificate had when it was made.
        keepsIgnored: true,
        read,
      });
    });
  });
}

type Lister = <T>(
  type: string,
  schema: TenantList<T>['schema'],
  read?: TenantList<T>['read'],
) => Promise<TenantObjects<T>>;

/** What `readCertManagerIn` uses if it is granted. */
export function certManagerPermissionsIn(namespace: string): Permission[] {
  return CERT_MANAGER_PERMISSIONS.map((permission) => ({ ...permission, namespace, tier: 'further-kinds' }));
}

/** The Certificates of one namespace, whichever areas are on. There are none where they may not be listed. */
export function readCertManagerIn(context: ConnectedContext, area: Area, namespace: string): Promise<CertManager> {
  const list: Lister = async (type, schema) => {
    const resource = `${type.toLowerCase()}s`;
    const action = { verb: 'list', group: CERT_MANAGER_GROUP, resource, namespace };
    const refused = await isRefused(context, action);
    const path = certManagerPath(namespace, resource);
    const listed = refused ? undefined : await outcomeOf(listAll(context.cluster.api, path, schema));
    const { value = [], failure } = listed ?? {};
    if (!listed || failure?.kind === 'forbidden' || failure?.kind === 'absent')
      return { items: [], dependsOn: () => [] };
    const ref = {
      kind: 'list',
      type,
      namespace,
      name: area,
      label: `cert-manager's ${type}s in ${namespace}`,
    } as const;
    context.probes.push({ ref, failure, area, namespace, rules: RULES, parents: [API_PROBE] });
    return { items: value, dependsOn: () => [probeId(ref)] };
  };
  return context.once(`cert-manager/${area}/${namespace}`, () => readLists(context, namespace, list));
}

/** Of one namespace, or of all. */
async function readLists(context: ConnectedContext, scope: string | undefined, list: Lister): Promise<CertManager> {
  const certificates = await list('Certificate', managedCertificateSchema);
  const wanted = certificates.items.filter(({ metadata }) => !optsOut(context, 'Certificate', metadata));
  const changed = scope ? undefined : changedRequests(context, wanted);
  // Read second, so that it has the request of every revision that the first list knows.
  const requests =
    wanted.length > 0 ? await list('CertificateRequest', certificateRequestSchema, changed?.read) : undefined;

  const all = withRequests(wanted, requests?.items ?? []);
  const claims = groupBy(all, ({ certificate }) => qualifiedName(secretOf(certificate)));
  const bySecret = new Map(
    [...claims].map(([secret, own]) => [
      secret,
      own.find(({ certificate }) => !hasLostItsSecret(certificate)) ?? own[0],
    ]),
  );
  const byNamespace = groupBy(bySecret.values(), ({ certificate }) => certificate.metadata.namespace);
  const failed = failuresSoFar(context);
  const requestProbes = (namespace: string): ProbeId[] => requests?.dependsOn(namespace) ?? [];
  const certManager: CertManager = {
    bySecret,
    inNamespace: (namespace) => byNamespace.get(namespace) ?? [],
    ignored: certificates.items.filter(({ metadata }) => isIgnored(metadata)),
    certificateProbes: certificates.dependsOn,
    requestProbes,
    failureIn: (namespace) =>
      [...certificates.dependsOn(namespace), ...requestProbes(namespace)].flatMap((probe) => {
        const failure = failed.get(probe);
        return failure ? { probe, failure } : [];
      })[0],
  };
  const known = scope ? [scope] : [...byNamespace.keys(), ...namespacesWithIssuedRequests(context)];
  const seen = distinct(known).filter((namespace) => !certManager.failureIn(namespace));
  keepIssuedRequests(context, new Map(seen.map((namespace) => [namespace, certManager.inNamespace(namespace)])));
  changed?.remember((namespace) => (certManager.failureIn(namespace) ? undefined : certManager.inNamespace(namespace)));
  return certManager;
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
