import { chmodSync, existsSync, lstatSync, readdirSync, readFileSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { createServer as createProxy } from 'node:http';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { basename, dirname } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeEach, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { accessFromKubeconfig, accessFromKubeconfigText, loadKubeconfig } from '../../../shared/access/kubeconfig.ts';
import { bundle } from '../../cli/run.ts';
import { createCa, issue } from '../../lab/pki.ts';
import { listen } from '../../lab/ports.ts';
import { launch, run } from '../../lab/process.ts';
import { program } from '../../lab/programs.ts';
import { until } from '../../lab/wait.ts';
import { scratch } from '../input/files.ts';

/* One server is the cluster, and a provider that replaces each refresh token and ends the login if one is reused. */

const { folder, write } = scratch();
const [KUBECTL, CLI, ca] = await Promise.all([program('kubectl'), bundle(), createCa()]);
const CA = btoa(ca.cert);
const jwt = (exp: number, jti = '') => `eyJ9.${Buffer.from(JSON.stringify({ exp, jti })).toString('base64url')}.c2ln`;
const EXPIRED = jwt(2);

let logins = 0;
function logIn() {
  const name = `refresh-token-of-login-${++logins}`;
  return {
    discoveries: 0,
    refreshes: 0,
    revoked: false,
    /** When false, each id-token is too near its expiry to be used again. */
    lasting: true,
    withIdToken: true,
    beforeAnswer: async (): Promise<unknown> => undefined,
    idToken: EXPIRED,
    get refreshToken() {
      return `${name}-${this.refreshes}`;
    },
    /** The id-tokens that the cluster was shown. */
    shown: new Set<string>(),
  };
}
let login = logIn();
beforeEach(() => {
  login = logIn();
});

async function answer({ url, headers }, body: string): Promise<[number, object]> {
  if (url.startsWith('/.well-known/')) {
    login.discoveries++;
    return [200, { token_endpoint: `https://${headers.host}/token` }];
  }
  if (url !== '/token') {
    login.shown.add(headers.authorization);
    const isKnown = !login.revoked && headers.authorization?.startsWith('Bearer ey');
    return !isKnown ? [401, {}] : url.startsWith('/version') ? [200, { gitVersion: 'v1.34.0' }] : [404, {}];
  }
  login.revoked ||= new URLSearchParams(body).get('refresh_token') !== login.refreshToken;
  if (login.revoked) return [400, { error: 'invalid_grant' }];
  login.refreshes++;
  login.idToken = jwt(Math.floor(Date.now() / 1000) + (login.lasting ? 3600 : 9), login.refreshToken);
  const id_token = login.withIdToken ? login.idToken : undefined;
  const tokens = { access_token: 'a', id_token, refresh_token: login.refreshToken };
  await login.beforeAnswer();
  return [200, tokens];
}
const { port, close } = await listen(
  createServer(await issue(ca, { names: ['127.0.0.1', 'idp.example.test'] }), async (request, reply) => {
    const [status, json] = await answer(request, await text(request));
    reply.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(json));
  }),
);
afterAll(close);
const SERVER = `https://127.0.0.1:${port}`;

const CLUSTERS = `# My clusters
apiVersion: v1
kind: Config
current-context: a
clusters:
- {name: a, cluster: {server: "${SERVER}", certificate-authority-data: ${CA}}}
contexts:
- {name: a, context: {cluster: a, user: me}}
- {name: b, context: {cluster: a, user: me}}
- {name: copied, context: {cluster: a, user: copy}}
`;
const user = (name = 'me') => `-   name: ${name}   # für die Arbeit
    user:
      auth-provider:
        name: oidc
        config:
          client-id: 'kubernetes'
          id-token: ${login.idToken} # short-lived
          idp-certificate-authority-data: ${CA}
          idp-issuer-url: ${SERVER}
          refresh-token: ${login.refreshToken}
`;
const whole = () => `${CLUSTERS}users:\n${user()}`;
const save = (content: string | Buffer = whole(), name = 'config', mode = 0o600) =>
  write(`${logins}/${name}`, content, mode);
const read = (path: string) => readFileSync(path, 'utf8');

const envOf = (KUBECONFIG: string) => ({ PATH: process.env.PATH, HOME: `${folder}/home-${logins}`, KUBECONFIG });
const start = (kubeconfig: string, args: string[], wrapper: string[] = []) =>
  launch([...wrapper, process.execPath, CLI, ...args], { cwd: folder, env: envOf(kubeconfig) });
const CHECK = ['check', '--cover', 'nodes', '--no-notify', '--format', 'json'];

async function kubectl(kubeconfig: string, context = 'a') {
  const argv = [KUBECTL, '--context', context, 'get', '--raw', '/version'];
  const { stdout, stderr } = await launch(argv, { env: envOf(kubeconfig) }).exited;
  return stdout || stderr;
}
const WORKS = '{"gitVersion":"v1.34.0"}';

/** kubectl has to refresh, and so shows whether the refresh token in the file is the live one. */
async function expectKubectlToRefresh(file: string, kubeconfig = file, context = 'a') {
  const before = login.refreshes;
  write(file.slice(folder.length), read(file).replaceAll(login.idToken, EXPIRED));
  expect([await kubectl(kubeconfig, context), login.refreshes]).toEqual([WORKS, before + 1]);
}

const open = (KUBECONFIG: string, context?: string) =>
  accessFromKubeconfig(loadKubeconfig(undefined, { env: { KUBECONFIG } }), context);
const bearer = async (access, signal = new AbortController().signal) =>
  (await access.credential(signal)).headers.authorization;

function holdAnswer() {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  login.beforeAnswer = () => released;
  return { release, asked: () => until('the provider has replaced the token', () => login.refreshes > 0) };
}

test('the provider logs kubectl out if a new token is lost', async () => {
  const before = whole();
  expect(await kubectl(save())).toBe(WORKS);
  expect(await kubectl(save(before))).toContain('invalid_grant');
});

test.each([[CHECK], [['doctor', '--cover', 'nodes']]])(
  'kubectl works after %j, and only the two tokens have changed',
  async (args) => {
    const file = save(whole(), 'config', 0o640);
    const { ino, mode } = lstatSync(file);
    await start(file, args).exited;
    expect([login.refreshes, [...login.shown]]).toEqual([1, [`Bearer ${login.idToken}`]]);
    expect(read(file)).toBe(whole());
    expect(lstatSync(file)).toMatchObject({ ino, mode });
    expect(readdirSync(dirname(file))).toEqual(['config']);
    await expectKubectlToRefresh(file);
  },
);

test('of a list, the first file that defines the user is written, through its link', async () => {
  const shadowed = 'users:\n- {name: me, user: {token: other}}\n';
  const [first, real, last] = [save(CLUSTERS), save(`users:\n${user()}`, 'dotfiles/user'), save(shadowed, 'last')];
  const link = `${first}-link`;
  symlinkSync(real, link);
  const list = [first, `${first}-absent`, link, last].join(':');
  await bearer(open(list));
  expect([read(first), read(real), read(last)]).toEqual([CLUSTERS, `users:\n${user()}`, shadowed]);
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
  await expectKubectlToRefresh(real, list);
});

const flow = (tokens: string) =>
  `${CLUSTERS}users: [{name: me, user: {auth-provider: {name: oidc, config: {${tokens}, client-id: k,
    idp-issuer-url: "${SERVER}", idp-certificate-authority-data: ${CA}}}}}]\n`;
test.each([
  ['CRLF and a byte order mark', () => `\ufeff${whole().replaceAll('\n', '\r\n')}`],
  ['no id-token', () => whole().replace(/ +id-token.*\n/, '')],
  ['an id-token with no value', () => whole().replace(/ id-token.*/, ' id-token:')],
  ['an id-token with only a comment', () => whole().replace(EXPIRED, '')],
  ['a folded refresh-token', () => `${whole().replace('refresh-token: ', '$&>-\n            ')}preferences: {}\n`],
  ['quoted keys in braces', () => flow(`"id-token":"${EXPIRED}","refresh-token":"${login.refreshToken}"`)],
  ['no id-token in braces', () => flow(`refresh-token: '${login.refreshToken}'`)],
  ['an alias', () => `x: &token ${login.refreshToken}\n${flow('refresh-token: *token')}`],
])('kubectl can use a file that had %s', async (_, content) => {
  const file = save(content());
  expect(await bearer(open(file))).toBe(`Bearer ${login.idToken}`);
  expect(read(file)).toContain(login.idToken);
  await expectKubectlToRefresh(file);
});

test('a file in JSON stays JSON, also if its id-token was null', async () => {
  const kubeconfig = parse(whole());
  const { config } = kubeconfig.users[0].user['auth-provider'];
  config['id-token'] = null;
  const file = save(JSON.stringify(kubeconfig, undefined, '\t'));
  await bearer(open(file));
  Object.assign(config, { 'id-token': login.idToken, 'refresh-token': login.refreshToken });
  expect(JSON.parse(read(file))).toEqual(kubeconfig);
});

test('a file in UTF-16 stays in UTF-16', async () => {
  const encoded = () => Buffer.from(`\ufeff${whole()}`, 'utf16le');
  const file = save(encoded());
  await bearer(open(file));
  expect([login.refreshes, readFileSync(file).equals(encoded())]).toEqual([1, true]);
});

test('clusters that share a login make one refresh, also where it was copied to another user or file', async () => {
  const both = () => `${whole()}${user('copy')}`;
  const [file, other] = [save(both()), save(whole(), 'other')];
  const accesses = [open(file), open(file, 'b'), open(file, 'copied'), open(other)];
  const bearers = await Promise.all(accesses.map((access) => bearer(access)));
  expect([login.refreshes, new Set(bearers)]).toEqual([1, new Set([`Bearer ${login.idToken}`])]);
  expect([read(file), read(other)]).toEqual([both(), whole()]);
  await expectKubectlToRefresh(file, file, 'copied');
});

test('rotawatch and kubectl refresh in turn, also after rotawatch has read the file', async () => {
  login.lasting = false;
  const file = save();
  for (const _ of [1, 2]) {
    const access = open(file);
    expect(await kubectl(file)).toBe(WORKS);
    expect(await bearer(access)).toBe(`Bearer ${login.idToken}`);
  }
  expect([await kubectl(file), login.refreshes]).toEqual([WORKS, 5]);
});

test('a process that finds the lock waits, and uses the tokens of the one that held it', async () => {
  const file = save();
  const { asked, release } = holdAnswer();
  const first = start(file, CHECK);
  await asked();
  const second = bearer(open(file));
  await until('the second has asked where to refresh', () => login.discoveries === 2);
  release();
  await first.exited;
  expect([await second, ...login.shown]).toEqual([`Bearer ${login.idToken}`, `Bearer ${login.idToken}`]);
  expect([login.refreshes, login.revoked]).toEqual([1, false]);
});

test('the provider is reached through HTTPS_PROXY, and must have its name', async () => {
  const tunnels = new Set();
  const proxy = await listen(
    createProxy().on('connect', ({ url }, socket) => {
      tunnels.add(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(connect(port, '127.0.0.1').on('error', () => socket.destroy())).pipe(socket);
    }),
  );
  const checkWith = async (host: string) => {
    const file = save(whole().replace(`idp-issuer-url: ${SERVER}`, `idp-issuer-url: https://${host}`));
    return (await start(file, CHECK, ['env', `HTTPS_PROXY=http://127.0.0.1:${proxy.port}`]).exited).stdout;
  };
  const refused = await checkWith('other.example.test');
  await checkWith('idp.example.test');
  await proxy.close();
  expect(refused).toContain("does not match certificate's altnames");
  expect([login.refreshes, ...tunnels]).toEqual([1, 'other.example.test:443', 'idp.example.test:443']);
});

test('an edit that is saved during a refresh is kept', async () => {
  const file = save();
  login.beforeAnswer = async () => save(`# Edited\n${read(file)}`);
  await bearer(open(file));
  expect(read(file)).toBe(`# Edited\n${whole()}`);
});

test('a new refresh token is saved even if no id-token comes with it', async () => {
  const file = save();
  login.withIdToken = false;
  await expect(bearer(open(file))).rejects.toThrow('the provider returned no id_token');
  login.withIdToken = true;
  await expectKubectlToRefresh(file);
});

test('the tokens are saved if the deadline passes before the answer', async () => {
  const file = save();
  const { asked, release } = holdAnswer();
  const check = start(file, [...CHECK, '--timeout', '5s']);
  await asked();
  await until('the check has given up', () => check.log().includes('"unknown"'));
  release();
  expect((await check.exited).code).toBe(3);
  await expectKubectlToRefresh(file);
});

test.each(['check', 'inventory'])('the tokens are saved if %s is interrupted before the answer', async (command) => {
  const file = save();
  const { asked, release } = holdAnswer();
  const running = start(file, [command, '--cover', 'nodes']);
  await asked();
  running.signal('SIGINT');
  release();
  expect((await running.exited).code).toBe(130);
  await expectKubectlToRefresh(file);
});

test.each(['link', 'config'])('no refresh is made while %s.lock is held', async (locked) => {
  const file = save();
  const link = `${dirname(file)}/link`;
  symlinkSync(file, link);
  const lock = save('', `${locked}.lock`);
  utimesSync(lock, 1, 1);
  await expect(bearer(open(link))).rejects.toThrow(`${lock} exists. If no kubectl is running, delete it`);
  expect([login.refreshes, readdirSync(dirname(file)).sort()]).toEqual([0, ['config', 'link', basename(lock)].sort()]);
  rmSync(lock);
  expect(await bearer(open(link))).toBe(`Bearer ${login.idToken}`);
});

test.each([
  ['file', (file: string) => file],
  ['folder', dirname],
])('no refresh is made if the %s is read-only', async (_, pathOf) => {
  const file = save();
  chmodSync(pathOf(file), 0o500);
  const withoutPrivilege = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override'] : [];
  const { code, stdout } = await start(file, CHECK, withoutPrivilege).exited;
  chmodSync(pathOf(file), 0o700);
  expect([code, login.refreshes, existsSync(`${file}.lock`)]).toEqual([3, 0, false]);
  expect(stdout).toMatch(/was not refreshed.*permission denied. Make the file and its folder writable/);
  expect(stdout).not.toContain(login.refreshToken);
  await expectKubectlToRefresh(file);
});

test('no refresh is made for a kubeconfig from a pipe', async () => {
  const file = save();
  await run(['mkfifo', `${file}.pipe`]);
  const writer = launch(['cp', file, `${file}.pipe`]);
  await expect(bearer(open(`${file}.pipe`))).rejects.toThrow('the kubeconfig is not a file');
  expect([login.refreshes, (await writer.exited).code]).toEqual([0, 0]);
});

test('a stored kubeconfig is used while its id-token lasts, and is never refreshed', async () => {
  const stored = () => accessFromKubeconfigText(whole(), { name: 'secret prod', allowLocal: false });
  await expect(bearer(stored())).rejects.toThrow(/^secret prod:.*not a file. Use .*"rotawatch credential"/);
  login.idToken = jwt(9_999_999_999);
  expect([await bearer(stored()), login.refreshes]).toEqual([`Bearer ${login.idToken}`, 0]);
});
