import { type ConnectedContext, recordProbe } from '../../discover/context.ts';
import { type FurtherKind, listFurtherKind, listingFurtherKind } from '../../discover/further-kinds.ts';
import { probeOptInSecret } from '../../discover/opt-ins.ts';
import { readingNamed } from '../../discover/permissions.ts';
import { optOutProbe, type TenantObjects } from '../../discover/tenants.ts';
import { requireConfigMap } from '../../kube/access-review.ts';
import type { Permission } from '../../kube/permission.ts';
import { type BackendTlsPolicy, backendTlsPolicySchema } from '../../kube/resources/backend-tls-policies.ts';
import { type BundleContents, bundleIn } from '../../kube/resources/bundles.ts';
import { isObjectName } from '../../kube/resources/fields.ts';
import { GATEWAY_GROUP } from '../../kube/resources/gateways.ts';
import type { NamedService } from '../../kube/resources/named-services.ts';
import { CA_KEY, type ObjectKey, qualifiedName, readBundleMap } from '../../kube/resources/secrets.ts';
import type { ServicePort } from '../../kube/resources/services.ts';
import type { TrustBundle } from '../../model/observation.ts';
import type { ProbeId } from '../../model/probe.ts';
import type { RuleId } from '../../model/rules.ts';
import { byText, listed } from '../../model/text.ts';
import { ignoreAbsent } from '../../net/failure.ts';

const area = 'workloads';
const rules: RuleId[] = ['certificate-untrusted'];
const grantedBy = `--cover ${area}`;

const KIND: FurtherKind = {
  type: 'BackendTLSPolicy',
  group: GATEWAY_GROUP,
  resource: 'backendtlspolicies',
  versions: ['v1', 'v1alpha3'],
};

export const LISTING_BACKEND_POLICIES: Permission = listingFurtherKind(KIND, {
  purpose: 'know which Services a Gateway calls by TLS, and which CAs it trusts for them',
  exposes: 'the host names of backends, and the names of their CA bundles',
  rules,
});

/** How a Gateway verifies the pods behind one port of a Service. */
export interface BackendPolicy {
  namespace: string;
  name: string;
  /** The name that the Gateway asks for. */
  hostname: string;
  /** The certificate must have `hostname`. With `subjectAltNames`, the Gateway looks for one of those instead. */
  verifiesHostname: boolean;
  /** The objects that hold its CAs. `other` is what only the Gateway's controller knows. */
  cas: CaReference[] | 'system' | 'other';
  dependsOn: ProbeId[];
}

interface CaReference extends ObjectKey {
  kind: 'ConfigMap' | 'Secret';
}

export interface BackendPolicies {
  of(service: NamedService, port: ServicePort): BackendPolicy | undefined;
}

function listPolicies(context: ConnectedContext): Promise<TenantObjects<BackendTlsPolicy>> {
  const label = 'the BackendTLSPolicies';
  return listFurtherKind(context, KIND, { area, label, schema: backendTlsPolicySchema, rules });
}

/** A policy for one port comes before one for its whole Service. Of two for one target, the older one counts. */
export async function listBackendPolicies(context: ConnectedContext): Promise<BackendPolicies> {
  const { items, dependsOn } = await listPolicies(context);
  const byTarget = new Map<string, BackendPolicy>();
  for (const object of items.toSorted(byPrecedence)) {
    const { namespace } = object.metadata;
    const policy = policyOf(object, dependsOn(namespace));
    for (const { group, kind, name, sectionName = '' } of object.spec.targetRefs) {
      const target = `${namespace}/${name}/${sectionName}`;
      if (!group && kind === 'Service' && !byTarget.has(target)) byTarget.set(target, policy);
    }
  }
  return {
    of: ({ metadata }, { name = '', protocol = 'TCP' }) =>
      protocol === 'TCP'
        ? (byTarget.get(`${qualifiedName(metadata)}/${name}`) ?? byTarget.get(`${qualifiedName(metadata)}/`))
        : undefined,
  };
}

function byPrecedence({ metadata: a }: BackendTlsPolicy, { metadata: b }: BackendTlsPolicy): number {
  return (a.creationTimestamp ?? 0) - (b.creationTimestamp ?? 0) || byText(a.name, b.name);
}

function policyOf(object: BackendTlsPolicy, listProbes: ProbeId[]): BackendPolicy {
  const { namespace, name } = object.metadata;
  const { hostname, subjectAltNames = [] } = object.spec.validation;
  const dependsOn = [...listProbes, optOutProbe(`${KIND.type}.${KIND.group}`, { namespace, name })];
  return { namespace, name, hostname, verifiesHostname: subjectAltNames.length === 0, cas: casOf(object), dependsOn };
}

/** The API's own limit. */
const MOST_REFERENCES = 8;

function casOf({ metadata: { namespace }, spec }: BackendTlsPolicy): BackendPolicy['cas'] {
  const { caCertificateRefs = [], wellKnownCACertificates } = spec.validation;
  if (caCertificateRefs.length === 0) return wellKnownCACertificates === 'System' ? 'system' : 'other';
  const known = caCertificateRefs.slice(0, MOST_REFERENCES).flatMap(({ group, kind, name }): CaReference[] => {
    const isKnownKind = !group && (kind === 'ConfigMap' || kind === 'Secret');
    return isKnownKind && isObjectName(name) ? [{ kind, namespace, name }] : [];
  });
  return known.length === caCertificateRefs.length ? known : 'other';
}

/** The CAs that a policy names, or no bundle if some of them could not be read. */
export async function readPolicyCas(
  context: ConnectedContext,
  { name }: BackendPolicy,
  references: readonly CaReference[],
): Promise<{ bundle?: TrustBundle; probes: ProbeId[] }> {
  const parts = await Promise.all(references.map((reference) => readCas(context, reference)));
  const probes = parts.flatMap(({ probe }) => probe ?? []);
  const read = parts.flatMap(({ value }) => value ?? []);
  if (read.length < parts.length) return { probes };
  const certificates = read.flatMap(({ cas }) => cas);
  const times = read.flatMap(({ writtenAt }) => writtenAt ?? []);
  const places = listed(references.map((each) => `the ${each.kind} ${qualifiedName(each)}`));
  const lacking = certificates.length === 0 ? `, where no ${CA_KEY} holds one` : '';
  const location = `the BackendTLSPolicy ${name} (${places}${lacking})`;
  const writtenAt = times.length === read.length ? Math.max(...times) : undefined;
  return { bundle: { location, certificates, writtenAt }, probes };
}

/** An object that is missing, or has no `ca.crt`, gives the Gateway no CA, and it must then refuse the backend. */
async function readCas(
  context: ConnectedContext,
  reference: CaReference,
): Promise<{ value?: BundleContents; probe?: ProbeId }> {
  const { kind, namespace, name } = reference;
  if (kind === 'Secret') {
    const stored = await probeOptInSecret(context, area, { namespace, name, key: CA_KEY }, true);
    const cas = stored?.fault ? [] : stored?.chain.value;
    return { value: cas && { cas, writtenAt: stored?.writtenAt }, probe: stored?.chain.probe };
  }
  return context.once(`policy-cas/${qualifiedName(reference)}`, () => {
    const { cluster } = context;
    const reading = requireConfigMap(context, reference)
      .then(() => readBundleMap(cluster, reference))
      .catch(ignoreAbsent)
      .then((map) => (map ? bundleIn(map, [CA_KEY], cluster.minor) : { cas: [] }));
    const ref = { kind: 'object', type: kind, namespace, name, key: CA_KEY } as const;
    return recordProbe(context, { ref, area, namespace, rules, grantedBy }, reading);
  });
}

/** The ConfigMaps that the cluster's policies name. A failure to list those must not keep a manifest from being made. */
export async function readingPolicyCas(context: ConnectedContext): Promise<Permission[]> {
  const { items } = await listPolicies({ ...context, probes: [] });
  const references = items.map(casOf).flatMap((cas) => (typeof cas === 'string' ? [] : cas));
  const configMaps = references.filter(({ kind }) => kind === 'ConfigMap');
  const purpose = 'verify backends against the CAs of their BackendTLSPolicy';
  const exposes = 'the ConfigMaps of these names, which the policies of this namespace give';
  return readingNamed('configmaps', configMaps, { tier: 'further-kinds', purpose, exposes, rules });
}
