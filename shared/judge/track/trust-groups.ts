import { maxBy } from 'es-toolkit/array/maxBy';
import type { Ownership } from '../../model/area.ts';
import type { Arrival } from '../../model/cluster.ts';
import type { CertificateObservation, Observation, ServedChains } from '../../model/observation.ts';
import { isReplicaRef, type ProbeId, probeId } from '../../model/probe.ts';
import type { Instant } from '../../model/time.ts';
import type { BundleObservation, CaRef, StoredBundle, TrustStage } from '../../model/trust.ts';
import { refsOfCertificates, refsOfSubjects } from './ca-sets.ts';
import { clientCaGroup, declaredHostTest } from './client-ca-groups.ts';

/** A source, a copy or a replica, as this check found it. */
export interface ListedLocation {
  key: string;
  name: string;
  stage: TrustStage;
  probe: ProbeId;
  node?: string;
  namespace?: string;
  /** A balancer, which may have shown several lists. */
  sampled?: boolean;
  /** None if this check did not see its CAs. */
  lists: CaRef[][];
  writtenAt?: Instant;
}

/** Locations that should all have the same CAs: a bundle's source and copies, or a component's replicas. */
export interface TrustGroup extends Ownership {
  id: string;
  name: string;
  component: string;
  locations: ListedLocation[];
  dependsOn: ProbeId[];
  /** Where the right CAs are stored. */
  source?: StoredBundle;
  /** Present for replicas whose CAs an object declares. */
  declared?: { arrival: Arrival };
  /** Absent for replicas. */
  bundle?: BundleObservation;
  /** For replicas that are compared by port, the name of that port. */
  port?: string;
}

/** The subjects that a replica named, each as often as it named it. Nothing if it named none. */
export function namedCas({ answers }: ServedChains): string[] | undefined {
  const lists = answers.value?.map(({ clientCas }) => (Array.isArray(clientCas) ? clientCas : [])) ?? [];
  const longest = maxBy(lists, ({ length }) => length) ?? [];
  return longest.length > 0 ? longest : undefined;
}

/** The component under which a certificate's replicas are probed. Each port of etcd has its own. */
export function portOf({ probes }: Observation, { membership, component, served }: CertificateObservation): string {
  const probe = membership === 'fixed' ? served[0]?.answers.probe : undefined;
  const ref = probe && probes.find((each) => isReplicaRef(each.ref) && probeId(each.ref) === probe)?.ref;
  return ref && isReplicaRef(ref) ? ref.component : component;
}

/**
 * Fixed replicas are compared by port, since each may have a certificate of its own. Elsewhere the CAs can depend on
 * the name that is asked for, so only the servers of one certificate are compared.
 */
function replicaGroups(observation: Observation, certificates: readonly CertificateObservation[]): TrustGroup[] {
  const groups = new Map<string, Omit<TrustGroup, 'locations'> & { locations: Map<string, ListedLocation> }>();
  const isDeclared = declaredHostTest(observation.clientCas ?? []);
  for (const certificate of certificates) {
    const { component, area, namespace, dependsOn, membership } = certificate;
    const port = membership === 'fixed' ? portOf(observation, certificate) : undefined;
    const name = `client CAs of ${port ?? component}`;
    const id = port === undefined ? `clients|${certificate.id}` : `clients|${area}|${port}`;
    const group = groups.get(id) ?? { id, name, port, component, area, namespace, dependsOn, locations: new Map() };
    groups.set(id, group);
    for (const served of certificate.served) {
      const { key, node, sampled, answers } = served;
      if (sampled || observation.namesOutdatedCas?.has(key) || group.locations.get(key)?.lists.length) continue;
      if (answers.value?.some(({ serverName }) => isDeclared(certificate, serverName))) continue;
      const named = namedCas(served);
      const lists = named ? [refsOfSubjects(named)] : [];
      group.locations.set(key, { key, name: served.name, stage: 'replica', probe: answers.probe, node, lists });
    }
  }
  return [...groups.values()].map((group) => ({ ...group, locations: [...group.locations.values()] }));
}

function bundleGroup(bundle: BundleObservation, now: Instant): TrustGroup {
  const { id, name, component, area, source, copies, dependsOn } = bundle;
  const locationOf = (
    { location, namespace, certificates, writtenAt }: StoredBundle,
    stage: TrustStage,
  ): ListedLocation => ({
    key: location,
    name: location,
    stage,
    probe: certificates.probe,
    namespace,
    lists: certificates.value ? [refsOfCertificates(certificates.value, now)] : [],
    writtenAt,
  });
  const locations = [
    ...(source ? [locationOf(source, 'source')] : []),
    ...copies.map((copy) => locationOf(copy, 'copy')),
  ];
  return { id: `bundle|${id}`, name, component, area, locations, dependsOn, source, bundle };
}

/** `now` is by the cluster's clock. */
export function trustGroupsOf(
  observation: Observation,
  certificates: readonly CertificateObservation[],
  now: Instant,
): TrustGroup[] {
  const bundles = (observation.bundles ?? []).map((bundle) => bundleGroup(bundle, now));
  const declared = (observation.clientCas ?? []).map((each) => clientCaGroup(each, now));
  return [...replicaGroups(observation, certificates), ...declared, ...bundles];
}
