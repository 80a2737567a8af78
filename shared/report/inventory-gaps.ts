import type { CertificateResult } from '../model/result.ts';
import type { RuleId } from '../model/rules.ts';
import { counted, distinct, listed, someOf } from '../model/text.ts';
import type { CurrentStatus } from './current-status.ts';
import { causeWords, countGaps, gapCountTexts, groupByCause, unitOf } from './gap-causes.ts';
import { NARROWING_WORDS, type NarrowingItem, narrowingOf } from './narrowing.ts';

/** A rule that is off hides no certificate, and an accepted gap is among those that are not covered. */
const HIDES_CERTIFICATES: readonly NarrowingItem['by'][] = ['namespaces', 'annotation', 'area-off', 'area-denied'];

const STALE_RULES: readonly RuleId[] = ['rotation-not-reflected', 'replicas-disagree'];

export const hasNoLeaf = ({ expected, copies, served }: CertificateResult): boolean =>
  !expected && copies.length + served.length === 0;

/** A sentence for each reason that a cluster may have certificates, or replicas, which its inventory lacks. */
export function inventoryGapsOf(cluster: CurrentStatus): string[] {
  const { old, asleep, checkedAt, unknown, notCovered, certificates } = cluster;
  const narrowing = narrowingOf(cluster);
  const named = (some: readonly { name: string }[]): string =>
    someOf(
      some.map(({ name }) => name),
      3,
    );
  const about = (some: readonly CertificateResult[], text: string): string[] =>
    some.length > 0 ? [`${counted(some.length, 'certificate')} (${named(some)}): ${text}.`] : [];
  return [
    ...(old ? [`The last check was at ${checkedAt}, and much can have changed since.`] : []),
    ...(asleep ? ['The cluster is asleep.'] : []),
    ...groupByCause(unknown).map(
      (group) =>
        `Unknown: ${someOf(
          group.map(({ subject }) => subject),
          3,
        )}: ${group[0].cause}`,
    ),
    ...groupByCause(notCovered.filter((gap) => unitOf(gap) !== 'metrics')).map((group) => {
      const why = causeWords(group[0]) ?? someOf(distinct(group.map(({ cause }) => cause)), 2);
      return `${listed(gapCountTexts(countGaps(group)))}: ${why}.`;
    }),
    ...about(
      certificates.filter(({ proof }) => proof === 'unseen'),
      'no replica was seen',
    ),
    ...about(
      certificates.filter(({ proof }) => proof === 'sampled'),
      'only a balancer or some replicas answered',
    ),
    ...about(
      certificates.filter((each) => each.proof !== 'unseen' && hasNoLeaf(each)),
      'nothing could be read',
    ),
    ...about(mayHideStale(cluster), 'a finding is open about an older certificate that the last check was not shown'),
    ...about(certificates.filter(lacksDescription), 'the issuer, names or key of a leaf are not in the stored result'),
    ...HIDES_CERTIFICATES.flatMap((kind) => {
      const subjects = narrowing.flatMap(({ by, subject }) => (by === kind ? subject : []));
      return subjects.length > 0 ? `${NARROWING_WORDS[kind]}: ${someOf(subjects, 8)}.` : [];
    }),
  ];
}

/** An address with several servers can show only the new certificate to one check, while one server still has the old. */
function mayHideStale({ certificates, findings }: CurrentStatus): CertificateResult[] {
  const open = findings.filter(({ rule, repairedAt }) => STALE_RULES.includes(rule) && !repairedAt);
  const names = new Set(open.map(({ certificate }) => certificate));
  return certificates.filter(
    ({ name, copies, served }) => names.has(name) && ![...copies, ...served].some(({ stale }) => stale),
  );
}

/** As in a result of an earlier release, or where a Secret could not be read this time. */
function lacksDescription({ expected, copies, served, leaves }: CertificateResult): boolean {
  const described = new Set(leaves.flatMap(({ sha256, keySha256 }) => (keySha256 ? sha256 : [])));
  return [...(expected ? [expected] : []), ...copies, ...served].some(({ sha256 }) => !described.has(sha256));
}
