import type { ClusterForecast, Expiries, Risk } from '../../model/forecast.ts';
import { groupBy } from '../../model/group.ts';
import type { Outlook } from '../../model/outlook.ts';
import { byText, counted, distinct, someOf } from '../../model/text.ts';
import { formatDay, type Instant } from '../../model/time.ts';
import { ownerName } from '../areas.ts';
import { type CurrentStatus, titleOf } from '../current-status.ts';
import { placedLeavesOf } from '../inventory.ts';
import { hasNoLeaf } from '../inventory-gaps.ts';
import { isInScope } from '../scope/scope.ts';
import { type Question, riskOf } from './risks.ts';

export const soonestFirst = (a: Risk, b: Risk): number =>
  a.at - b.at || byText(a.certificate, b.certificate) || byText(a.risk, b.risk);

export const isInPeriod = ({ at }: Risk, { now, within }: Question): boolean => at <= now + within;

export function forecastOf(status: CurrentStatus, outlook: Outlook | undefined, question: Question): ClusterForecast {
  const { entries = [], hazards = [], server, kubeconfig } = outlook ?? {};
  const asked = { ...question, checkedAt: Date.parse(status.checkedAt) };
  const risks = [...entries.flatMap((entry) => entry.hazards ?? []), ...hazards]
    .filter((hazard) => isInScope(status.scope ?? {}, hazard))
    .flatMap((hazard) => riskOf(hazard, asked) ?? [])
    .sort(soonestFirst);
  const inPeriod = risks.filter((risk) => isInPeriod(risk, question));
  return {
    title: titleOf(status),
    risks,
    riskCount: inPeriod.length,
    riskDays: distinct(inPeriod.map(({ at }) => formatDay(at))),
    limits: limitsOf(status, outlook, asked.checkedAt),
    expiries: expiriesOf(status, question),
    server,
    kubeconfig,
  };
}

function limitsOf(status: CurrentStatus, outlook: Outlook | undefined, checkedAt: Instant): string[] {
  if (!outlook)
    return [checkedAt > 0 ? 'Nothing is forecast until its next check.' : 'Its stored result could not be read.'];
  const { old, unknown, certificates } = status;
  const undated = certificates.filter(hasNoLeaf).map(({ name }) => name);
  const unknownSubjects = distinct(unknown.map(({ subject }) => subject));
  return [
    ...(old ? [`Its last check was at ${status.checkedAt}, and much may have changed since.`] : []),
    ...(unknown.length > 0 ? [`Its last check could not see ${someOf(unknownSubjects, 3)}.`] : []),
    ...(undated.length > 0
      ? [`The dates of ${counted(undated.length, 'certificate')} are not known: ${someOf(undated, 3)}.`]
      : []),
  ];
}

const MOST_NAMES_A_DAY = 3;

function expiriesOf(status: CurrentStatus, { now, within }: Question): Expiries[] {
  const ending = placedLeavesOf(status).filter(({ notAfter }) => {
    const end = Date.parse(notAfter);
    return end >= now && end <= now + within;
  });
  const leaves = new Map(ending.map((each) => [each.facts.sha256, each]));
  return [...groupBy([...leaves.values()], ({ notAfter }) => notAfter.slice(0, 10))].map(([day, items]) => ({
    day,
    count: items.length,
    names: distinct(items.map(({ name }) => name)).slice(0, MOST_NAMES_A_DAY),
  }));
}

/** Adds to each change of a CA the stored kubeconfigs that lack the successor. They can be other records' ways in. */
export function withStoredKubeconfigs<T extends { forecast?: ClusterForecast }>(clusters: readonly T[]): T[] {
  const byServer = groupBy(
    clusters.flatMap(({ forecast }) => (forecast?.kubeconfig ? forecast : [])),
    ({ server }) => server,
  );
  return clusters.map((cluster) => {
    const { forecast } = cluster;
    if (!forecast) return cluster;
    const lacking = (successor: string): string[] =>
      (byServer.get(forecast.server) ?? []).flatMap(({ title, kubeconfig }) =>
        kubeconfig?.cas.includes(successor)
          ? []
          : `The kubeconfig of ${title}, in ${kubeconfig?.storedIn}, lacks the new CA.`,
      );
    const risks = forecast.risks.map((each) =>
      each.risk === 'ca-change' && each.ca ? { ...each, evidence: [...lacking(each.ca), ...each.evidence] } : each,
    );
    return { ...cluster, forecast: { ...forecast, risks } };
  });
}

/** A risk of the fleet, and its owner's other certificates that the same CA puts at risk. */
export interface ShownRisk extends Risk {
  cluster: string;
  others: string[];
}

export function fleetRisks(fleet: readonly ClusterForecast[]): ShownRisk[] {
  return fleet
    .flatMap(({ title: cluster, risks }) =>
      [
        ...groupBy(risks, (each) => (each.risk === 'ca-ends-first' ? `${each.ca} ${ownerName(each)}` : each)).values(),
      ].map(([first, ...others]) => ({ ...first, cluster, others: others.map(({ certificate }) => certificate) })),
    )
    .sort((a, b) => soonestFirst(a, b) || byText(a.cluster, b.cluster));
}
