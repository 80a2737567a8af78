import { covers } from '../../model/certificate.ts';
import { declaredSource } from '../../model/entry.ts';
import type { Description, Holding } from '../../model/finding.ts';
import { byText, distinct, listed } from '../../model/text.ts';
import { formatInstant, type Instant } from '../../model/time.ts';
import { type Condition, cause, type Facts, findingKey } from '../condition.ts';
import { clusterNow } from '../context.ts';
import { issuedAt } from '../issue-time.ts';
import type { AdviceRequest } from '../remedies.ts';
import type { CertificateLocation } from '../track/certificate-locations.ts';
import type { TrackedCertificate } from '../track/certificates.ts';
import { seenNow } from '../track/locations.ts';
import type { Stale } from '../track/rotations.ts';

/** The serial on each copy and replica, copies first. */
export function holdingsOf({ locations, stale }: TrackedCertificate): Holding[] {
  const wrong = new Set(stale.map(({ held }) => held));
  return locations
    .toSorted((a, b) => byText(a.stage, b.stage) || byText(a.name, b.name))
    .flatMap((location) =>
      location.held.map((held) => ({
        holder: location.name,
        serial: held.serial,
        sha256: held.sha256,
        stale: wrong.has(held),
        unseen: seenNow(location, held) ? undefined : true,
      })),
    );
}

/** What every condition about one certificate says alike. */
export function aboutCertificate({
  observation,
}: Pick<TrackedCertificate, 'observation'>): Pick<
  Condition,
  'about' | 'certificateId' | 'subject' | 'component' | 'certificate' | 'area' | 'namespace'
> {
  const { id, remediesOf, subject, name, component, area, namespace } = observation;
  return { about: id, certificateId: remediesOf, subject, component, certificate: name, area, namespace };
}

/** For a remedy that is about one certificate, on the replicas with these names. */
export function adviceRequest(
  { observation }: Pick<TrackedCertificate, 'observation'>,
  names: readonly string[],
): AdviceRequest {
  const { remediesOf, component, served } = observation;
  return { component, certificate: remediesOf, replicas: served.filter(({ name }) => names.includes(name)) };
}

export function expectedOf({ source }: TrackedCertificate): Description['expected'] {
  return source && { serial: source.leaf.serial, sha256: source.leaf.sha256, from: source.location };
}

/** What is wrong with the replicas of a certificate is a symptom of its Secret being unusable, if it is. */
export function unusableCause({ observation }: TrackedCertificate): string[] {
  const source = declaredSource(observation);
  return source ? [cause.unusableSecret(source.location)] : [];
}

const NEVER_UPDATED = {
  subPath: 'mounts the Secret by subPath, which Kubernetes never updates.',
  env: 'takes the Secret through env, which is read only when the container starts.',
};

/** Past this share of its life, a stale certificate is critical wherever it is. */
const NEAR_ITS_END = 0.9;

/** Once some location is overdue, one that is within its own grace or was not seen is not blamed beside it. */
export function atFault({ now, earlier }: Facts, { observation, stale, source }: TrackedCertificate): Stale[] {
  const open = earlier.findings[findingKey(source ? 'rotation-not-reflected' : 'replicas-disagree', observation.id)];
  const blamed = new Set(open?.finding.state === 'firing' ? open.finding.replicas : []);
  const overdue = stale.filter(
    ({ location, deadline, seen }) => blamed.has(location.name) || (seen && deadline <= now),
  );
  const locations = new Set(overdue.map(({ location }) => location));
  return overdue.length > 0 ? stale.filter(({ location }) => locations.has(location)) : stale;
}

/** What the two rules that compare replicas say alike of a certificate's stale locations. */
export function staleParts(
  facts: Facts,
  tracked: TrackedCertificate,
): Omit<Condition, 'rule' | 'summary' | 'remedy'> & { who: string; chainOnly: boolean } {
  const { observation, locations, source, current } = tracked;
  const stale = atFault(facts, tracked);
  const seen = stale.filter((each) => each.seen);
  const firstDeadline = (of: readonly Stale[]): Instant => Math.min(...of.map(({ deadline }) => deadline));
  const replicas = stale.filter(({ location }) => location.stage === 'replica');
  const names = distinct(replicas.map(({ location }) => location.name));
  const balancer = replicas.find(({ location }) => location.sampled)?.location;
  const mixed = distinct(
    replicas.filter(({ location }) => location.mixed && !location.sampled).map(({ location }) => location.name),
  );
  const all = locations.filter(({ stage }) => stage === 'replica').length;
  const some = all === 1 ? 'the only replica' : `${names.length} of ${all} replicas`;
  const wrongChain = distinct(
    stale.filter(({ held }) => held.sha256 === current?.sha256).map(({ location }) => location.name),
  );
  const nearItsEnd = stale.some(({ location, held }) => {
    const leaf = location.seen?.find(([{ sha256 }]) => sha256 === held.sha256)?.[0];
    const from = leaf ? issuedAt(facts, observation, leaf) : held.notBefore;
    return clusterNow(facts) > from + NEAR_ITS_END * (held.notAfter - from);
  });
  const asked = distinct(
    replicas.flatMap(({ location, held }) =>
      (location.answers ?? []).flatMap(({ serverName, chain }) =>
        serverName && chain[0].sha256 === held.sha256 ? serverName : [],
      ),
    ),
  );
  const firstEnd = Math.min(...stale.map(({ held }) => held.notAfter));
  const hasName = ({ answers = [] }: CertificateLocation): boolean =>
    answers.some(({ chain, serverName = '' }) => covers(chain[0], serverName));
  // A certificate that no replica can serve, or that none has, is its owner's fault and not the component's.
  const isOwnFault =
    tracked.unusable.length > 0 || (observation.mustHaveName && locations.every((each) => each.seen && !hasName(each)));
  const same = current ? [cause.rotation(current, observation.component)] : [];
  return {
    ...aboutCertificate(tracked),
    groupBy: isOwnFault ? [] : [cause.component(observation)],
    replicas: names,
    who: balancer
      ? `a replica behind ${balancer.name}`
      : mixed.length === names.length
        ? `every server at ${listed(mixed)}`
        : some,
    chainOnly: stale.every(({ held }) => held.sha256 === current?.sha256),
    severity: observation.staleSeverity === 'warning' && !nearItsEnd ? 'warning' : undefined,
    seen: holdingsOf(tracked),
    evidence: [
      ...(balancer
        ? [
            `Only ${observation.usage === 'signing' ? 'its leaves' : 'the balancer'} can be reached, so the replica at fault cannot be named.`,
          ]
        : []),
      ...names.flatMap((name) => {
        const how = observation.binding.neverUpdated?.[name];
        return how ? `${name} ${NEVER_UPDATED[how]}` : [];
      }),
      ...(wrongChain.length < stale.length
        ? [`The old certificate ${firstEnd < clusterNow(facts) ? 'expired' : 'expires'} at ${formatInstant(firstEnd)}.`]
        : []),
      ...(asked.length > 0 && observation.mustHaveName
        ? [`It is given to clients that ask for ${listed(asked)}.`]
        : []),
      ...mixed.map((name) => `${name} gives different certificates from one connection to the next.`),
      ...(wrongChain.length > 0
        ? [
            `The leaf is the right one at ${listed(wrongChain)}, but its intermediates are missing or are not the current ones.`,
          ]
        : []),
    ],
    since: Math.min(...stale.map(({ since }) => since)),
    fires: { at: firstDeadline(seen.length > 0 ? seen : stale) },
    remembered: seen.length === 0,
    dependsOn: distinct([
      ...tracked.stale.map(({ location }) => location.probe),
      ...observation.dependsOn,
      ...(source ? [source.probe] : []),
    ]),
    explains: same,
    symptomOf: [...same, ...unusableCause(tracked)],
    symptomOfAll: distinct(stale.map(({ held }) => cause.refused(held))),
  };
}
