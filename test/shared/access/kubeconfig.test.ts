import { join } from 'node:path';
import { inspect } from 'node:util';
import { expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import {
  accessFromKubeconfig,
  accessFromKubeconfigText,
  loadKubeconfig,
  tokenAccess,
} from '../../../shared/access/kubeconfig.ts';
import { accessOpener } from '../../../shared/access/open.ts';
import { proxyRule } from '../../../shared/access/proxy.ts';
import { createCa, issue } from '../../lab/pki.ts';
import { describeRecorded, RECORDED, scratch } from '../input/files.ts';

const { folder, write } = scratch();
const { signal } = new AbortController();
const text = (cluster = {}, user = {}) =>
  stringify({
    'current-context': 'x',
    clusters: [{ name: 'c', cluster: { server: 'https://a.test', ...cluster } }],
    users: [{ name: 'u', user }],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
  });
const stored = (bytes, allowLocal = true) => accessFromKubeconfigText(bytes, { name: 'k', allowLocal });
const jwt = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.c2ln`;
const oidc = (config) => ({ 'auth-provider': { name: 'oidc', config } });

test.each([
  [{}, { exec: { command: 'aws' } }, 'an exec plugin'],
  [{}, { 'auth-provider': { name: 'gcp', config: { 'cmd-path': 'gcloud' } } }, 'a command'],
  [{}, oidc({ tokenFile: 't' }), 'a local file'],
  [{}, { tokenFile: 't' }, 'a local file in tokenFile'],
  [{}, { 'client-certificate': 'c' }, 'a local file in client-certificate'],
  [{}, { 'client-key': 'c' }, 'a local file in client-key'],
  [{ 'certificate-authority': 'c' }, {}, 'a local file in certificate-authority'],
])('a function refuses %j %j', (cluster, user, what) => {
  expect(() => stored(text(cluster, user), false)).toThrow(
    new RegExp(`^k:\\d+: .* names ${what}.*a function does not have`),
  );
});

test.each([
  ['users:\n- user:\n    token: "MARKED\n', /not valid YAML/],
  ['users:\n- user:\n    token: a: MARKED\n', /^k:3: not valid YAML/],
  ['token: "\\xMARKED"', /not valid YAML/],
  ['token: |MARKED\n x', /not valid YAML/],
  ['token: *MARKED', /names no anchor/],
  ['MARKED', /not a kubeconfig/],
  [Buffer.from('apiVersion: v1\n').toString('base64'), /base64/],
  ['users: MARKED', /users must be a list/],
  [text({}, { token: ['MARKED'] }), /^k:9: user "u": token must be a single value/],
  [text({}, { token: 'MARKED\nMARKED' }), /line break/],
  [text({}, { token: 'REDACTED' }), /--raw/],
  [text({ 'certificate-authority-data': 'DATA+OMITTED' }), /--raw/],
  [text({ 'certificate-authority-data': '-----MARKED' }), /not base64/],
  [text({ 'certificate-authority': '-----BEGIN PRIVATE KEY-----\nMARKED' }), /content in place of a path/],
  [text({ 'proxy-url': 'ftp://me:MARKED@proxy' }), /proxy-url is not/],
  [text({ server: 'https://me:MARKED@a.test' }), /holds a user name/],
  [text({ server: 'http://a.test' }), /plain http/],
  [text({ server: 'a.test:6443' }), /starts with https/],
  [text({}, oidc({ 'id-token': 'TUFSS0VE.TUFSS0VE.x' })), /id-token is damaged/],
  [text({}, oidc({ 'id-token': jwt({ exp: 1 }) })), /log in again/],
])('an error names its cause and no secret: %#', async (bytes, cause) => {
  const error = await (async () => stored(bytes).credential(signal))().catch((thrown) => thrown);
  expect(error).toMatchObject({ name: 'InputError', message: expect.stringMatching(cause) });
  expect(inspect(error)).not.toContain('MARKED');
});

test('warns of skipped verification and of a user that is not defined', () => {
  expect(stored(text({ 'insecure-skip-tls-verify': true })).warnings).toEqual([
    expect.stringContaining('without being verified'),
  ]);
  expect(stored(text().replace('user: u', 'user: gone')).warnings).toEqual([expect.stringContaining('anonymous')]);
});

test('knows the life of a stored credential, and of no other', async () => {
  const { cert, key, notBefore, notAfter } = await issue(await createCa());
  const token = jwt({ iat: 100, exp: 200 });
  const life = async (user) => (await stored(text({}, user)).credential(signal)).life;
  expect(await life({ 'client-certificate': write('c', cert), 'client-key': write('k', key) })).toEqual({
    kind: 'client certificate',
    notBefore: +notBefore,
    notAfter: +notAfter,
  });
  expect(await life({ token })).toEqual({ kind: 'token', notBefore: 100_000, notAfter: 200_000 });
  expect(await life({ token: 'opaque' })).toBeUndefined();
  expect(await life({ tokenFile: write('t', token) })).toBeUndefined();
});

test("falls back on the pod's service account, and follows its token", async () => {
  const { cert } = await createCa();
  write('pod/ca.crt', cert);
  write('pod/token', 'first');
  const serviceAccount = join(folder, 'pod');
  expect(() => loadKubeconfig(undefined, { env: { HOME: folder }, serviceAccount })).toThrow(
    /no kubeconfig at .*\.kube/,
  );
  const env = { HOME: folder, KUBERNETES_SERVICE_HOST: 'fd00::1', KUBERNETES_SERVICE_PORT: '6443' };
  const access = accessFromKubeconfig(loadKubeconfig(undefined, { env, serviceAccount }));
  expect(access).toMatchObject({ server: 'https://[fd00::1]:6443', ca: cert });
  write('pod/token', 'second');
  expect((await access.credential(signal)).headers).toEqual({ authorization: 'Bearer second' });
});

test('the opener follows a file that changes, breaks and is mended', async () => {
  const open = accessOpener({ allowLocal: true });
  const source = { type: 'kubeconfig', path: write('changing', text()) } as const;
  expect((await open(source, signal)).server).toBe('https://a.test');
  write('changing', '[');
  await expect(open(source, signal)).rejects.toThrow('not valid YAML');
  write('changing', text({ server: 'https://other.test' }));
  expect((await open(source, signal)).server).toBe('https://other.test');
  await expect(accessOpener({ allowLocal: false })(source, signal)).rejects.toThrow('cannot read a local kubeconfig');
});

test('a token made on demand goes only to https', async () => {
  const token = async () => 't';
  expect(await tokenAccess('https://a.test/', undefined, token).credential(signal)).toEqual({
    headers: { authorization: 'Bearer t' },
  });
  expect(() => tokenAccess('http://a.test', undefined, token)).toThrow('not an https URL');
});

test.each([
  ['', 'a.test', true],
  ['', 'localhost', false],
  ['', '127.8.0.1', false],
  ['', '[::1]', false],
  ['*', 'a.test', false],
  ['b.test, A.TEST', 'x.a.test', false],
  ['a.test', 'a.test', false],
  ['a.test', 'aa.test', true],
  ['.a.test', 'a.test', true],
  ['*.a.test', 'x.a.test', false],
  ['a.test:6443', 'a.test', false],
  ['a.test:443', 'a.test', true],
  ['192.0.2.0/24', '192.0.2.9', false],
  ['192.0.2.0/29,10.0.0.0/99', '192.0.2.9', true],
  ['2001:db8::/32', '2001:db8::1', false],
  ['[2001:db8:0::1]:6443', '[2001:db8::1]', false],
  ['2.9', '192.0.2.9', true],
])('with NO_PROXY=%s, %s is proxied: %s', (no_proxy, host, proxied) => {
  expect(proxyRule(undefined, { https_proxy: 'proxy.test:3128', no_proxy })(host, 6443)).toBe(
    proxied ? 'http://proxy.test:3128' : undefined,
  );
});

describeRecorded('recorded kubeconfigs', () => {
  test.each([
    ['empty-user-kubeconfig.yaml', 2],
    ['kubeconfig-dupe-cluster.yaml', 0],
    ['kubeconfig-proxy-url.yaml', 7],
    ['kubeconfig_utf16le.yaml', 1],
    ['tls-server-name-kubeconfig.yaml', 1],
  ])('%s has %d contexts', (name, count) => {
    const { contexts, currentContext } = loadKubeconfig(join(RECORDED, 'kubeconfig', name));
    expect(contexts).toHaveLength(count);
    expect(currentContext).toBeTruthy();
  });
});
