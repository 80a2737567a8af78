import type { Finding } from '../../model/finding.ts';
import { remedyText } from '../../model/remedy-text.ts';
import { SCHEMA_VERSION } from '../../model/result.ts';
import { formatInstant } from '../../model/time.ts';
import type { Announcement, Entry, Message } from '../channel.ts';
import { type RenderOptions, runbookOf, silenceCommand } from '../text/next-steps.ts';
import { byUrgency, subjectOf } from '../text/subject.ts';
import { clipBytes, clipLines, isOneGroup, messageId } from '../text/wording.ts';

/**
 * A message for programs. Past `bytes`, a group that fires has one notice and names its other findings, and then a
 * lone notice loses its long parts and says `clipped`. An ending is never left out, since its start may have been sent.
 */
export function jsonOf(message: Message, options: RenderOptions, bytes = Infinity): string {
  const write = (shown: Entry[], form = (finding: JsonFinding) => finding, others?: Entry[]): string =>
    serialise({
      schemaVersion: SCHEMA_VERSION,
      type: 'notices',
      id: messageId(message),
      subject: subjectOf(message),
      notices: shown.map((entry) => noticeOf(entry, form(jsonFinding(entry.notice.finding)), options)),
      otherFindings: others?.map(({ notice: { finding } }) => ({ id: finding.id, namespace: finding.namespace })),
    });
  const whole = write(message);
  if (Buffer.byteLength(whole) <= bytes) return whole;
  if (message.length === 1) return write(message, clipped);
  if (!isOneGroup(message) || message.some(({ notice }) => notice.kind === 'resolved')) return whole;
  const sorted = message.toSorted(byUrgency);
  return write(sorted.slice(0, 1), clipped, sorted.slice(1));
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
    silence: kind === 'resolved' ? undefined : silenceCommand([entry], options),
  };
}

function clipped(finding: JsonFinding): JsonFinding & { clipped: true } {
  return {
    ...finding,
    summary: clipBytes(finding.summary, 2000),
    remedy: clipLines(finding.remedy, 8000, '\n...'),
    replicas: finding.replicas.slice(0, 32),
    seen: finding.seen?.slice(0, 32),
    evidence: finding.evidence.slice(0, 10).map((fact) => clipBytes(fact, 500)),
    clipped: true,
  };
}

function serialise(value: unknown): string {
  return JSON.stringify(value).replace(/[\ufffe\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16)}`);
}
