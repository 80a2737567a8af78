import { type Condition, cause, type Facts, findingKey, keptOpen } from '../../../judge/condition.ts';
import { clusterNow, toLocalTime } from '../../../judge/context.ts';
import { policyFor } from '../../../judge/overrides.ts';
import { bestPath } from '../../../judge/paths.ts';
import type { TrackedCertificate } from '../../../judge/track/certificates.ts';
import { windowOf } from '../../../judge/track/grace.ts';
import type { Chain } from '../../../model/certificate.ts';
import { groupBy } from '../../../model/group.ts';
import type { IssuedLeaves, LeafHolder } from '../../../model/issued-leaves.ts';
import { trustedCas } from '../../../model/issuer-bundle.ts';
import type { RuleId } from '../../../model/rules.ts';
import { distinct, someOf } from '../../../model/text.ts';
import { formatInstant, type Instant, MINUTE } from '../../../model/time.ts';

/** Linkerd renews a leaf at 70% of its life, and Istio at half. */
const OVERDUE_AT = 0.9;
/** Each pod that a finding names is asked in every check. So many show a namespace's fault well enough. */
const MOST_AT_FAULT = 6;

const SAYS = {
  'certificate-expired': 'has expired',
  'certificate-untrusted': 'is of a root that the mesh no longer trusts',
  'renewal-overdue': 'has not been renewed in time',
} satisfies Partial<Record<RuleId, string>>;
type LeafRule = keyof typeof SAYS;

interface Fault {
  rule: LeafRule;
  holder: LeafHolder;
  chain: Chain;
  /** By the cluster's clock, where the leaf tells. */
  since?: Instant;
}

/** Judges the sampled leaves of each mesh by their dates and their issuer. One finding for each rule and namespace. */
export function faultyLeaves(facts: Facts): Condition[] {
  return facts.certificates.flatMap((tracked) => {
    const { issued } = tracked.observation;
    if (!issued) return [];
    const open = Object.entries(facts.earlier.findings).filter(([key, { finding }]) =>
      key.startsWith(findingKey(finding.rule, aboutOf(tracked, ''))),
    );
    const blamed = new Set(open.flatMap(([, { dependsOn }]) => dependsOn));
    const faults = issued.holders.flatMap((holder) => faultOf(facts, tracked, issued, holder) ?? []);
    const blamedFirst = faults.sort((a, b) => Number(blamed.has(b.holder.probe)) - Number(blamed.has(a.holder.probe)));
    // A pod that had a fault, and did not answer now, has not been seen to be repaired.
    const unanswered = issued.holders.filter(({ probe }) => blamed.has(probe) && !issued.chains.has(probe));
    const stillBlamed = (key: string): LeafHolder[] =>
      unanswered.filter(({ probe }) => facts.earlier.findings[key]?.dependsOn.includes(probe));

    const byKey = groupBy(blamedFirst, ({ rule, holder }) => findingKey(rule, aboutOf(tracked, holder.namespace)));
    const found = [...byKey].map(([key, [first, ...others]]) =>
      conditionOf(facts, tracked, [first, ...others.slice(0, MOST_AT_FAULT - 1)], stillBlamed(key)),
    );
    const kept = open.flatMap(([key, each]): Condition[] => {
      if (byKey.has(key) || stillBlamed(key).length === 0) return [];
      return [keptOpen(each, aboutOf(tracked, each.finding.namespace ?? ''))];
    });
    return [...found, ...kept];
  });
}

const aboutOf = ({ observation }: TrackedCertificate, namespace: string): string =>
  `leaves|${observation.id}|${namespace}`;

function faultOf(
  facts: Facts,
  tracked: TrackedCertificate,
  { chains }: IssuedLeaves,
  holder: LeafHolder,
): Fault | undefined {
  const chain = chains.get(holder.probe);
  if (!chain) return undefined;
  const [{ notBefore, notAfter }] = chain;
  const now = clusterNow(facts);
  const { trust } = tracked.observation;
  const roots = trustedCas(trust);
  const { issuers, anchored } = bestPath(facts.observation.signers, chain, roots ?? [], now);
  // A leaf ends with its CA at the latest. The finding about that CA says all.
  const followed = [tracked.current, ...tracked.locations.flatMap(({ held }) => held), ...(roots ?? [])];
  const isCutShort = issuers.some(
    (ca) => ca.notAfter <= notAfter + MINUTE && followed.some((each) => each?.sha256 === ca.sha256),
  );
  const fault = { holder, chain };
  if (now > notAfter) return isCutShort ? undefined : { ...fault, rule: 'certificate-expired', since: notAfter };
  // A CA that was never this mesh's may be one that its proxies are told of in another way.
  const isOfFormerCa = issuers.some(({ sha256 }) => sha256 in tracked.memory.clocks);
  if (roots && !anchored && isOfFormerCa) return { ...fault, rule: 'certificate-untrusted' };
  const dueAt = Math.round(notBefore + OVERDUE_AT * (notAfter - notBefore));
  return now > dueAt && !isCutShort ? { ...fault, rule: 'renewal-overdue', since: dueAt } : undefined;
}

function conditionOf(
  facts: Facts,
  tracked: TrackedCertificate,
  faults: readonly [Fault, ...Fault[]],
  unanswered: readonly LeafHolder[],
): Condition {
  const [{ rule, holder }] = faults;
  const { namespace, keeper } = holder;
  const { id, area, name, dependsOn } = tracked.observation;
  const about = aboutOf(tracked, namespace);
  const holders = [...faults.map((fault) => fault.holder), ...unanswered];
  const replicas = distinct(holders.map((each) => each.name));
  const began = Math.min(...faults.map(({ since }) => (since === undefined ? facts.now : toLocalTime(facts, since))));
  const since = facts.earlier.findings[findingKey(rule, about)]?.finding.since ?? began;
  const grace = rule === 'certificate-untrusted' ? windowOf(policyFor(facts.policy, { area, namespace }), 'reload') : 0;
  const leaves = faults.map(({ chain: [leaf] }) => leaf);
  return {
    rule,
    about,
    subject: `mesh leaves in ${namespace}`,
    area,
    namespace,
    component: `${namespace}/mesh-proxies`,
    replicas,
    // Less than a tenth of a day is left, and then the pod is cut off.
    severity: 'critical',
    summary: `The mesh leaf of ${someOf(replicas, 3)} in ${namespace} ${SAYS[rule]}.`,
    remedy: [
      `A proxy gets its leaf from ${name}, and renews it by itself. Its log says what keeps it from that:`,
      ...keeper.readLog(),
      'If new pods of the mesh become ready, a restart gives it a new leaf. If they do not, repair the CA first.',
      ...keeper.restart(),
    ],
    evidence: [
      ...faults.map(({ holder: { name: pod }, chain: [leaf] }) => {
        return `${pod} has serial ${leaf.serial}, valid from ${formatInstant(leaf.notBefore)} to ${formatInstant(leaf.notAfter)}.`;
      }),
      'Only a sample of the proxies is asked, so others may have the same fault.',
    ],
    since,
    fires: { at: since + grace },
    groupBy: [id],
    dependsOn: distinct([...dependsOn, ...holders.flatMap((each) => [each.probe, ...each.dependsOn])]),
    explains: rule === 'certificate-expired' ? leaves.map(cause.outdated) : [],
    symptomOf: rule === 'renewal-overdue' ? leaves.map(cause.outdated) : [],
  };
}
