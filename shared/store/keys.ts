import { createHash } from 'node:crypto';
import type { OutboxRow } from '../model/finding.ts';
import { OUTBOX_LEASE, type ParkedRow } from './delivery.ts';
import type { LogHeader } from './receiver-log.ts';

/** Stands for any text in a key: the text itself where it is short and plain, and else its hash. */
export function idOf(text: string): string {
  if (/^[\w.@:/-]{1,200}$/.test(text)) return text;
  // JSON tells lone surrogates apart, which UTF-8 does not.
  return `~${createHash('sha256').update(JSON.stringify(text)).digest('base64url')}`;
}

/** Text that sorts as the number does. What is out of range, such as Infinity, becomes the nearest end. */
export function sortable(number: number): string {
  return String(Math.min(Math.max(Math.floor(number), 0), 10 ** 15 - 1)).padStart(15, '0');
}

export function outboxId({ cluster, version }: OutboxRow): string {
  return `${idOf(cluster.key)}#${sortable(version)}`;
}

export function parkedId(row: ParkedRow): string {
  return `${outboxId(row)}#${idOf(row.channel)}#${idOf(row.notices[0]?.id ?? '')}`;
}

export function logId(key: string, receiver: string): string {
  return `${logPrefix(receiver)}#${idOf(key)}`;
}

/** Followed by `#`, it starts the ids of one receiver's logs, or of all logs. */
export function logPrefix(receiver?: string): string {
  return receiver === undefined ? 'log' : `log#${idOf(receiver)}`;
}

export function headerId({ id, owner }: LogHeader): string {
  return `header#${idOf(id)}${owner === undefined ? '' : `#${idOf(owner)}`}`;
}

export function summaryId(sender: string): string {
  return `summary#${idOf(sender)}`;
}

export function leaseId(name: string): string {
  return name === OUTBOX_LEASE ? 'lease' : `lease#${idOf(name)}`;
}
