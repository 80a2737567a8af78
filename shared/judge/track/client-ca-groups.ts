import type { Answer, CertificateObservation } from '../../model/observation.ts';
import { distinct } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import type { CaRef, ClientCaObservation } from '../../model/trust.ts';
import { refsOfSubjects } from './ca-sets.ts';
import type { ListedLocation, TrustGroup } from './trust-groups.ts';

/** The client CAs that an object declares, and the replicas that should ask for them. `now` is by the cluster's clock. */
export function clientCaGroup(declared: ClientCaObservation, now: Instant): TrustGroup {
  const { id, name, component, area, namespace, dependsOn, source, mayAlsoName, served, arrival } = declared;
  const stored = source?.certificates.value;
  const required = new Set(stored?.filter(({ notAfter }) => notAfter > now).map(({ subject }) => subject));
  // A replica may leave out a CA that has expired, or keep it.
  const optional = new Set([...mayAlsoName, ...(stored ?? []).map(({ subject }) => subject)]);
  const counts = (subject: string): boolean => required.has(subject) || !optional.has(subject);
  const listIn = ({ clientCas }: Answer): CaRef[][] => {
    if (!Array.isArray(clientCas) || clientCas.length === 0) return [];
    // nginx and HAProxy name a subject once, however many CAs have it.
    return [refsOfSubjects(distinct(clientCas).filter(counts))];
  };

  const replicas = served
    // A balancer has no peer to be compared with.
    .filter(({ sampled }) => source || !sampled)
    .map(({ key, name, node, sampled, answers }): ListedLocation => {
      const lists = answers.value?.flatMap(listIn) ?? [];
      return { key, name, node, sampled, stage: 'replica', probe: answers.probe, lists };
    });
  const atSource: ListedLocation[] = source
    ? [
        {
          key: source.location,
          name: source.location,
          stage: 'source',
          probe: source.certificates.probe,
          lists: stored ? [refsOfSubjects([...required])] : [],
        },
      ]
    : [];
  const locations = [...atSource, ...replicas];
  return { id: `clients|${id}`, name, component, area, namespace, dependsOn, locations, source, declared: { arrival } };
}

/** Gives whether the CAs that a certificate's servers name for a host are followed as declared ones. */
export function declaredHostTest(
  declared: readonly ClientCaObservation[],
): (certificate: CertificateObservation, host: string | undefined) => boolean {
  if (declared.length === 0) return () => false;
  const keys = new Set<string>();
  for (const { component, namespace, hosts } of declared) {
    if (hosts === 'all') keys.add(component);
    // A wildcard of one namespace takes no host of another out of the comparison.
    else for (const host of hosts) keys.add(`${component} ${host.startsWith('*') ? namespace : ''} ${host}`);
  }
  return ({ component, namespace }, host = '') => {
    const labels = host.split('.');
    const wildcards = labels.map((_, index) => ['*', ...labels.slice(index + 1)].join('.'));
    const candidates = [
      component,
      `${component}  ${host}`,
      ...wildcards.map((each) => `${component} ${namespace} ${each}`),
    ];
    return candidates.some((key) => keys.has(key));
  };
}
