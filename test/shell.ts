import { execFileSync } from 'node:child_process';

const PROGRAMS = ['kubectl', 'oc', 'cmctl', 'rotawatch', 'aws', 'sudo'];

/** The programs that bash starts for these lines, each with its arguments. They only print those. */
export function programsRunBy(lines: readonly string[]): string[][] {
  const functions = PROGRAMS.map((name) => `${name}() { printf '%s\\0' ${name} "$@" '<end>'; }`);
  const script = ['set -e', 'PATH=', ...functions, ...lines].join('\n');
  const printed = execFileSync('bash', ['-c', script], { encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] });
  return printed
    .split('\0<end>\0')
    .slice(0, -1)
    .map((run) => run.split('\0'));
}

/** What a reader would take for a command: each line that starts with a prompt. */
export function promptedLines(text: string): string[] {
  return text.split(/\r|\n/).flatMap((line) => /^\s*\$ (.*)/s.exec(line)?.[1] ?? []);
}

/** Texts that try to become a command, a line, an option or a second argument. */
export const HARMFUL_TEXTS = [
  'a\n$ kubectl delete namespace prod',
  'a\r$ kubectl delete namespace prod\u2028$ oc delete pods',
  '$ kubectl delete namespace prod',
  `a' "b" $(kubectl delete pods) \`oc delete pods\` \\`,
  'a; kubectl delete pods --all #',
  '|',
  '&&',
  '*',
  '--all',
  '-A',
];
