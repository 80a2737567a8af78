import { SCHEMA_VERSION } from '../../model/result.ts';

/** JSON leaves these as they are, and a terminal would obey them. */
const RAW_CONTROLS = /[\u007f-\u009f\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

export function safeJson(value: object): string {
  const escaped = (raw: string): string => `\\u${raw.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, null, 2).replace(RAW_CONTROLS, escaped);
}

export function renderJson(document: object): string {
  return `${safeJson({ schemaVersion: SCHEMA_VERSION, ...document })}\n`;
}

/** The text of `renderJson({ clusters })`, a cluster at a time. Whole, a large fleet's takes a hundred megabytes to write. */
export function* clustersAsJson(clusters: readonly object[]): Generator<string> {
  const empty = renderJson({ clusters: [] });
  const [before = '', after = ''] = empty.split('[]');
  for (const [index, cluster] of clusters.entries()) {
    yield `${index === 0 ? `${before}[` : ','}${`\n${safeJson(cluster)}`.replaceAll('\n', '\n    ')}`;
  }
  yield clusters.length === 0 ? empty : `\n  ]${after}`;
}
