import type { WaitingRow } from '../store/delivery.ts';
import type { Entry } from './channel.ts';
import { keyOfEntry, type OpenFindings, openFindingOf, reachesNewAudience, toldOf } from './open-findings.ts';
import type { Receivers } from './receivers.ts';
import { decodeProgress, progressFor, type RowProgress } from './row-progress.ts';

export interface AddressContext {
  receivers: Receivers;
  open: OpenFindings;
  /** The keys of the findings whose resolved notice is in the outbox. */
  ending: ReadonlySet<string>;
  /** No drain of this store has had a channel. */
  predatesChannels: boolean;
}

export function entriesOf({ cluster, notices }: WaitingRow): Entry[] {
  return notices.map((notice) => ({ cluster, notice }));
}

/**
 * Decides which channels get each notice of a row, and notes that in `open`. Call it on a cluster's rows in order.
 * It only ever adds, so a drain can repeat it after a crash, or with an edited configuration.
 */
export function addressRow(row: WaitingRow, context: AddressContext): RowProgress {
  const progress = decodeProgress(row, context.receivers);
  for (const [position, entry] of entriesOf(row).entries()) {
    const address = entry.notice.kind === 'resolved' ? addressEnding : addressFiring;
    address({ row, progress, position, entry }, context);
  }
  return progress;
}

interface NoticeInRow {
  row: WaitingRow;
  progress: RowProgress;
  position: number;
  entry: Entry;
}

/** To whoever was told of the finding, whatever the filters say now. */
function addressEnding({ row, progress, position, entry }: NoticeInRow, { receivers, open }: AddressContext): void {
  const known = open.get(keyOfEntry(entry));
  if (known && row.version >= known.version)
    open.set(keyOfEntry(entry), { ...known, version: row.version, ended: true });
  if (row.addition) return;
  const wanting = [...receivers.values()].filter((receiver) => receiver.wants(entry)).map(({ id }) => id);
  for (const id of known ? Object.keys(known.told) : wanting) progressFor(progress, id).to.add(position);
}

function addressFiring({ row, progress, position, entry }: NoticeInRow, context: AddressContext): void {
  const { receivers, open, ending, predatesChannels } = context;
  const key = keyOfEntry(entry);
  const known = open.get(key);
  const isLatest = !known || row.version > known.version;
  // A channel that was added to a finding with no resolved notice left would never hear of its end.
  const isOver = !isLatest && known.ended && !ending.has(key);

  for (const receiver of row.addition || isOver ? [] : receivers.values()) {
    if (!receiver.wants(entry)) continue;
    const { to, first } = progressFor(progress, receiver.id);
    if (to.has(position)) continue;
    to.add(position);
    if (entry.notice.kind === 'reminder' && known && reachesNewAudience(known, receiver, entry)) first.add(position);
  }

  const told = { ...known?.told };
  for (const [id, { to, format1 }] of progress) {
    if (format1 || !to.has(position)) continue;
    const receiver = receivers.get(id);
    told[id] = receiver ? toldOf(receiver, entry, told[id]) : (told[id] ?? {});
  }
  const latest = isLatest ? openFindingOf(entry, row.version, told) : known;
  open.set(key, { ...latest, told, predatesChannels: predatesChannels || undefined });
}
