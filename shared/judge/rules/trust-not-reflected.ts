import type { Certificate } from '../../model/certificate.ts';
import { groupBy } from '../../model/group.ts';
import type { Remedy } from '../../model/remedy.ts';
import { counted, distinct, someOf } from '../../model/text.ts';
import type { BundleObservation, CaRef, StoredBundle } from '../../model/trust.ts';
import { type Condition, cause, type Facts, findingKey } from '../condition.ts';
import { policyFor } from '../overrides.ts';
import { distinctCas } from '../track/ca-sets.ts';
import { deadlineOf, windowOf } from '../track/grace.ts';
import type { BehindLocation, TrackedTrust } from '../track/trust.ts';
import type { TrustGroup } from '../track/trust-groups.ts';
import { type SigningNeed, whatSigningNeeds } from '../trust/signing-needs.ts';

const MOST_NAMED = 3;
const MOST_EVIDENCE = 12;
const MOST_REPLICAS = 200;

/** One finding for each owner of what is behind. Those of one bundle, or of one component's replicas, are a group. */
export function trustNotReflected(facts: Facts): Condition[] {
  const knownCauses = new Set(Object.values(facts.earlier.findings).flatMap((open) => open.groupBy));
  const all = facts.trust.flatMap((tracked) =>
    tracked.behind.map((location) => {
      const owner = tracked.group.bundle ? location.namespace : tracked.group.namespace;
      return { tracked, location, owner, about: aboutOf(tracked.group, owner) };
    }),
  );
  return [...groupBy(all, ({ about }) => about)].map(([about, owned]) => {
    const [{ tracked, owner }] = owned;
    // An owner whose copy falls behind after another's gets a grace of its own.
    const open = facts.earlier.findings[findingKey('trust-not-reflected', about)];
    const ownSince = open?.finding.since ?? (knownCauses.has(causeOf(tracked.group)) ? facts.now : 0);
    const since = Math.max(ownSince, Math.min(...owned.map((each) => each.tracked.since)));
    const steppedAt = Math.max(...owned.map((each) => each.tracked.steppedAt ?? 0));
    const behind = new Map(owned.map(({ location }) => [location.key, location]));
    return conditionOf(facts, { ...tracked, since, steppedAt, behind: [...behind.values()] }, owner);
  });
}

/** A component's replicas have one cause, however many of its ports or certificates show the difference. */
function causeOf({ id, bundle, area, component }: TrustGroup): string {
  return bundle ? id : `clients|${area}|${component}`;
}

function aboutOf(group: TrustGroup, owner: string | undefined): string {
  if (group.declared) return group.id;
  return owner ? `${causeOf(group)}|${owner}` : causeOf(group);
}

function difference(locations: readonly BehindLocation[], plural: boolean): string {
  const part = (verb: string, cas: readonly CaRef[]): string[] =>
    cas.length > 0
      ? [
          `${verb}${plural ? '' : 's'} ${someOf(
            cas.map(({ subject }) => `"${subject}"`),
            MOST_NAMED,
          )}`,
        ]
      : [];
  return [
    ...part('lack', distinctCas(locations.map(({ lacks }) => lacks))),
    ...part('keep', distinctCas(locations.map(({ keeps }) => keeps))),
  ].join(plural ? ' or ' : ' and ');
}

/** Once clients refuse a server because their copy is behind, as with a `caBundle`, that finding has the same cause. */
function refusalsBy({ observation }: Facts, { area, copies }: BundleObservation, behind: readonly string[]): string[] {
  const keyOf = (cas: readonly Certificate[] = []): string => distinct(cas.map(({ sha256 }) => sha256)).join();
  const stale = copies.filter(({ location }) => behind.includes(location));
  const keys = new Set(stale.map(({ certificates }) => keyOf(certificates.value)));
  const leaves = observation.certificates
    .filter(
      ({ area: own, trust }) => own === area && typeof trust === 'object' && keys.has(keyOf(trust.value?.certificates)),
    )
    .flatMap(({ served }) => served.flatMap(({ answers }) => answers.value ?? []));
  return distinct(leaves.map(({ chain }) => cause.refused(chain[0])));
}

function replicaRemedy({ advise }: Facts, { component, declared }: TrustGroup, replicas: BehindLocation[]): Remedy {
  if (declared) return advise('reload', { component, replicas });
  return [
    'Give each replica named the same client CA file as the others. If it has that file and still differs, it reads it only at start.',
    ...advise('restart', { component, replicas }),
  ];
}

function bundleRemedy({ remedy }: BundleObservation, behind: readonly StoredBundle[], signing: SigningNeed): Remedy {
  if (signing?.kind === 'not-in-source')
    return [
      `Restart nothing yet: ${signing.name} is in use, and its root is not in this bundle. Put that root back beside the new one, until every leaf is of the new root.`,
    ];
  if (signing?.kind === 'unproven')
    return [
      `Restart nothing yet: this bundle has none of the former roots, and nothing shows that ${signing.name} signs under a new one. If it does not, put the former root back beside the new one. If it does, restart what is named.`,
    ];
  const updates = behind.flatMap(({ update }) => (update ? [update] : []));
  const rest = updates.length > MOST_EVIDENCE ? ['Then do the same for the others that are named.'] : [];
  return [...remedy, ...updates.slice(0, MOST_EVIDENCE).flat(), ...rest];
}

function conditionOf(
  facts: Facts,
  { group, source, behind, since, steppedAt: lastCaughtUp = 0 }: TrackedTrust,
  namespace: string | undefined,
): Condition {
  const { name, component, area, bundle, declared } = group;
  const names = distinct(behind.map((location) => location.name));
  const fault = `${someOf(names, MOST_NAMED)} ${difference(behind, names.length > 1)}`;

  const rolloutStep = bundle ? undefined : facts.components[component]?.steppedAt;
  const steppedAt = Math.max(rolloutStep ?? 0, lastCaughtUp);
  const copiesBehind =
    bundle?.copies.filter((copy) => copy.namespace === namespace && names.includes(copy.location)) ?? [];
  const signing = bundle && whatSigningNeeds(facts, bundle, copiesBehind);
  const isOutage = signing?.kind === 'refused';
  const grace = windowOf(
    policyFor(facts.policy, { area, namespace }),
    isOutage ? 'reload' : (declared?.arrival ?? 'rollout'),
  );
  const seen = behind.filter((location) => location.isSeen);
  const deadlines = (seen.length > 0 ? seen : behind).map(({ node }) =>
    deadlineOf(facts, since, grace, isOutage ? {} : { steppedAt, node }),
  );
  const inferred = `No source says which CAs are right. The ${bundle ? 'copies' : 'replicas'} that changed first, or else most of them, are taken to be.`;
  const unlisted = behind.length - MOST_EVIDENCE;
  return {
    rule: 'trust-not-reflected',
    about: aboutOf(group, namespace),
    groupBy: [causeOf(group)],
    subject: name,
    component,
    area,
    namespace,
    stage: bundle ? 'copy' : 'replica',
    replicas: names.slice(0, MOST_REPLICAS),
    summary: bundle
      ? `The bundle ${source ?? name} has not reached every copy: ${fault}.`
      : source
        ? `The client CAs in ${source} have not reached every replica of ${component}: ${fault}.`
        : `The replicas of ${component} accept different client CAs: ${fault}.`,
    severity: isOutage ? 'critical' : undefined,
    remedy: bundle ? bundleRemedy(bundle, copiesBehind, signing) : replicaRemedy(facts, group, behind),
    evidence: [
      ...(isOutage
        ? [
            `${signing.name} is of a root that is missing in ${someOf(signing.by, MOST_NAMED)}, so its leaves are refused there.`,
          ]
        : []),
      ...behind.slice(0, MOST_EVIDENCE).map((location) => `${location.name} ${difference([location], false)}.`),
      ...(unlisted > 0 ? [`So it is with ${counted(unlisted, 'other')}.`] : []),
      ...(source || bundle?.role === 'published-by-apiservers' ? [] : [inferred]),
    ],
    since,
    fires: { at: Math.min(...deadlines) },
    remembered: seen.length === 0,
    symptomOf: bundle ? refusalsBy(facts, bundle, names) : [],
    dependsOn: distinct([
      ...behind.map(({ probe }) => probe),
      ...copiesBehind.flatMap(({ optOutProbe }) => optOutProbe ?? []),
      ...group.dependsOn,
      ...(group.source ? [group.source.certificates.probe] : []),
    ]),
  };
}
