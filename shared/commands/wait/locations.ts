import { minBy } from 'es-toolkit/array/minBy';
import type { CertificateLocation } from '../../judge/track/certificate-locations.ts';
import type { TrackedCertificate } from '../../judge/track/certificates.ts';
import { CLEAN_CHECKS, seenNow } from '../../judge/track/locations.ts';
import type { Tracking } from '../../judge/track.ts';
import type { CertificateRef } from '../../model/certificate.ts';
import { isInferredFrom } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import type { ChainRef } from '../../model/memory.ts';
import type { ProbeId } from '../../model/probe.ts';
import { byText } from '../../model/text.ts';
import { formatInstant } from '../../model/time.ts';

/** Where a copy, a replica or a balancer stands with one certificate. */
export interface LocationProgress {
  certificate: string;
  name: string;
  stage: 'copy' | 'replica';
  state: 'current' | 'stale' | 'unseen' | 'confirming';
  /** What it holds. */
  serials: string[];
  /** For an address that stands for several servers: how many polls in a row have been clean. */
  clean?: number;
  /** For a server that signs, and whose own leaf is from before the change: when that leaf ends. */
  shownBy?: string;
  /** Why it is unseen. */
  cause?: string;
}

/** `before` is what the last poll said of this certificate. What cannot be seen is left out if its probe is `excused`. */
export function locationsOf(
  facts: Tracking['facts'],
  tracked: TrackedCertificate,
  isWanted: (leaf: CertificateRef) => boolean,
  before: readonly LocationProgress[],
  excused: ReadonlyMap<ProbeId, string>,
): LocationProgress[] {
  const { observation, locations, stale, current } = tracked;
  const certificate = observation.name;
  const cleanBefore = new Map(before.map(({ name, clean }) => [name, clean]));
  const staleChains = new Set(stale.map(({ held }) => held));
  const isWrong = (held: ChainRef): boolean =>
    !isWanted(held) || (held.sha256 === current?.sha256 && staleChains.has(held));

  const progressAt = (location: CertificateLocation): LocationProgress => {
    const { name, stage, held, probe } = location;
    if (!location.seen)
      return unseen(certificate, location, facts.coverage.unknown.find(({ id }) => id === probe)?.failure.cause);
    const seen = held.filter((each) => seenNow(location, each));
    const wrong = seen.filter(isWrong);
    const progress = {
      certificate,
      name,
      stage,
      serials: (wrong.length > 0 ? wrong : seen).map(({ serial }) => serial),
    };
    const renewedBy = location.answers?.[0]?.ownLeaf?.renewedBy;
    if (wrong.length > 0 && renewedBy !== undefined && !wrong.some((each) => staleChains.has(each)))
      return { ...progress, state: 'confirming', shownBy: formatInstant(renewedBy) };
    if (wrong.length > 0) return { ...progress, state: 'stale' };
    // An address that has given the wrong one may stand for several servers, as a balancer does.
    if (!location.sampled && !held.some(isWrong)) return { ...progress, state: 'current' };
    const clean = Math.min(CLEAN_CHECKS, (cleanBefore.get(name) ?? 0) + 1);
    return { ...progress, state: clean < CLEAN_CHECKS ? 'confirming' : 'current', clean };
  };
  const known = new Set(locations.map(({ name }) => name));
  const others = neverSeen(facts, tracked, excused).filter(({ name }) => !known.has(name));
  const awaited = locations.filter(
    (location) => !servesUnrelated(tracked, location) && (location.seen || !excused.has(location.probe)),
  );
  return [...awaited.map(progressAt), ...others].sort((a, b) => byText(a.stage, b.stage) || byText(a.name, b.name));
}

/** A pod that only mounts a Secret may serve a certificate that has none of the Secret's names, and go on doing so. */
function servesUnrelated({ observation, source, stale }: TrackedCertificate, location: CertificateLocation): boolean {
  const names = source?.chain?.[0].dnsNames ?? [];
  if (!isInferredFrom(observation, 'mount') || names.length === 0 || !location.seen) return false;
  const sharesAName = location.seen.some(([leaf]) => leaf.dnsNames.some((name) => names.includes(name)));
  return !sharesAName && !stale.some((each) => each.location === location);
}

const WORST_FIRST: readonly LocationProgress['state'][] = ['stale', 'unseen', 'confirming', 'current'];

/** A pod that serves a certificate on two ports is as far as the slower port. */
export function oncePerHolder(locations: readonly LocationProgress[]): LocationProgress[] {
  const byHolder = groupBy(locations, ({ certificate, name }) => JSON.stringify([certificate, name]));
  const rank = ({ state }: LocationProgress): number => WORST_FIRST.indexOf(state);
  return [...byHolder.values()].map((own) => minBy(own, rank));
}

function unseen(
  certificate: string,
  { name, stage }: Pick<LocationProgress, 'name' | 'stage'>,
  cause: string | undefined,
): LocationProgress {
  return { certificate, name, stage, state: 'unseen', serials: [], cause };
}

/** `check` ignores replicas that it never reached. `wait` must not. */
function neverSeen(
  { observation }: Tracking['facts'],
  { observation: { name: certificate, component, served } }: TrackedCertificate,
  excused: ReadonlyMap<ProbeId, string>,
): LocationProgress[] {
  const replica = (name: string, cause: string): LocationProgress =>
    unseen(certificate, { name, stage: 'replica' }, cause);
  if (!served.some(({ sampled, answers }) => sampled && answers.value))
    return served.flatMap(({ name, sampled, answers }) =>
      answers.failure && !sampled && !excused.has(answers.probe) ? replica(name, answers.failure.cause) : [],
    );
  // The balancer stands in for the replicas, but sends nothing to one that is down.
  const replicas = observation.components.find(({ name }) => name === component)?.replicas ?? [];
  return replicas
    .filter(({ container }) => container?.ready === false)
    .map(({ name }) => replica(name, 'it is not ready, so the balancer does not show it'));
}
