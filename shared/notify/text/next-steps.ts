import { chunk } from 'es-toolkit/array/chunk';
import { uniq } from 'es-toolkit/array/uniq';
import { grouped } from '../../model/group.ts';
import type { RuleId } from '../../model/rules.ts';
import { shellWord } from '../../model/text.ts';
import type { Entry, Message } from '../channel.ts';
import { groupKeyOf } from './wording.ts';

export interface RenderOptions {
  runbookUrl?: string;
  /** The most findings of one group that a text names. */
  listedMembers?: number;
  /** How the command that silences an alert reaches the store that raised it. The default is the default store. */
  store?: { table?: string; region?: string; file?: string; config?: string };
}

/** A larger group is named by its own id, if the message has all of it. */
const NAMED_MEMBERS = 25;
/** A command then fits one post of Slack. */
const FINDINGS_IN_COMMAND = 100;

export function runbookUrlOf(rule: RuleId, { runbookUrl }: RenderOptions): string | undefined {
  return runbookUrl ? `${runbookUrl.replace(/#.*/s, '')}#${rule}` : undefined;
}

/** The team's own page, or else the command that prints the rule's part of the runbook. */
export function runbookOf(rule: RuleId, options: RenderOptions): string {
  return runbookUrlOf(rule, options) ?? `rotawatch explain ${rule}`;
}

/** For notices of one rule. Together the commands cover those findings, and no other. */
export function silenceCommands(entries: Entry[], options: RenderOptions): string[] {
  const isWholeAndLarge = (members: Entry[]): boolean =>
    members.length > NAMED_MEMBERS && members.every(({ notice }) => notice.firingInGroup === members.length);
  const latest = grouped(entries, ({ cluster, notice }) => `${notice.finding.id} ${cluster.key}`).map(
    (same) => same.at(-1) ?? same[0],
  );
  const groups = grouped(latest, groupKeyOf);
  const named = groups.filter((members) => !isWholeAndLarge(members)).flat();
  return [
    ...groups.filter(isWholeAndLarge).map((members) => groupSilenceCommand(members, options)),
    ...chunk(named, FINDINGS_IN_COMMAND).map((part) => silenceCommand(part, options)),
  ];
}

/** For notices of one rule. */
export function silenceCommand(entries: Entry[], options: RenderOptions): string {
  const ids = uniq(entries.map(({ notice }) => notice.finding.id));
  return commandFor(entries, [option('--finding', ids.join(','))], options);
}

function groupSilenceCommand(members: Message, options: RenderOptions): string {
  const at = members.reduce((latest, { notice }) => Math.max(latest, notice.at), 0);
  const { group } = members[0].notice.finding;
  return commandFor(members, [option('--group', group), option('--fired-by', new Date(at).toISOString())], options);
}

function commandFor(entries: Entry[], selection: string[], { store = {} }: RenderOptions): string {
  const words = [
    'rotawatch silence add',
    ...uniq(entries.map(({ cluster }) => cluster.name)).map((name) => option('--cluster', name)),
    option('--rule', entries[0]?.notice.finding.rule),
    ...selection,
    "--for 4h --reason '...'",
    option('--table', store.table),
    option('--region', store.region),
    option('--state', store.file),
    option('--config', store.config),
  ];
  return words.filter(Boolean).join(' ');
}

function option(name: string, value: string | undefined): string {
  if (value === undefined) return '';
  return `${name}${value.startsWith('-') ? '=' : ' '}${shellWord(value)}`;
}
