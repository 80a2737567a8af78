import { shortFingerprint } from '../../model/certificate.ts';
import { StoreError } from '../../model/errors.ts';
import { HISTORY_LIFE, type HistoryEvent, type HistoryRow } from '../../model/history.ts';
import type { Memory } from '../../model/memory.ts';
import { type EntryOutlook, type LeafMemory, type Outlook, seenRenewal, type Uptake } from '../../model/outlook.ts';
import { DAY, type Instant, SECOND } from '../../model/time.ts';
import type { Store } from '../store.ts';

const WINDOW = 20 * DAY;
const MOST_TIME = 2 * SECOND;
const MOST_EVENTS = 50_000;

/**
 * For a state that was stored with no outlook: what its history says of each certificate's last renewal, and of how that
 * was taken up. History has no names or usages, and no hazard is made here.
 */
export async function outlookFromHistory(
  store: Pick<Store, 'history'>,
  key: string,
  memory: Memory,
  until: Instant,
): Promise<Outlook> {
  const rotations = new Map<string, Rotation>();
  const leaves = new Map<string, Record<string, LeafMemory>>();
  for (const { events } of await latestRows(store, key, until)) {
    for (const event of events) {
      if ((event.type !== 'rotation' && event.type !== 'renewal') || !event.from) continue;
      const { certificate, from, to, when } = event;
      if (from.sha256 === to.sha256) continue;
      const renewed = { [shortFingerprint(to)]: { renewal: seenRenewal(from, to, when) } };
      leaves.set(certificate, Object.assign(leaves.get(certificate) ?? {}, renewed));
      if (event.type === 'rotation')
        rotations.set(certificate, { to: to.sha256, since: when.latest, uptake: { awaited: {} } });
    }
    for (const event of events) advance(rotations, event);
  }
  const entries = Object.values(memory.certificates).map(({ name, current, servers }): EntryOutlook => {
    const { to, uptake } = rotations.get(name) ?? {};
    const ofGroups = uptake && to === current?.sha256 ? Object.keys(servers).map((id) => [id, uptake]) : [];
    return { certificate: name, leaves: leaves.get(name), uptake: Object.fromEntries(ofGroups) };
  });
  return { entries, hazards: [] };
}

interface Rotation {
  to: string;
  since: Instant;
  uptake: Uptake | undefined;
}

/** History knows a replica only by its name, so one that changed its certificate under that name counts as having reloaded. */
function advance(rotations: ReadonlyMap<string, Rotation>, event: HistoryEvent): void {
  if (event.type !== 'held' && event.type !== 'reflected') return;
  const rotation = rotations.get(event.certificate);
  if (!rotation?.uptake?.awaited) return;
  if (event.type === 'reflected') {
    const { when, deadline } = event;
    const late = { since: rotation.since, deadline, replacedAt: when.latest };
    rotation.uptake = when.earliest >= deadline ? { late } : undefined;
  } else if (
    event.stage === 'replica' &&
    event.from.length > 0 &&
    event.to.some(({ sha256 }) => sha256 === rotation.to)
  )
    rotation.uptake = undefined;
}

/** As much of the end of the history as a check has time for, oldest first. */
async function latestRows(store: Pick<Store, 'history'>, key: string, until: Instant): Promise<HistoryRow[]> {
  const stopAt = performance.now() + MOST_TIME;
  let [rows, events]: [HistoryRow[], number] = [[], 0];
  try {
    for (let to = until; to > until - HISTORY_LIFE; to -= WINDOW) {
      const window: HistoryRow[] = [];
      for await (const row of store.history(key, to - WINDOW + 1, to)) {
        events += row.events.length;
        if (events > MOST_EVENTS || performance.now() > stopAt) return rows;
        window.push(row);
      }
      rows = [...window, ...rows];
      if (performance.now() > stopAt) break;
    }
  } catch (error) {
    // A damaged row must not stop the check. `history` and `report` name it.
    if (!(error instanceof StoreError)) throw error;
  }
  return rows;
}
