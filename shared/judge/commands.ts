import { printable, shellWord } from '../model/text.ts';
import type { Facts, Rule } from './condition.ts';

/** What a command needs in order to reach one cluster and no other. */
export type CommandTarget = Facts['commandTarget'];

/** Stands where no context is known. Left as it is, it makes the command fail. */
const PLACEHOLDER = 'YOUR_CONTEXT';

const QUOTED = /\$'(?:\\.|[^'\\])*'|'[^']*'|\\./;
const PROGRAM =
  /(?<=^\$ |[|&;] |\$\()(kubectl|oc|cmctl|rotawatch (?:check|doctor|wait|rbac|credential))(?= |$)(?! --(?:context|kubeconfig|cluster) )/;
const QUOTED_OR_PROGRAM = new RegExp(`${QUOTED.source}|${PROGRAM.source}`, 'g');

/** The same rule, with commands that do not act on whichever cluster the reader's shell points at. */
export function namingItsCluster(rule: Rule): Rule {
  return (facts) =>
    rule(facts).map((condition) => ({
      ...condition,
      remedy: withClusterNamed(condition.remedy, facts.commandTarget, facts.observation.server?.url),
    }));
}

/** Adds flags to the commands of a remedy. Those that already name a cluster are left alone. */
export function withClusterNamed(remedy: string, target: CommandTarget, url?: string): string {
  let needsContext = false;
  const withFlags = (match: string, program: string | undefined): string => {
    if (!program) return match;
    const flags = flagsFor(program, target);
    needsContext ||= flags.includes(PLACEHOLDER);
    return [program, ...flags.map(shellWord)].join(' ');
  };
  const lines = remedy
    .split('\n')
    .map((line) => (line.startsWith('$ ') ? line.replace(QUOTED_OR_PROGRAM, withFlags) : line));
  const cluster = printable(url ? `${target.name} (${url})` : target.name);
  return [...lines, ...(needsContext ? [`Replace ${PLACEHOLDER} with your context for ${cluster}.`] : [])].join('\n');
}

function flagsFor(program: string, { name, origin, source }: CommandTarget): string[] {
  const isRotawatch = program.startsWith('rotawatch ');
  if (isRotawatch && origin !== 'kubeconfig') return ['--cluster', name];
  if (source.type !== 'kubeconfig') return ['--context', PLACEHOLDER];
  const { path, context } = source;
  // A file in the configuration is usually a read-only one. Its context's name may mean another cluster in the reader's.
  const readersOwn = origin === 'kubeconfig' || path === undefined;
  if (!readersOwn || context === undefined) return ['--context', PLACEHOLDER];
  return [...(path ? ['--kubeconfig', path] : []), '--context', context];
}
