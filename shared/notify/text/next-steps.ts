import type { RuleId } from '../../model/rules.ts';
import { shellWord } from '../../model/text.ts';
import type { Entry } from '../channel.ts';
import { withoutRepeats } from '../lists.ts';
import { commonLabelPairs } from './wording.ts';

export interface RenderOptions {
  runbookUrl?: string;
  /** The most findings of one group that a text names. */
  listedMembers?: number;
  /** How the command that silences an alert reaches the store that raised it. The default is the default store. */
  store?: { table?: string; region?: string; file?: string; config?: string };
}

/** Beyond this many, a command that names each cluster is no longer one that people read before they run it. */
const NAMED_CLUSTERS = 25;
/** The same for namespaces and for certificates. */
const NAMED_OTHERS = 5;

export function runbookUrlOf(rule: RuleId, { runbookUrl }: RenderOptions): string | undefined {
  return runbookUrl ? `${runbookUrl.replace(/#.*/s, '')}#${rule}` : undefined;
}

/** The team's own page, or else the command that prints the rule's part of the runbook. */
export function runbookOf(rule: RuleId, options: RenderOptions): string {
  return runbookUrlOf(rule, options) ?? `rotawatch explain ${rule}`;
}

/**
 * For notices of one rule. It covers as little else as a short command can, so that it hides no later fault of another
 * certificate. `exact` is false if it selects by labels, and so may cover further clusters.
 */
export function silenceCommand(entries: [Entry, ...Entry[]], { store = {} }: RenderOptions) {
  const [{ notice }] = entries;
  const names = withoutRepeats(entries.map((entry) => entry.cluster.name));
  const selecting = (field: 'area' | 'namespace' | 'certificate'): string[] => {
    const values = [...new Set(entries.map((entry) => entry.notice.finding[field]))];
    const namesAll = values.length <= NAMED_OTHERS && !values.includes(undefined);
    return namesAll ? values.map((value) => option(`--${field}`, value)) : [];
  };
  const certificates = selecting('certificate');
  const exact = names.length <= NAMED_CLUSTERS;
  const words = [
    'rotawatch silence add',
    ...(exact
      ? names.map((name) => option('--cluster', name))
      : commonLabelPairs(entries).map((pair) => option('--label', pair))),
    option('--rule', notice.finding.rule),
    ...selecting('namespace'),
    ...(certificates.length > 0 ? certificates : selecting('area')),
    "--for 4h --reason '...'",
    option('--table', store.table),
    option('--region', store.region),
    option('--state', store.file),
    option('--config', store.config),
  ];
  return { command: words.filter(Boolean).join(' '), exact };
}

function option(name: string, value: string | undefined): string {
  if (value === undefined) return '';
  return `${name}${value.startsWith('-') ? '=' : ' '}${shellWord(value)}`;
}
