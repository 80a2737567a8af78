import type { ClusterAudit, Report } from '../audit/audit.ts';
import { statusNow } from '../current-status.ts';
import { type Markup, markup } from '../formats/markup.ts';
import { clusterDetail, clusterSection, type Limits, SIGNS } from './cluster.ts';

const LEAST: Limits = { rows: 10, troubledCharts: 1, otherCharts: 0 };
const OPEN_AT_FIRST = 3;

const bytesOf = ({ source }: Markup): number => Buffer.byteLength(source);

export const tile = ({ verdict, currentStatus }: ClusterAudit, index: number): Markup =>
  markup`<a class="${verdict}" href="#c${index}" tabindex="-1" title="${currentStatus.title}">${SIGNS[verdict]}</a>`;

function limitsFor(clusters: number): Limits {
  const share = (total: number, least: number, most: number): number =>
    Math.min(most, Math.max(least, Math.floor(total / clusters)));
  return { rows: share(5000, LEAST.rows, 1000), troubledCharts: share(400, 4, 40), otherCharts: share(400, 1, 60) };
}

/**
 * A section for as many clusters as fit in half of `bytes` without their detail. What is left goes to detail, worst
 * cluster first.
 */
export function clusterSections(report: Report, bytes: number): { sections: Markup[]; withoutDetail: number } {
  const { clusters } = report;
  function section(audit: ClusterAudit, index: number, detail?: Markup): Markup {
    const troubled =
      audit.verdict !== 'compliant' ||
      (!audit.currentStatus.retiredAt && statusNow(audit.currentStatus) !== 'compliant');
    const open = clusters.length === 1 || (index < OPEN_AT_FIRST && troubled);
    return clusterSection(audit, { id: `c${index}`, open, detail });
  }

  const sections: Markup[] = [];
  let left = bytes;
  for (const [index, audit] of clusters.entries()) {
    const bare = section(audit, index);
    const size = bytesOf(bare) + bytesOf(tile(audit, index));
    if (left - size < bytes / 2) break;
    left -= size;
    sections.push(bare);
  }

  let withoutDetail = sections.length;
  const limits = limitsFor(clusters.length);
  for (const [index, audit] of clusters.slice(0, sections.length).entries()) {
    if (audit.brief) continue;
    let detail = clusterDetail(audit, report, limits);
    if (bytesOf(detail) > left) detail = clusterDetail(audit, report, LEAST);
    if (bytesOf(detail) > left) break;
    left -= bytesOf(detail);
    sections[index] = section(audit, index, detail);
    withoutDetail--;
  }
  return { sections, withoutDetail };
}
