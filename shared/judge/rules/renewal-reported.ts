import { groupBy } from '../../model/group.ts';
import { isOfOtherNamespace } from '../../model/renewer.ts';
import { type Condition, cause, type Facts, findingKey } from '../condition.ts';
import { clusterNow } from '../context.ts';
import type { TrackedEntry } from '../track/certificates.ts';
import {
  endedCause,
  expiredByStatus,
  hasExpired,
  isSecretLost,
  lateOrFailing,
  lostSecret,
  type Renewal,
  whileSecretIsLost,
  whyNotRenewed,
} from './issuance.ts';

/**
 * Joins what cert-manager reports with what other rules have found. Its own schedule and failures take the place of the
 * share of a lifetime.
 */
export function withRenewerReports(facts: Facts, found: readonly Condition[]): Condition[] {
  const bySecret = groupBy(
    facts.entries.flatMap((entry) => renewalOf(entry) ?? []),
    ({ secret }) => secret,
  );
  const renewals = new Map<string | undefined, Renewal>();
  for (const same of bySecret.values()) {
    const renewal = jointRenewal(same);
    for (const { owner } of same) renewals.set(owner.certificate, renewal);
  }
  const expiries = new Set(
    found.filter(({ rule }) => rule === 'certificate-expired').map(({ certificate }) => renewals.get(certificate)),
  );
  // A leaf's copy in another Secret waits for a renewal that is scheduled. If that fails, its owner is told too.
  const scheduled = new Set<string>();
  const reportedFor = new Set<string>();
  const reported = [...new Set(renewals.values())].flatMap((renewal) => {
    const { secret, leaf, dueAt, notAfter } = renewal;
    const late = lateOrFailing(facts, renewal);
    if (leaf && leaf.notAfter === notAfter) {
      if (late.length > 0) reportedFor.add(`${cause.outdated(leaf)}|${secret}`);
      else if (dueAt !== undefined && dueAt > clusterNow(facts)) scheduled.add(cause.outdated(leaf));
    }
    return [...late, ...lostSecret(facts, renewal), ...expiredByStatus(facts, renewal, expiries.has(renewal))];
  });
  const isReplaced = ({ rule, certificate, symptomOf = [] }: Condition): boolean =>
    rule === 'renewal-overdue' &&
    symptomOf.some((leaf) => scheduled.has(leaf) || reportedFor.has(`${leaf}|${renewals.get(certificate)?.secret}`));
  const isLate = new Set(reported.map(({ certificate }) => certificate));
  const kept = found.flatMap((condition) => {
    const renewal = renewals.get(condition.certificate);
    if (isReplaced(condition)) return [];
    if (!renewal) return condition;
    const isExpected = !isLate.has(renewal.owner.certificate) && refusesTemporary(facts, renewal, condition);
    return isExpected ? [] : withReport(facts, renewal, condition);
  });
  return [...kept, ...reported];
}

/** A Secret that several namespaces refer to is an entry of each. Its renewal is told once, to its own namespace. */
function jointRenewal(same: readonly [Renewal, ...Renewal[]]): Renewal {
  const [first] = same;
  const own = same.find((each) => !isOfOtherNamespace(each, each.owner));
  const owner = { ...first.owner, namespace: first.certificate.namespace, certificate: first.secret };
  const leaf = own?.leaf ?? same.find((each) => each.leaf)?.leaf;
  const leavesInUse = same.flatMap((each) => each.leavesInUse);
  return { ...(own ?? { ...first, owner }), leaf, leavesInUse, inUse: same.some(({ inUse }) => inUse) };
}

/** An entry has one renewal. It belongs to the first of the areas that read cert-manager's status. */
function renewalOf({ groups }: TrackedEntry): Renewal | undefined {
  const reporting = groups.flatMap(({ observation }) =>
    observation.renewer.kind === 'cert-manager' ? { ...observation, renewer: observation.renewer } : [],
  );
  if (!reporting[0]) return undefined;
  const { renewer, area, namespace, component, name: certificate } = reporting[0];
  const { basis, current, currentIsSeen } = groups[0];
  const leaf = basis === 'source' || current?.notAfter === renewer.notAfter ? current : undefined;
  const statusIsBehind = leaf && renewer.notAfter !== undefined && leaf.notAfter > renewer.notAfter;
  if (statusIsBehind) return undefined;
  const inUse = reporting.some((each) => each.renewer.inUse) || (leaf !== undefined && currentIsSeen);
  const held = groups.flatMap(({ locations }) => locations.flatMap((location) => location.held));
  const leavesInUse = leaf ? [leaf, ...held] : held;
  return { ...renewer, owner: { area, namespace, component, certificate }, leaf, leavesInUse, inUse };
}

/** Its owner has asked for a temporary certificate, and knows that clients refuse it. It repairs no earlier fault. */
function refusesTemporary({ earlier }: Facts, { state, leaf }: Renewal, condition: Condition): boolean {
  const { rule, about, symptomOfAll = [] } = condition;
  if (rule !== 'certificate-untrusted' || state !== 'temporary' || !leaf) return false;
  const isOnlyTemporary = symptomOfAll.length > 0 && symptomOfAll.every((tag) => tag === cause.outdated(leaf));
  return isOnlyTemporary && earlier.findings[findingKey(rule, about)]?.finding.state !== 'firing';
}

function withReport(facts: Facts, renewal: Renewal, condition: Condition): Condition {
  const { rule, summary, explains = [] } = condition;
  const isLost = isSecretLost(renewal);
  const needsRenewal = rule === 'certificate-expired' && (isLost || hasExpired(facts, renewal));
  const why = needsRenewal && whyNotRenewed(renewal);
  const withReason = why ? { ...condition, summary: `${summary} ${why}` } : condition;
  if (isLost) return { ...withReason, remedy: whileSecretIsLost(renewal) };
  if (!needsRenewal) return condition;
  // No reload helps while the Secret has expired too. An expired CA keeps its own remedy.
  const isOfLeaf = renewal.leavesInUse.some((leaf) => explains.includes(cause.outdated(leaf)));
  const remedy = isOfLeaf ? renewal.remedy : condition.remedy;
  return { ...withReason, remedy, explains: [...explains, endedCause(renewal)] };
}
