import { randomUUID } from 'node:crypto';
import type { AwsSecurityFinding, SecurityHubClient } from '@aws-sdk/client-securityhub';
import { chunk } from 'es-toolkit/array/chunk';
import { messageOf } from '../../model/errors.ts';
import type { Finding } from '../../model/finding.ts';
import { DAY, type Instant, SECOND } from '../../model/time.ts';
import { asffFinding, type Hub } from '../../report/formats/asff.ts';
import { type Announcement, type Channel, type Delivery, type Entry, SENT, type SendOutcome } from '../channel.ts';
import type { AlertKey, HeldAlerts } from '../held-alerts.ts';
import { type RenderOptions, runbookUrlOf } from '../text/next-steps.ts';
import { digestOf } from '../text/wording.ts';
import { paced } from './pace.ts';
import { expectSent } from './post.ts';

/** A call holds 6 MB, and a finding 240 kB. */
const FINDINGS_IN_CALL = 25;
/** The limit is ten calls a second. */
const CALL_INTERVAL = 110;
/** Security Hub deletes a finding 90 days after its last update, and each import emits an event. */
const REFRESH_EVERY = DAY;
const FORGET_AFTER = 90 * DAY;

export interface SecurityHubOptions extends Hub {
  client?: SecurityHubClient;
}

interface Imported extends AlertKey {
  /** Of the latest attempt. It is saved first, as the hub ignores an update that is not later than the one before. */
  updatedAt: Instant;
  /** Of the latest import that the hub took. */
  taken?: { createdAt: Instant; at: Instant; digest: string; archived: boolean };
}

const importsOf = ({ held }: Delivery) => held as HeldAlerts<Imported>;

export function securityHubChannel({ client: given, ...hub }: SecurityHubOptions, options: RenderOptions): Channel {
  const id = 'security-hub';
  let client = given;
  const noAccess = (detail: string): Error =>
    new Error(`the hub of ${hub.account} in ${hub.region} is not enabled, or does not take these findings: ${detail}`);

  async function batchImport(Findings: AwsSecurityFinding[], abortSignal: AbortSignal): Promise<SendOutcome[]> {
    const sdk = await import('@aws-sdk/client-securityhub');
    const requestHandler = { connectionTimeout: 3 * SECOND, socketTimeout: 10 * SECOND };
    client ??= new sdk.SecurityHubClient({ region: hub.region, requestHandler });
    const connected = client;
    const call = () => connected.send(new sdk.BatchImportFindingsCommand({ Findings }), { abortSignal });
    const reply = await paced(`${id} ${hub.region}`, CALL_INTERVAL, abortSignal, call).catch((error: Error) => {
      if (error.name === 'InvalidInputException') return error;
      throw error.name === 'InvalidAccessException' ? noAccess(messageOf(error)) : error;
    });
    if (reply instanceof Error) {
      if (Findings.length === 1) return [{ type: 'refused', cause: `${reply.name}: ${messageOf(reply)}` }];
      const outcomes: SendOutcome[] = [];
      try {
        for (const one of Findings) outcomes.push(...(await batchImport([one], abortSignal)));
      } catch (error) {
        // A failure here must not hide that the findings before it were taken.
        if (outcomes.length === 0) throw error;
        return Findings.map((_, index) => outcomes[index] ?? { type: 'failed', cause: messageOf(error) });
      }
      return outcomes;
    }
    // A hub that is not enabled answers 200, and says so for each finding.
    return Findings.map(({ Id }) => {
      const failed = reply.FailedFindings?.find((one) => one.Id === Id);
      if (!failed) return SENT;
      const cause = `${failed.ErrorCode}: ${failed.ErrorMessage}`;
      if (failed.ErrorCode?.startsWith('InvalidAccess')) throw noAccess(cause);
      return { type: /^(InvalidInput|FindingSizeExceeded)/.test(failed.ErrorCode ?? '') ? 'refused' : 'failed', cause };
    });
  }

  async function importEntries(entries: Entry[], delivery: Delivery): Promise<SendOutcome[]> {
    const imported = importsOf(delivery);
    const imports = entries.map((entry) => {
      const { cluster, notice } = entry;
      const key = { cluster: cluster.key, finding: notice.finding.id };
      const earlier = imported.get(key);
      const updatedAt = Math.max(delivery.now, (earlier?.updatedAt ?? 0) + 1);
      const attempt: Imported = { ...earlier, ...key, updatedAt };
      imported.set(attempt);
      const createdAt = earlier?.taken?.createdAt ?? updatedAt;
      const ended = notice.kind === 'resolved' ? { repaired: !notice.unrepaired, note: notice.note } : undefined;
      const runbookUrl = runbookUrlOf(notice.finding.rule, options);
      const asff = asffFinding(notice.finding, { cluster, hub, updatedAt, createdAt, ended, runbookUrl });
      const taken = { createdAt, at: delivery.now, digest: digestOfEntry(entry), archived: Boolean(ended) };
      return { asff, markTaken: () => imported.set({ ...attempt, taken }) };
    });
    await imported.save();
    const outcomes = await batchImport(
      imports.map(({ asff }) => asff),
      delivery.signal,
    );
    for (const [index, { markTaken }] of imports.entries()) if (outcomes[index]?.type === 'sent') markTaken();
    await imported.save();
    return outcomes;
  }

  return {
    id,
    name: 'Security Hub',
    filter: {},
    batchSize: FINDINGS_IN_CALL,
    keepsFindingsOpen: true,
    fits: (message) => message.length === 1,
    send: (messages, delivery) => importEntries(messages.flat(), delivery),

    async announce(announcement, signal) {
      if (announcement.kind !== 'test') return false;
      return (await batchImport([testFinding(announcement, hub)], signal)).every(expectSent);
    },

    upkeep: {
      async isDue(delivery) {
        const all = importsOf(delivery).values();
        return all.some((one) => isForgotten(one, delivery.now)) || (await dueForRefresh(all, delivery)).length > 0;
      },

      async run(delivery, behind) {
        const imported = importsOf(delivery);
        for (const one of imported.values()) if (isForgotten(one, delivery.now)) imported.delete(one);
        const current = imported.values().filter(({ cluster }) => !behind.has(cluster));
        const outcomes: SendOutcome[] = [];
        for (const part of chunk(await dueForRefresh(current, delivery), FINDINGS_IN_CALL)) {
          outcomes.push(...(await importEntries(part, delivery)));
        }
        await imported.save();
        const failure = outcomes.find((outcome) => outcome.type !== 'sent');
        if (failure) throw new Error(`${failure.cause}, so some findings were not refreshed`);
      },
    },
  };
}

function isForgotten({ updatedAt, taken }: Imported, now: Instant): boolean {
  return now - updatedAt > (taken?.archived ? DAY : FORGET_AFTER);
}

/** What is worth an import before the daily one. A summary can change with every check. */
function digestOfEntry({ cluster, notice: { finding } }: Entry): string {
  return digestOf([cluster.name, cluster.labels, finding.severity, finding.silencedBy, finding.replicas]);
}

async function dueForRefresh(all: Imported[], delivery: Delivery): Promise<Entry[]> {
  const active = all.filter(({ taken }) => taken && !taken.archived);
  const due: Entry[] = [];
  for await (const [{ finding: id, taken }, stored] of importsOf(delivery).withSources(active, delivery.signal)) {
    const finding = stored?.finding;
    // One that has ended is archived by its resolved notice.
    if (!stored || !finding || !taken) continue;
    const entry: Entry = {
      cluster: stored.cluster,
      notice: { id, kind: 'reminder', at: delivery.now, finding, openInGroup: 0 },
    };
    if (Math.abs(delivery.now - taken.at) >= REFRESH_EVERY || digestOfEntry(entry) !== taken.digest) due.push(entry);
  }
  return due;
}

/** Informational and archived from the start, so that it leaves nothing for anyone to close. */
function testFinding({ subject, body }: Announcement, hub: Hub): AwsSecurityFinding {
  const now = Date.now();
  const id = `test-${randomUUID()}`;
  const finding: Finding = {
    ...{ id, group: id, rule: 'not-observable', state: 'pending', severity: 'warning' },
    ...{ subject, component: 'rotawatch', summary: body.replaceAll('\n', ' '), remedy: [], replicas: [], evidence: [] },
    ...{ area: 'control-plane', since: now, deadline: now },
  };
  const cluster = { name: 'rotawatch-test', labels: {} };
  const asff = asffFinding(finding, { cluster, hub, updatedAt: now, ended: { repaired: true } });
  return { ...asff, Title: subject, GeneratorId: 'rotawatch/test', ProductFields: undefined };
}
