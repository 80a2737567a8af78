import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { accessFromKubeconfigText } from '../../../shared/access/kubeconfig.ts';
import { redacted } from '../../../shared/access/redact.ts';
import { createKey } from '../../lab/pki.ts';
import { until } from '../../lab/wait.ts';
import { scratch } from '../input/files.ts';

const { folder, write } = scratch();
const apiVersion = 'client.authentication.k8s.io/v1';
const patient = () => AbortSignal.timeout(60_000);
const printing = (status) => `echo '${JSON.stringify({ kind: 'ExecCredential', apiVersion, status })}'`;

function accessBy(script: string, more = {}, server = 'https://a.test') {
  const kubeconfig = {
    clusters: [{ name: 'c', cluster: { server } }],
    users: [{ name: 'u', user: { exec: { apiVersion, command: 'sh', args: ['-c', script], ...more } } }],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
  };
  return accessFromKubeconfigText(JSON.stringify(kubeconfig), { name: 'k', allowLocal: true });
}

test.each([
  ['echo MARKED; echo "SSO session expired" >&2; exit 3', /"sh" failed with status 3: SSO session expired$/],
  ['kill -9 $$', /failed with SIGKILL/],
  ['true', /printed nothing/],
  ['echo MARKED', /not JSON$/],
  ['yes MARKED', /more than 1 MiB/],
  [printing({}), /neither a token nor/],
  [printing({ clientKeyData: 'MARKED' }), /not both/],
  [printing({ clientKeyData: 'MARKED', clientCertificateData: 'MARKED' }), /certificate cannot be read/],
  [printing({ token: 'MARKED', expirationTimestamp: '2030-01-01 10:00' }), /RFC 3339/],
  [printing({ token: 'MARKED\u00e9' }), /a header cannot hold/],
  ['echo "login as $PASS failed" >&2; exit 1', /login as \[redacted\] failed/],
])('reports a plugin that does: %s', async (script, cause) => {
  const access = accessBy(script, { env: [{ name: 'PASS', value: 'MARKED' }] });
  const message = await access.credential(patient()).catch((error) => error.message);
  expect(message).toMatch(cause);
  expect(message).not.toContain('MARKED');
});

test('reports a plugin that is missing or not executable', async () => {
  const missing = accessBy('', { command: join(folder, 'none'), installHint: 'Ask your\nadministrator' });
  await expect(missing.credential(patient())).rejects.toThrow('"none" was not found. Ask your administrator');
  await expect(accessBy('', { command: write('plain', '') }).credential(patient())).rejects.toThrow(
    'is not executable',
  );
});

test('the signal ends a plugin that hangs, and what it started', async () => {
  const note = join(folder, 'pid');
  const deadline = new AbortController();
  const result = accessBy(`trap '' TERM; sleep 600 & echo $! > ${note}; wait`).credential(deadline.signal);
  const pid = await until('the plugin runs', () => readFileSync(note, 'utf8').trim());
  const alive = () => {
    try {
      process.kill(Number(pid), 0);
    } catch {
      return false;
    }
    // Where nothing reaps orphans, it stays listed as a zombie.
    return !/\) Z /.test(String(spawnSync('cat', [`/proc/${pid}/stat`]).stdout));
  };
  expect(alive()).toBe(true);
  deadline.abort();
  await expect(result).rejects.toThrow('did not finish in time');
  await until('its child has ended', () => !alive());
});

test.each([
  ['a far expiry is kept', '2999-01-01T00:00:00Z', 'https://a.test', 1],
  ['another cluster gets its own', '2999-01-01T00:00:00Z', 'https://b.test', 2],
  ['a past expiry is renewed', '2001-01-01T00:00:00Z', 'https://a.test', 2],
  ['no expiry serves one check', undefined, 'https://a.test', 2],
])('over two checks, %s', async (name, expirationTimestamp, server, runs) => {
  const log = write(name.replaceAll(' ', '-'), '');
  const script = `printf x >> ${log}; ${printing({ token: 't', expirationTimestamp })}`;
  for (const access of [accessBy(script), accessBy(script, {}, server)]) {
    const credentials = await Promise.all([access.credential(patient()), access.credential(patient())]);
    expect(credentials).toEqual(Array(2).fill({ headers: { authorization: 'Bearer t' } }));
  }
  expect(readFileSync(log, 'utf8')).toHaveLength(runs);
});

test("a plugin's complaint loses its secrets and keeps its sense", async () => {
  const key = await createKey();
  const secrets = [
    'Bearer MARKEDabc',
    'token=MARKED',
    '{"token":"MARKED"}',
    'password: MARKED',
    'https://me:MARKED@idp',
    'eyJhbGciMARKED.eyJzdWIi.c2ln',
    'sha256~MARKEDMARKED',
    'MARKED0123456789abcdef',
    key,
    key.slice(0, 100),
  ];
  for (const secret of secrets) expect(redacted(`failed: ${secret}\n`, [])).not.toMatch(/MARKED|MIG/);
  const plain =
    'error getting token: An error occurred (ExpiredTokenException) in /home/me/.aws/config for arn:aws:iam::111122223333:role/ops';
  expect(redacted(plain, ['1'])).toBe(plain);
  expect(redacted('\x1b[31mno', [])).toBe('\\x1b[31mno');
});
