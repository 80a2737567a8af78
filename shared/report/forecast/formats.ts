import type { ClusterForecast, Risk } from '../../model/forecast.ts';
import { remedyLines, remedyText } from '../../model/remedy-text.ts';
import { counted } from '../../model/text.ts';
import { formatDay, formatInstant, SECOND } from '../../model/time.ts';
import { groupName, ownerName } from '../areas.ts';
import { isViolation } from '../audit/audit.ts';
import { countCoverage, coverageText, totalCoverage } from '../coverage.ts';
import { type CurrentStatus, NO_RESULT_YET } from '../current-status.ts';
import { renderCsv } from '../formats/csv.ts';
import { renderJson } from '../formats/json.ts';
import { narrowingLines } from '../terminal/coverage.ts';
import { page, painted, type Screen } from '../terminal/screen.ts';
import { instructions, paragraph } from '../terminal/width.ts';
import { fleetRisks, isInPeriod, type ShownRisk, soonestFirst } from './forecast.ts';
import type { Question } from './risks.ts';
import { daysAway, headline, limitTexts, othersText } from './words.ts';

export interface FleetForecast {
  question: Question;
  clusters: { status: CurrentStatus; forecast: ClusterForecast }[];
}

function riskLines(shown: ShownRisk, { question, clusters }: FleetForecast, screen: Screen): string[] {
  const { at, risk, cluster, summary, evidence, cure } = shown;
  const owner = clusters.length > 1 ? `${cluster}: ${groupName(shown)}` : groupName(shown);
  return [
    ...painted(screen, 'strong', '', `${formatDay(at)} (${daysAway(at, question.now)}) ${risk}, ${owner}`),
    ...paragraph('  ', summary, screen.width),
    ...[...evidence, ...othersText(shown)].flatMap((fact) => paragraph('  - ', fact, screen.width)),
    ...instructions('  Fix: ', cure, screen.width),
  ];
}

const MOST_LIMITS = 10;

function table(fleet: FleetForecast, screen: Screen): string {
  const { question, clusters } = fleet;
  if (clusters.length === 0) return NO_RESULT_YET;
  const forecasts = clusters.map(({ forecast }) => forecast);
  const statuses = clusters.map(({ status }) => status);
  const risks = fleetRisks(forecasts);
  const later = risks.filter((risk) => !isInPeriod(risk, question));
  const firing = statuses.flatMap(({ findings }) =>
    findings.filter((one) => one.state === 'firing' && isViolation(one)),
  );
  const broken = `${counted(firing.length, 'finding')} ${firing.length === 1 ? 'is' : 'are'} firing already: see rotawatch status --verbose.`;
  const limits = limitTexts(forecasts, MOST_LIMITS);
  return page(
    [
      ...painted(screen, 'strong', '', `${headline(forecasts, question)}.`),
      ...(firing.length > 0 ? painted(screen, 'bad', '', broken) : []),
    ],
    ...risks.filter((risk) => isInPeriod(risk, question)).map((risk) => riskLines(risk, fleet, screen)),
    later.length > 0 ? painted(screen, 'strong', '', 'After the period, these end early with their CAs:') : [],
    ...later.map((risk) => riskLines(risk, fleet, screen)),
    limits.length > 0
      ? [
          ...painted(screen, 'unsure', '', 'There may be more:'),
          ...limits.flatMap((limit) => paragraph('  - ', limit, screen.width)),
        ]
      : [],
    [
      ...paragraph('Covered: ', coverageText(totalCoverage(statuses.map(countCoverage))), screen.width),
      ...narrowingLines(statuses, screen),
    ],
  );
}

function riskRecord(each: Risk) {
  const { risk, certificate, at, summary, area, namespace, component, evidence, cure } = each;
  const owner = ownerName(each);
  return {
    risk,
    certificate,
    at: formatInstant(at),
    summary,
    owner,
    area,
    namespace,
    component,
    evidence,
    cure: remedyText(cure),
  };
}

function json({ question: { now, within, lifetime }, clusters }: FleetForecast): string {
  return renderJson({
    from: formatInstant(now),
    to: formatInstant(now + within),
    lifetimeSeconds: lifetime && lifetime / SECOND,
    clusters: clusters.map(({ status, forecast: { title, risks, limits } }) => {
      const { name, labels, checkedAt, old, scope, areasOff } = status;
      return { name, title, labels, checkedAt, old, scope, areasOff, limits, risks: risks.map(riskRecord) };
    }),
  });
}

function csv({ clusters }: FleetForecast): string {
  const risks = clusters
    .flatMap(({ forecast: { title, risks } }) => risks.map((risk) => ({ ...risk, cluster: title })))
    .sort(soonestFirst);
  const limits = clusters.flatMap(({ forecast: { title, limits } }) =>
    limits.map((summary) => ({ cluster: title, risk: 'not-forecast', summary })),
  );
  return renderCsv(
    ['cluster', 'at', 'risk', 'certificate', 'owner', 'area', 'namespace', 'component', 'summary', 'evidence', 'cure'],
    [
      ...risks.map((risk) => ({
        ...riskRecord(risk),
        cluster: risk.cluster,
        evidence: risk.evidence.join(' '),
        cure: remedyLines(risk.cure).join(' '),
      })),
      ...limits,
    ],
  );
}

export const FORECAST_FORMATS = { table, json, csv } satisfies Record<
  string,
  (fleet: FleetForecast, screen: Screen) => string
>;
