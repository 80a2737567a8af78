import { type ClusterView, SCHEMA_VERSION } from '../../model/result.ts';
import { countCoverage, totalCoverage } from '../coverage.ts';

/** JSON leaves these as they are, and a terminal would obey them. */
const RAW_CONTROLS = /[\u007f-\u009f\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

export function safeJson(value: object): string {
  const escaped = (raw: string): string => `\\u${raw.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, null, 2).replace(RAW_CONTROLS, escaped);
}

export function renderJson(document: object): string {
  return `${safeJson({ schemaVersion: SCHEMA_VERSION, ...document })}\n`;
}

/** Results with the coverage of each and of all, a cluster at a time. Whole, a large fleet's takes a hundred megabytes to write. */
export function* clustersAsJson(clusters: readonly Omit<ClusterView, 'findings'>[]): Generator<string> {
  const coverages = clusters.map(countCoverage);
  const empty = renderJson({ clusters: [], coverage: totalCoverage(coverages) });
  const list = empty.indexOf('[]');
  const [before, after] = [empty.slice(0, list), empty.slice(list + 2)];
  for (const [index, cluster] of clusters.entries()) {
    const text = safeJson({ ...cluster, coverage: coverages[index] });
    yield `${index === 0 ? `${before}[` : ','}${`\n${text}`.replaceAll('\n', '\n    ')}`;
  }
  yield clusters.length === 0 ? empty : `\n  ]${after}`;
}
