import { execFileSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import { withClusterNamed } from '../../../shared/judge/commands.ts';
import { command } from '../../../shared/model/remedy.ts';
import { commandLine, remedyText } from '../../../shared/model/remedy-text.ts';
import { DAY } from '../../../shared/model/time.ts';
import { START, watched } from './world.ts';

const local = (source: object, origin = 'config') => ({
  name: 'prod',
  origin,
  source: { type: 'kubeconfig', ...source },
});
const ASKS = '--context YOUR_CONTEXT get csr\nReplace YOUR_CONTEXT with your context for prod (https://api:6443).';

test.each([
  ['a context of the usual kubeconfig', local({ context: 'a' }), '--context a get csr'],
  [
    'a file on the command line',
    local({ path: '/k', context: 'a' }, 'kubeconfig'),
    '--kubeconfig /k --context a get csr',
  ],
  ['a configured file', local({ path: '/k', context: 'default' }), ASKS],
  ['the current context', local({}), ASKS],
  ['a stored kubeconfig', { name: 'prod', origin: 'config', source: { type: 'parameter', context: 'default' } }, ASKS],
])('a command names its cluster, once, with %s', (_, target, expected) => {
  const named = withClusterNamed(['Look with kubectl first:', command`kubectl get csr`], target, 'https://api:6443');
  expect(remedyText(named)).toBe(`Look with kubectl first:\n$ kubectl ${expected}`);
  expect(withClusterNamed(named, target, 'https://api:6443')).toEqual(named);
});

test("rotawatch's own commands name the configured cluster, or else the context", () => {
  const doctor = [command`rotawatch doctor`];
  expect(remedyText(withClusterNamed(doctor, local({ path: '/k' })))).toBe('$ rotawatch doctor --cluster prod');
  expect(remedyText(withClusterNamed(doctor, local({ context: 'a' }, 'kubeconfig')))).toBe(
    '$ rotawatch doctor --context a',
  );
});

test('a shell gives each program of a line the context as one word, and quoted text stays as it was', () => {
  const [context, secret] = ["it's $(a) b", "x' | oc y"];
  const [line] = withClusterNamed([command`oc get ${secret} && kubectl get ${'oc'}`], local({ context }));
  const programs = 'oc() { printf "<%s>" "$@"; }; kubectl() { oc "$@"; }';
  expect(execFileSync('bash', ['-c', `${programs}; ${commandLine(line)}`], { encoding: 'utf8' })).toBe(
    `<--context><${context}><get><${secret}><--context><${context}><get><oc>`,
  );
});

test("a finding's remedy names the cluster", () => {
  const world = watched({}, (world) => {
    world.extra.credential = { kind: 'token', notBefore: START - 89 * DAY, notAfter: START + DAY };
  });
  expect(remedyText(world.view.findings[0].remedy)).toContain('$ rotawatch credential --cluster prod');
});
