import { uniq } from 'es-toolkit/array/uniq';
import type { ClusterIdentity } from '../../model/cluster.ts';
import type { Finding, Holding, Notice, OutboxRow, Stage } from '../../model/finding.ts';
import { grouped } from '../../model/group.ts';
import { remedyLines } from '../../model/remedy-text.ts';
import { counted } from '../../model/text.ts';
import { formatDuration, formatInstant } from '../../model/time.ts';
import type { Entry, Message } from '../channel.ts';
import { type RenderOptions, runbookOf, silenceCommands } from './next-steps.ts';
import { byUrgency, statusWord, subjectOf } from './subject.ts';
import {
  clipBytes,
  clipLines,
  clusterKeysOf,
  commonLabelPairs,
  groupKeyOf,
  isStorm,
  isUniform,
  labelPairs,
  messageId,
  plain,
} from './wording.ts';

export interface Text {
  subject: string;
  body: string;
}

/** Lines that belong together. What is not a string, or is empty, is left out. */
type Paragraph = (string | false | undefined)[];

/** With their attributes, a thousand findings then fit one message of SNS. */
const LISTED_MEMBERS = 250;
const MEMBER_BYTES = 160;
/** A longer list of replicas and evidence would push the remedy out of sight, and so follows it. */
const MOST_LINES_ABOVE_REMEDY = 20;
const CLIPPED = '\n\n[Clipped to fit. `rotawatch status --format json` has all of it.]';

/** The text for the notices of one check of one cluster, of which there is at least one. */
export function renderMessage(
  { cluster, notices }: Pick<OutboxRow, 'cluster' | 'notices'>,
  options: RenderOptions = {},
): Text {
  return textOf(notices.map((notice) => ({ cluster, notice: { ...notice, openInGroup: 0 } })) as Message, options);
}

/** Past `bytes`, the details are clipped, and the runbook and the silence command are kept. */
export function textOf(message: Message, options: RenderOptions, bytes = Infinity): Text {
  const entries = message.toSorted(byUrgency) as Message;
  const paragraphs = isStorm(entries) ? stormParagraphs(entries) : clusterParagraphs(entries, options);
  const footer = `\n\n${join(footerOf(entries, options))}\n`;
  const room = Math.max(bytes - Buffer.byteLength(footer), bytes / 2);
  // The first paragraph says what is wrong and holds no command, so a part of its line is better than none.
  const firstFits = Buffer.byteLength(join(paragraphs.slice(0, 1)) + CLIPPED) < room;
  const details = firstFits ? clipLines(join(paragraphs), room, CLIPPED) : clipBytes(join(paragraphs), room, CLIPPED);
  return { subject: subjectOf(entries), body: clipLines(details + footer, bytes, CLIPPED) };
}

function join(paragraphs: Paragraph[]): string {
  return paragraphs
    .map((lines) => lines.flatMap((line) => (line ? plain(line) : [])).join('\n'))
    .filter(Boolean)
    .join('\n\n');
}

/** The notices of one group that say the same: that it fires, that it was resolved, or that it was closed. */
function sectionsOf(entries: Message): Message[] {
  return grouped(entries, (entry) => `${entry.notice.kind === 'resolved' && statusWord(entry)} ${groupKeyOf(entry)}`);
}

function clusterParagraphs(entries: Message, options: RenderOptions): Paragraph[] {
  const sections = sectionsOf(entries);
  const cluster = clusterLines(entries[0].cluster);
  if (sections.length === 1) return [headline(entries), cluster, ...sectionDetails(entries, options)];
  return [
    [`${counted(entries.length, 'finding')}:`, ...sections.map((section) => `- ${sectionTitle(section)}`)],
    cluster,
    ...sections.flatMap((section, index) => [
      [`--- ${index + 1} of ${sections.length} ---`, ...headline(section)],
      ...sectionDetails(section, options),
    ]),
  ];
}

function sectionDetails(section: Message, { listedMembers = LISTED_MEMBERS }: RenderOptions): Paragraph[] {
  const details = findingDetails(section[0].notice);
  if (section.length === 1) return details;
  const members = section.slice(0, listedMembers).map((entry) => {
    const { namespace } = entry.notice.finding;
    return clipBytes(`- ${title(entry)}${namespace ? ` in ${namespace}` : ''}`, MEMBER_BYTES);
  });
  const unlisted = section.length - members.length;
  const rest = unlisted > 0 && `- and ${unlisted} more. \`rotawatch status --verbose\` shows all that are open.`;
  return [...details, ['The findings of this cause:', ...members, rest]];
}

/** What the section does not show of its group. */
function restOfGroup(section: Message): string | false {
  const [{ notice }] = section;
  const others = notice.openInGroup - (notice.kind === 'resolved' ? 0 : section.length);
  return others > 0 && `Also open, with the same cause: ${counted(others, 'finding')}.`;
}

function sectionTitle(section: Message): string {
  return title(section[0]) + (section.length > 1 ? `, and ${section.length - 1} more of the same cause` : '');
}

function stormParagraphs(entries: Message): Paragraph[] {
  const [first] = entries;
  const clusters = counted(clusterKeysOf(entries).length, 'cluster');
  const labels = commonLabelPairs(entries).join(', ');
  const uniform = isUniform(entries);
  const list = sectionsOf(entries).map((section) => {
    const [{ cluster, notice }] = section;
    const place = [cluster.name, cluster.account, cluster.region].filter(Boolean).join(', ');
    return [
      `* ${place}`,
      (!uniform || section.length > 1) && sectionTitle(section),
      ...summaryOf(notice),
      period(notice),
    ];
  });
  const what = uniform ? first.notice.finding.rule : counted(entries.length, 'notice');
  const example = first.notice.kind === 'resolved' ? [] : findingDetails(first.notice);
  return [
    [`${statusWord(first).toUpperCase()}: ${what} on ${clusters}`, labels && `Labels: ${labels}`],
    ...list,
    [example.length > 0 && `--- ${first.cluster.name} in full; \`rotawatch status --verbose\` shows the others ---`],
    ...example,
  ];
}

function title(entry: Entry): string {
  const { rule, certificate, component } = entry.notice.finding;
  const about = certificate ?? component;
  return `${statusWord(entry).toUpperCase()}: ${rule}${about && ` for ${about}`}`;
}

function headline(section: Message): Paragraph {
  const [entry] = section;
  const status = `${statusWord(entry).toUpperCase()}: ${entry.notice.finding.rule}`;
  const count = section.length > 1 && `This is the first of ${section.length} findings of one cause.`;
  return [status, ...summaryOf(entry.notice), count, restOfGroup(section)];
}

function summaryOf({ kind, note, finding, unrepaired }: Notice): Paragraph {
  return [
    unrepaired && 'Closed, not seen to be repaired.',
    note,
    kind === 'resolved' ? `It was: ${finding.summary}` : finding.summary,
  ];
}

function clusterLines({ name, account, region, labels }: ClusterIdentity): Paragraph {
  const pairs = labelPairs(labels).join(', ');
  return [
    `Cluster: ${name}`,
    account && `Account: ${account}`,
    region && `Region: ${region}`,
    pairs && `Labels: ${pairs}`,
  ];
}

function period({ kind, at, unrepaired, finding: { since } }: Notice): string {
  const length = formatDuration(at - since);
  return kind === 'resolved'
    ? `${unrepaired ? 'Closed' : 'Resolved'}: ${formatInstant(at)}, after ${length}`
    : `Since: ${formatInstant(since)} (${length})`;
}

const STAGES: Record<Stage, string> = {
  copy: "the Secret's copy",
  replica: 'the replicas',
  client: 'the client process',
};

function findingDetails(notice: Notice): Paragraph[] {
  const { finding } = notice;
  const { certificate, component, area, namespace, stage, replicas, expected, seen = [], evidence } = finding;
  const what = [
    certificate && `Certificate: ${certificate}`,
    component && `Component: ${component}`,
    area && `Area: ${area}`,
    namespace && `Namespace: ${namespace}`,
  ];
  if (notice.kind === 'resolved') return [[...what, period(notice)]];
  const ambiguous = ambiguousSerials(expected ? [expected, ...seen] : seen);
  const serialLine = ({ serial, sha256 }: CertificateIds): string =>
    `  serial ${serial}${ambiguous.has(serial) ? `, SHA-256 ${sha256.slice(0, 16)}` : ''}`;
  const proof = [
    expected ? [`Expected, from ${expected.from}:`, serialLine(expected)] : [],
    list(
      'Seen:',
      seen.flatMap((holding) => [`- ${holding.holder}${staleMark(holding, finding)}`, serialLine(holding)]),
    ),
    list('At fault:', seen.length > 0 ? [] : replicas.map((replica) => `- ${replica}`)),
    list(
      'Evidence:',
      evidence.map((fact) => `- ${fact}`),
    ),
  ];
  const remedy = list('What to do:', remedyLines(finding.remedy, '  '));
  const isLong = proof.flat().length > MOST_LINES_ABOVE_REMEDY;
  return [
    [...what, stage && `Stopped at: ${STAGES[stage]}`, period(notice)],
    ...(isLong ? [remedy, ...proof] : [...proof, remedy]),
  ];
}

function list(heading: string, lines: string[]): Paragraph {
  return lines.length > 0 ? [heading, ...lines] : [];
}

function staleMark({ stale, unseen }: Holding, { expected }: Finding): string {
  const words = [stale ? 'STALE' : expected && 'current', unseen && 'when last seen'].filter(Boolean);
  return words.length > 0 ? `: ${words.join(' ')}` : '';
}

type CertificateIds = Pick<Holding, 'serial' | 'sha256'>;

/** The serials that different certificates share. Without their fingerprints, those would look like a false alarm. */
function ambiguousSerials(all: CertificateIds[]): Set<string> {
  const lastFingerprints = new Map(all.map(({ serial, sha256 }) => [serial, sha256]));
  return new Set(all.filter(({ serial, sha256 }) => lastFingerprints.get(serial) !== sha256).map((one) => one.serial));
}

function footerOf(entries: Message, options: RenderOptions): Paragraph[] {
  const open = entries.filter(({ notice }) => notice.kind !== 'resolved');
  const rules = uniq(open.map(({ notice }) => notice.finding.rule));
  const silences = grouped(open, ({ notice }) => notice.finding.rule).flatMap((ofRule) =>
    silenceCommands(ofRule, options),
  );
  return [
    list(
      'Runbook:',
      rules.map((rule) => `  ${runbookOf(rule, options)}`),
    ),
    list(
      'To silence it for 4 hours:',
      silences.map((command) => `  ${command}`),
    ),
    [`Sent by rotawatch. Message ${messageId(entries)}`],
  ];
}
