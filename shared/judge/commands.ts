import { type Command, OPERATORS, type Remedy, type Word } from '../model/remedy.ts';
import type { Facts } from './condition.ts';

/** What a command needs in order to reach one cluster and no other. */
export type CommandTarget = Facts['commandTarget'];

/** Stands where no context is known. Left as it is, it makes the command fail. */
const PLACEHOLDER = 'YOUR_CONTEXT';
const KUBERNETES_CLIENTS: readonly Word[] = ['kubectl', 'oc', 'cmctl'];
const CLUSTER_FLAGS: readonly (Word | undefined)[] = ['--context', '--kubeconfig', '--cluster'];

/**
 * Adds the flags that choose the cluster, so that no command acts on whichever one the reader's shell points at.
 * A command that has them from an earlier check is left alone.
 */
export function withClusterNamed(remedy: Remedy, target: CommandTarget, url?: string): Remedy {
  let needsContext = false;
  const withFlags = (words: Command): Command => {
    const [program = ''] = words;
    const isRotawatch = program === 'rotawatch';
    const at = isRotawatch ? 2 : 1;
    if (!(isRotawatch || KUBERNETES_CLIENTS.includes(program)) || CLUSTER_FLAGS.includes(words[at])) return words;
    const flags = isRotawatch && target.origin !== 'kubeconfig' ? ['--cluster', target.name] : contextFlags(target);
    needsContext ||= flags.includes(PLACEHOLDER);
    return words.toSpliced(at, 0, ...flags);
  };
  const steps = remedy.map((step) => (typeof step === 'string' ? step : splitAfterOperators(step).flatMap(withFlags)));
  const cluster = url ? `${target.name} (${url})` : target.name;
  return needsContext ? [...steps, `Replace ${PLACEHOLDER} with your context for ${cluster}.`] : steps;
}

/** Each part starts with a program. */
function splitAfterOperators(command: Command): Command[] {
  const end = command.findIndex((word) => typeof word !== 'string' && OPERATORS.includes(word.shell)) + 1;
  return end > 0 ? [command.slice(0, end), ...splitAfterOperators(command.slice(end))] : [command];
}

function contextFlags({ origin, source }: CommandTarget): string[] {
  if (source.type !== 'kubeconfig') return ['--context', PLACEHOLDER];
  const { path, context } = source;
  // A file in the configuration is usually a read-only one. Its context's name may mean another cluster in the reader's.
  const isReadersOwn = origin === 'kubeconfig' || path === undefined;
  if (!isReadersOwn || context === undefined) return ['--context', PLACEHOLDER];
  return [...(path ? ['--kubeconfig', path] : []), '--context', context];
}
