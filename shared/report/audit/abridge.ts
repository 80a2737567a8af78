import { sum } from 'es-toolkit/math/sum';
import { shortInventoryOf } from '../inventory.ts';
import type { ClusterAudit, Rotation } from './audit.ts';

/** Of each list, an abridged report keeps this many items while it reads a cluster. */
export const MOST_WHILE_READING = 1000;
/** In the units of `sizeOf`, which take some 200 bytes each. */
const MOST_DETAIL = 150_000;
const MOST_WHEN_BRIEF = 5;

export const isRoutine = ({ verdict }: Pick<Rotation, 'verdict'>): boolean =>
  verdict === 'in-time' || verdict === 'overtaken';

/** At most `most` items in their order: the latest, and routine ones only if there is room. */
export function latest<T>(items: readonly T[], most: number, routine: (item: T) => boolean = () => false): T[] {
  if (items.length <= most) return [...items];
  const kept = new Set([...items.filter(routine), ...items.filter((item) => !routine(item))].slice(-most));
  return items.filter((item) => kept.has(item));
}

/** A list that never holds more than twice `most`. */
export function boundedList<T>(most: number, routine?: (item: T) => boolean) {
  let items: T[] = [];
  return {
    add(item: T): void {
      if (items.push(item) >= 2 * most) items = latest(items, most, routine);
    },
    all: (): T[] => latest(items, most, routine),
  };
}

function sizeOf({
  currentStatus,
  rotations,
  violations,
  restarts,
  gaps,
  timelines,
  trust = [],
  forecast,
}: ClusterAudit): number {
  const spans = timelines.flatMap(({ current, lanes }) => [
    current.length,
    ...lanes.map(({ spans }) => spans.length + 1),
  ]);
  const held = currentStatus.certificates.map(
    ({ copies, served, leaves }) => 3 + 2 * (copies.length + served.length + leaves.length),
  );
  const records =
    rotations.length +
    violations.length +
    currentStatus.findings.length +
    currentStatus.notCovered.length +
    (forecast?.risks.length ?? 0);
  const trusted = trust.flatMap(({ lanes }) => lanes.map(({ spans }) => 2 * spans.length));
  return (
    sum(spans) + sum(trusted) + sum(held) + 3 * records + restarts.length + gaps.length + currentStatus.replicas.length
  );
}

/** All that the report's table shows. The certificates are most of an audit's size. */
export function withShortInventory(audit: ClusterAudit): ClusterAudit {
  const currentStatus = { ...audit.currentStatus, certificates: [], internalCertificates: undefined, replicas: [] };
  return { ...audit, currentStatus, shortInventory: shortInventoryOf(audit.currentStatus) };
}

/** Its verdict, totals and open findings, and the last few items of each list. */
function brief(audit: ClusterAudit): ClusterAudit {
  const { forecast } = audit;
  const findings = audit.currentStatus.findings.map(({ seen: _seen, ...one }) => ({
    ...one,
    replicas: [],
    evidence: [],
    remedy: [],
  }));
  return {
    ...audit,
    brief: true,
    currentStatus: {
      ...audit.currentStatus,
      certificates: [],
      internalCertificates: undefined,
      replicas: [],
      notCovered: [],
      findings,
    },
    rotations: latest(audit.rotations, MOST_WHEN_BRIEF, isRoutine),
    violations: latest(audit.violations, MOST_WHEN_BRIEF),
    gaps: latest(audit.gaps, MOST_WHEN_BRIEF),
    restarts: [],
    timelines: [],
    trust: undefined,
    forecast: forecast && {
      ...forecast,
      risks: forecast.risks.slice(0, MOST_WHEN_BRIEF),
      expiries: forecast.expiries.map((each) => ({ ...each, names: [] })),
    },
  };
}

/** Collects audits, and keeps the detail of only as many of the worst as a fixed amount of memory holds. */
export function abridgedList(worstFirst: (a: ClusterAudit, b: ClusterAudit) => number) {
  const detailed: { audit: ClusterAudit; size: number }[] = [];
  const briefs: ClusterAudit[] = [];
  let total = 0;
  return {
    add(audit: ClusterAudit): void {
      const size = sizeOf(audit);
      detailed.splice(detailed.findLastIndex((one) => worstFirst(one.audit, audit) <= 0) + 1, 0, { audit, size });
      total += size;
      while (total > MOST_DETAIL && detailed.length > 1) {
        for (const best of detailed.splice(-1)) {
          total -= best.size;
          briefs.push(brief(best.audit));
        }
      }
    },
    all: (): ClusterAudit[] => [...detailed.map(({ audit }) => audit), ...briefs],
  };
}
