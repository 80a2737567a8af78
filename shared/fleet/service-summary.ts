import { randomUUID } from 'node:crypto';
import { latestRun, parseSchedule, type Schedule } from '../config/schedule.ts';
import type { NotifyConfig } from '../model/notify-config.ts';
import { shellWord, someOf } from '../model/text.ts';
import { DAY, type Instant, MINUTE, SECOND } from '../model/time.ts';
import { publishText } from '../notify/announce.ts';
import type { Channel } from '../notify/channels/index.ts';
import type { Text } from '../notify/text/message.ts';
import type { Store, SummaryRecord, SummaryRecords } from '../store/store.ts';
import { type SummaryAudience, summaryAudiences } from './summary-audiences.ts';

const LONGEST_ATTEMPT = 10 * MINUTE;
const LONGEST_SEND = 30 * SECOND;

export interface SummaryJob {
  store: Store;
  records: SummaryRecords;
  stateFile: string;
  /** Processes with one sender send one summary between them. */
  sender: string;
  /** Of the stored clusters that it is about. */
  keys: ReadonlySet<string>;
  notify: NotifyConfig;
  channels: Channel[];
  /** An expression, or `off`. */
  schedule: string;
  /** Since when the service has had this schedule. */
  scheduledSince: Instant;
  /** A summary that some receiver did not take is not tried again before this. */
  retryAt: Instant;
  now: Instant;
  signal: AbortSignal;
  onSent?(event: { channel: string; team: string }): void;
}

/** A first start or a new schedule makes up for no earlier time. Nor does a clock that was far ahead hold any back. */
function recordInForce(
  stored: SummaryRecord | undefined,
  { schedule, scheduledSince, now }: SummaryJob,
): SummaryRecord {
  const isValid = stored?.schedule === schedule && stored.dueAt < now + DAY;
  return isValid ? stored : { schedule, dueAt: scheduledSince };
}

/** The summary that is still to be sent, if there is one. Of several that were missed, only the latest is. */
function unsent(
  record: SummaryRecord,
  schedule: Schedule | undefined,
  { now, retryAt }: SummaryJob,
): SummaryRecord | undefined {
  const dueAt = schedule && latestRun(schedule, now);
  if (dueAt === undefined || dueAt < record.dueAt) return undefined;
  if (dueAt > record.dueAt) return { ...record, dueAt, sentSoFar: [] };
  return record.sentSoFar && now >= retryAt ? record : undefined;
}

/** Sends what is due to each receiver that does not have it yet. Returns what failed, for a later call to try again. */
export async function sendDueSummary(job: SummaryJob): Promise<string[]> {
  const { store, records, sender, now } = job;
  const schedule = job.schedule === 'off' ? undefined : parseSchedule(job.schedule);
  const known = await records.get(sender);
  if (known && recordInForce(known, job) === known && !unsent(known, schedule, job)) return [];

  const [lease, holder] = [`summary/${sender}`, randomUUID()];
  if (!(await store.takeLease(lease, { holder, now, length: LONGEST_ATTEMPT + MINUTE }))) return [];
  try {
    // Another process may have sent it just now.
    const record = recordInForce(await records.get(sender), job);
    const due = unsent(record, schedule, job);
    await records.put(sender, due ?? record);
    return due && schedule ? await send(job, due, schedule) : [];
  } finally {
    await store.releaseLease(lease, holder);
  }
}

async function send(job: SummaryJob, { sentSoFar = [], ...record }: SummaryRecord, { interval }: Schedule) {
  const { store, records, sender, keys, now } = job;
  const signal = AbortSignal.any([job.signal, AbortSignal.timeout(LONGEST_ATTEMPT)]);
  const { buildReport } = await import('../report/build.ts');
  // A late summary starts where a punctual one would have, so that no hour is left out.
  const lateBy = Math.floor((now - record.dueAt) / MINUTE) * MINUTE;
  const report = await buildReport([{ name: job.stateFile, store }], {
    from: now - lateBy - interval,
    to: now,
    now,
    select: ({ key }) => keys.has(key),
    boundedHistory: true,
    abridged: true,
    signal,
  });
  const sent = new Set(sentSoFar);
  const failed = new Map<string, string>();
  // One team at a time, so that an alert never waits behind a queue of summaries.
  for (const audience of summaryAudiences(report, job.notify, job.channels)) {
    const { team, labels, to } = audience;
    const text = await textFor(audience, job);
    const sendTo = async (id: string): Promise<void> => {
      const delivery = JSON.stringify([id, team]);
      // Several channels with one id are one receiver.
      for (const channel of to.filter((each) => each.id === id)) {
        if (sent.has(delivery) || failed.has(id)) return;
        const deadline = AbortSignal.any([signal, AbortSignal.timeout(LONGEST_SEND)]);
        const outcome = await publishText([channel], text, { labels, signal: deadline });
        for (const error of outcome.errors) failed.set(id, error);
        if (outcome.sent.length === 0) continue;
        await records.put(sender, { ...record, sentSoFar: [...sent.add(delivery)] });
        job.onSent?.({ channel: channel.name, team });
      }
    };
    await Promise.all([...new Set(to.map(({ id }) => id))].map(sendTo));
  }
  if (failed.size === 0) await records.put(sender, record);
  return [...failed.values()];
}

async function textFor({ part, team }: SummaryAudience, { stateFile }: SummaryJob): Promise<Text> {
  const { renderSummary } = await import('../report/summary.ts');
  const { subject, body } = renderSummary(part, `, where the service runs, with --state ${shellWord(stateFile)}`);
  // The chart runs a service in each cluster, and all may send to one channel.
  const names = part.clusters.flatMap(({ currentStatus }) => (currentStatus.retiredAt ? [] : currentStatus.title));
  const title = someOf(names.sort(), 2) || 'no cluster';
  return {
    subject: `${subject} (${team || title})`,
    body: `${body}\nFrom the rotawatch service that checks ${team ? `the clusters with ${team}` : title}.\n`,
  };
}
