import { createHash } from 'node:crypto';
import type { Area } from '../../model/area.ts';
import { type Certificate, shortFingerprint } from '../../model/certificate.ts';
import type { CertificateObservation, Observation, ServedChains } from '../../model/observation.ts';
import { isReplicaRef, type ProbeId, probeId } from '../../model/probe.ts';
import { byText, clip } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import type { BundleObservation, CaRef, StoredBundle, TrustStage } from '../../model/trust.ts';

export interface TrustLocation {
  key: string;
  name: string;
  stage: TrustStage;
  probe: ProbeId;
  node?: string;
  namespace?: string;
  /** Absent if this check did not see them. */
  cas?: CaRef[];
  writtenAt?: Instant;
}

/** Locations that should all have the same CAs: a bundle's source and copies, or a component's replicas. */
export interface TrustGroup {
  id: string;
  name: string;
  component: string;
  area: Area;
  namespace?: string;
  locations: TrustLocation[];
  dependsOn: ProbeId[];
  /** Absent for replicas. */
  bundle?: BundleObservation;
}

/** Before this release a kubelet names the CAs that it started with, while it accepts those of its file. */
export const KUBELET_LIST_TRUE_FROM = 36;
const LONGEST_SUBJECT = 200;

export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}

export function isMisleading({ kubeletMinors }: Observation, area: Area, { node = '' }: ServedChains): boolean {
  return area === 'nodes' && (kubeletMinors?.[node] ?? 0) < KUBELET_LIST_TRUE_FROM;
}

/** The subjects that a replica named, each as often as it named it. Nothing if it named none. */
export function namedCas({ answers }: ServedChains): string[] | undefined {
  const lists = answers.value?.map(({ clientCas }) => (Array.isArray(clientCas) ? clientCas : [])) ?? [];
  const longest = lists.reduce((most, list) => (list.length > most.length ? list : most), []);
  return longest.length > 0 ? longest : undefined;
}

/** Two CAs with one subject are told apart only by their number. */
export function refsOfSubjects(subjects: readonly string[]): CaRef[] {
  const counts = new Map<string, number>();
  return subjects.toSorted(byText).map((subject) => {
    const count = (counts.get(subject) ?? 0) + 1;
    counts.set(subject, count);
    const shown = clip(subject, LONGEST_SUBJECT);
    return { id: digestOf(`${count} ${subject}`), subject: count > 1 ? `${shown} (CA ${count} of that name)` : shown };
  });
}

/** A copy may leave out a CA that has expired, or keep it. */
function refsOfCertificates(certificates: readonly Certificate[], now: Instant): CaRef[] {
  return certificates
    .filter(({ notAfter }) => notAfter > now)
    .map((ca) => ({
      id: shortFingerprint(ca),
      subject: `${clip(ca.subject, LONGEST_SUBJECT)} (SHA-256 ${ca.sha256.slice(0, 8)})`,
    }))
    .sort((a, b) => byText(a.id, b.id));
}

/** The component under which a certificate's replicas are probed. Each port of etcd has its own. */
export function portOf({ probes }: Observation, { area, component, served }: CertificateObservation): string {
  const ref = area === 'etcd' ? probes.find((each) => probeId(each.ref) === served[0]?.answers.probe)?.ref : undefined;
  return ref && isReplicaRef(ref) ? ref.component : component;
}

/**
 * The control plane's and etcd's replicas are compared by port, since each may have a certificate of its own. Elsewhere
 * the CAs can depend on the name that is asked for, so only the servers of one certificate are compared.
 */
function replicaGroups(observation: Observation): TrustGroup[] {
  const groups = new Map<string, Omit<TrustGroup, 'locations'> & { locations: Map<string, TrustLocation> }>();
  for (const certificate of observation.certificates) {
    const { component, area, namespace, dependsOn } = certificate;
    const port = portOf(observation, certificate);
    const id = area === 'control-plane' || area === 'etcd' ? `clients|${area}|${port}` : `clients|${certificate.id}`;
    const name = `client CAs of ${port}`;
    const group = groups.get(id) ?? { id, name, component, area, namespace, dependsOn, locations: new Map() };
    groups.set(id, group);
    for (const served of certificate.served) {
      const { key, node, sampled, answers } = served;
      if (sampled || isMisleading(observation, area, served) || group.locations.get(key)?.cas) continue;
      const named = namedCas(served);
      const cas = named && refsOfSubjects(named);
      group.locations.set(key, { key, name: served.name, stage: 'replica', probe: answers.probe, node, cas });
    }
  }
  return [...groups.values()].map((group) => ({ ...group, locations: [...group.locations.values()] }));
}

function bundleGroup(bundle: BundleObservation, now: Instant): TrustGroup {
  const { id, name, component, area, source, copies, dependsOn } = bundle;
  const locationOf = (
    { location, namespace, certificates, writtenAt }: StoredBundle,
    stage: TrustStage,
  ): TrustLocation => ({
    key: location,
    name: location,
    stage,
    probe: certificates.probe,
    namespace,
    cas: certificates.value && refsOfCertificates(certificates.value, now),
    writtenAt,
  });
  const locations = [
    ...(source ? [locationOf(source, 'source')] : []),
    ...copies.map((copy) => locationOf(copy, 'copy')),
  ];
  return { id: `bundle|${id}`, name, component, area, locations, dependsOn, bundle };
}

/** `now` is by the cluster's clock. */
export function trustGroupsOf(observation: Observation, now: Instant): TrustGroup[] {
  return [...replicaGroups(observation), ...(observation.bundles ?? []).map((bundle) => bundleGroup(bundle, now))];
}
