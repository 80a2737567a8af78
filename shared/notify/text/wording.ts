import { createHash } from 'node:crypto';
import { uniq } from 'es-toolkit/array/uniq';
import type { Labels } from '../../model/cluster.ts';
import { byText, printable } from '../../model/text.ts';
import type { FilterValues, FindingScope } from '../../store/receiver-log.ts';
import type { Entry, Message } from '../channel.ts';

/** One line that every channel takes. SQS, behind a topic, also refuses these two non-characters. */
export function plain(text: string): string {
  return printable(text).replace(/[\ufffe\uffff]/g, '\ufffd');
}

/** At most `bytes` of UTF-8, with `mark` at the end if it was cut. */
export function clipBytes(text: string, bytes: number, mark = '...'): string {
  if (Buffer.byteLength(text) <= bytes) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, bytes - Buffer.byteLength(mark))));
  return text.slice(0, read) + mark;
}

/** The same, but a line is kept whole or left out. Half a command would still run, and could do something else. */
export function clipLines(text: string, bytes: number, mark: string): string {
  if (Buffer.byteLength(text) <= bytes) return text;
  const start = clipBytes(text, bytes - Buffer.byteLength(mark), '');
  return start.slice(0, start.lastIndexOf('\n') + 1).trimEnd() + mark;
}

export function labelPairs(labels: Labels = {}): string[] {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort(byText);
}

export function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 24);
}

/** The same for the same notices. A message of one notice has that notice's id. */
export function messageId(message: Message): string {
  return message.length === 1 ? message[0].notice.id : digestOf(message.map(({ notice }) => notice.id).sort(byText));
}

export function clusterKeysOf(entries: Entry[]): string[] {
  return uniq(entries.map(({ cluster }) => cluster.key));
}

/** The labels that all of the clusters have. */
export function commonLabelPairs(message: Message): string[] {
  const pairs = Object.entries(message[0].cluster.labels);
  const common = pairs.filter(([key, value]) => message.every(({ cluster }) => cluster.labels[key] === value));
  return labelPairs(Object.fromEntries(common));
}

export function filterValuesOf({ cluster, notice }: Entry): FilterValues {
  return notice.publishedAs ?? { labels: labelPairs(cluster.labels), severities: [notice.finding.severity] };
}

/** The finding's own, and those of the findings that it replaced. */
export function scopesOf({ notice }: Entry): FindingScope[] {
  return [notice.finding, ...(notice.publishedAs?.scopes ?? [])];
}

export function groupKeyOf({ cluster, notice }: Entry): string {
  return `${notice.finding.group} ${cluster.key}`;
}

export function isOneGroup(message: Message): boolean {
  return message.every((entry) => groupKeyOf(entry) === groupKeyOf(message[0]));
}

/** Of one rule, kind and severity. */
export function isUniform(message: Message): boolean {
  const events = message.map(
    ({ notice: { kind, finding, unrepaired = false } }) => `${finding.rule} ${kind} ${finding.severity} ${unrepaired}`,
  );
  return uniq(events).length === 1;
}

export function isStorm(message: Message): boolean {
  return message.some(({ cluster }) => cluster.key !== message[0].cluster.key);
}
