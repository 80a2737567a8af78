import { AREAS, type Area, isOptional, OPTIONAL_AREAS, type Ownership } from '../../model/area.ts';
import { listed } from '../../model/text.ts';
import { type Instant, MINUTE } from '../../model/time.ts';
import { areaOf } from '../areas.ts';
import { countCoverage, notServedText } from '../coverage.ts';
import { type CurrentStatus, findingsToShow } from '../current-status.ts';
import { countGaps, gapCountTexts, isNeverSeen } from '../gap-causes.ts';
import { expiry } from './certificates.ts';
import { type Cell, grid, headings, type Screen } from './screen.ts';

function areaRow(area: Area, cluster: CurrentStatus, now: Instant): Cell[] {
  const own = <T extends Partial<Ownership>>(items: T[]): T[] => items.filter((item) => areaOf(item) === area);
  // A certificate counts in each area whose replicas serve it.
  const certificates = cluster.certificates.flatMap((each) => {
    const served = each.served.filter(({ foundIn }) => (foundIn ?? each).area === area);
    return each.area === area || served.length > 0 ? { ...each, served } : [];
  });
  const findings = own(findingsToShow(cluster));
  const firing = findings.filter(({ state }) => state === 'firing').length;
  const unknown = own(cluster.unknown);
  const isWhollyUnseen = unknown.some((item) => isNeverSeen(item) && item.component === undefined);
  const coverage = countCoverage({ certificates, notCovered: [] });
  const { pods, replicas } = countGaps(own(cluster.notCovered));
  // A mesh stops when a CA ends that no socket serves.
  const inUse = certificates.flatMap(({ served, usage, expected }) => [
    ...served,
    ...(usage === 'ca' && expected ? [expected] : []),
  ]);
  const [notAfter] = inUse.map((one) => one.notAfter).sort();
  const notes = [
    firing && `${firing} firing`,
    findings.length > firing && `${findings.length - firing} pending`,
    isWhollyUnseen ? 'never seen' : unknown.length && `${unknown.length} unknown`,
    notServedText(coverage.proofs),
    (pods || replicas) && `${listed(gapCountTexts({ pods, replicas }))} not covered`,
  ].filter(Boolean);
  const [seenAt] = certificates.flatMap(({ served }) => served.flatMap(({ lastSeenAt }) => lastSeenAt ?? [])).sort();
  const minutes = seenAt ? Math.ceil((Date.parse(cluster.checkedAt) - Date.parse(seenAt)) / MINUTE) : 0;
  const freshness = minutes > 0 ? `; seen within ${minutes}m` : '';
  const tone = firing ? 'bad' : unknown.length ? 'unsure' : findings.length ? 'wait' : undefined;
  return [
    area,
    String(coverage.certificates),
    String(coverage.replicas),
    notAfter ? expiry({ notAfter }, now) : '-',
    { text: (notes.join(', ') || (coverage.certificates ? 'no finding' : 'no certificate found')) + freshness, tone },
  ];
}

/** A line for each area that is on, if any is on besides the control plane and the endpoints. */
export function areaLines(cluster: CurrentStatus, now: Instant, screen: Screen): string[] {
  const { certificates, findings, unknown, notCovered, areasOff = OPTIONAL_AREAS } = cluster;
  const present = new Set([...certificates, ...findings, ...unknown, ...notCovered].map(areaOf));
  const areas = AREAS.filter((area) => present.has(area) || (isOptional(area) && !areasOff.includes(area)));
  if (!areas.some(isOptional)) return [];
  const rows = areas.map((area) => areaRow(area, cluster, now));
  return grid([headings('AREA', 'COVERED', 'REPLICAS', 'FIRST EXPIRY', 'NOTES'), ...rows], screen, '  ');
}
