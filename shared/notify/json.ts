import type { Finding } from '../model/finding.ts';
import { remedyText } from '../model/remedy-text.ts';
import { SCHEMA_VERSION } from '../model/result.ts';
import { formatInstant } from '../model/time.ts';
import type { Announcement, Entry, Message } from './channel.ts';
import { type RenderOptions, runbookOf, silenceCommand } from './next-steps.ts';
import { subjectOf } from './subject.ts';
import { clipBytes, messageId } from './wording.ts';

/** A message for programs. Past `bytes`, its findings lose their long parts and say `clipped`. */
export function jsonOf(message: Message, options: RenderOptions, bytes = Infinity): string {
  const write = (form: (finding: JsonFinding) => JsonFinding): string =>
    serialise({
      schemaVersion: SCHEMA_VERSION,
      type: 'notices',
      id: messageId(message),
      subject: subjectOf(message),
      notices: message.map((entry) => noticeOf(entry, form(jsonFinding(entry.notice.finding)), options)),
    });
  const whole = write((finding) => finding);
  return Buffer.byteLength(whole) <= bytes ? whole : write(clipped);
}

export function announcementJson({ kind, subject, body }: Announcement): string {
  return serialise({ schemaVersion: SCHEMA_VERSION, type: kind, subject, text: body, notices: [] });
}

type JsonFinding = Omit<Finding, 'remedy'> & { remedy: string };

function jsonFinding(finding: Finding): JsonFinding {
  return { ...finding, remedy: remedyText(finding.remedy) };
}

function noticeOf(entry: Entry, finding: JsonFinding, options: RenderOptions) {
  const { name, account, region, labels } = entry.cluster;
  const { id, kind, at, note, unrepaired } = entry.notice;
  return {
    id,
    kind,
    at: formatInstant(at),
    note,
    unrepaired,
    cluster: { name, account, region, labels },
    finding: {
      ...finding,
      state: kind === 'resolved' ? kind : finding.state,
      since: formatInstant(finding.since),
      deadline: formatInstant(finding.deadline),
    },
    runbook: runbookOf(finding.rule, options),
    silence: kind === 'resolved' ? undefined : silenceCommand([entry], options).command,
  };
}

function clipped(finding: JsonFinding): JsonFinding & { clipped: true } {
  return {
    ...finding,
    summary: clipBytes(finding.summary, 2000),
    remedy: clipBytes(finding.remedy, 8000),
    replicas: finding.replicas.slice(0, 32),
    seen: finding.seen?.slice(0, 32),
    evidence: finding.evidence.slice(0, 10).map((fact) => clipBytes(fact, 500)),
    clipped: true,
  };
}

function serialise(value: unknown): string {
  return JSON.stringify(value).replace(/[\ufffe\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16)}`);
}
