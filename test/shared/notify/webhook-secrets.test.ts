import { describe, expect, test } from '@jest/globals';
import { secretProblems } from '../../../infra/written-secrets.ts';
import { parseConfig } from '../../../shared/config/load.ts';
import { sendTestAlert } from '../../../shared/notify/announce.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { cluster, notice, raise } from '../store/samples.ts';
import { useOutbox } from './outbox-rig.ts';

const rig = useOutbox();
const KEY = 'SECRET0123456789abcdef0123456789';
const PLAIN = 'http://hooks.example.test';

/** Each is the rest of a webhook whose URL starts with `origin`. */
const withSecrets = (origin: string): [string, object][] => [
  ['the user or password in the URL', { url: origin.replace('//', '//me:SECRET@') }],
  ['the user or password in the URL', { url: origin.replace('//', '//SECRET@') }],
  ['the token in the URL', { url: `${origin}/?access_token=SECRET` }],
  ['the token in the URL', { url: `${origin}/?api-version=1&sig=SECRET` }],
  ['the token in the URL', { url: `${origin}/hooks/${KEY}` }],
  ['the token in the URL', { url: `${origin}/SECRET/3fa85f64-5717-4562-b3fc-2c963f66afa6` }],
  ['the routing key', { url: origin, format: 'pagerduty', routingKey: KEY }],
  ['the header Authorization', { url: origin, headers: { Authorization: 'SECRET' } }],
  ['the header X-JWT', { url: origin, headers: { 'X-JWT': 'SECRET' } }],
  ['the header X-Caller', { url: origin, headers: { 'X-Caller': 'Bearer SECRET' } }],
];
const withNone = (origin: string) => ({
  url: `${origin}/alertmanager-production-us-east-1/api/v2/alerts?tenant=web`,
  headers: { 'X-Scope-OrgID': 'web' },
});

describe('a stack', () => {
  const problemsOf = (webhook: object, more = {}) => [
    ...secretProblems({ webhooks: [{ format: 'json', ...webhook }], ...more }),
  ];

  test.each([
    ...withSecrets('https://hooks.example.test'),
    ['the Slack URL', { url: 'https://hooks.slack.com/services/T0/B0/SECRET' }],
    ['the Slack URL', { url: 'https://HOOKS.slack-gov.com./triggers/SECRET', format: 'alertmanager' }],
    ['the Slack URL', { url: 'https://chat.example.test/SECRET', format: 'slack' }],
  ])('refuses %s in %j, and names the way out', (what, webhook) => {
    const problems = problemsOf(webhook);
    expect(problems).toEqual([expect.stringMatching(`^webhook 1: ${what} .*env: NAME.*webhooks/rotawatch/NAME`)]);
    expect(problems[0]).not.toContain('SECRET');
  });

  test('takes secrets in variables, and a webhook that has none', () => {
    const headers = { Authorization: { env: 'TOKEN' } };
    expect(problemsOf({ format: 'slack', url: { env: 'URL' }, headers })).toEqual([]);
    expect(problemsOf({ format: 'pagerduty', routingKey: { env: 'KEY' } })).toEqual([]);
    expect(problemsOf(withNone(PLAIN), { runbookUrl: 'https://wiki.example.test/?spaceKey=OPS' })).toEqual([]);
  });

  test("refuses a password in the runbook's URL", () => {
    const problems = problemsOf(withNone(PLAIN), { runbookUrl: 'https://me:SECRET@wiki.example.test' });
    expect(problems).toEqual([expect.stringMatching(/^(?!.*SECRET).*runbookUrl/)]);
  });

  test('refuses a secret over http in a configuration that a program made', () => {
    const webhook = { url: PLAIN, headers: { Authorization: { env: 'TOKEN' } } };
    expect(problemsOf(webhook)).toEqual([expect.stringContaining('allowCleartextSecrets')]);
  });
});

describe('the configuration', () => {
  const loading = (webhook: object) => () =>
    parseConfig(
      JSON.stringify({ clusters: [{ name: 'a' }], notify: { webhooks: [{ format: 'json', ...webhook }] } }),
      '/rotawatch.yaml',
    );
  const headers = { Authorization: { env: 'TOKEN' } };

  test.each(withSecrets(PLAIN))('refuses %s in %j, unless that is meant', (what, webhook) => {
    expect(loading(webhook)).toThrow(new RegExp(`${what} would be sent unencrypted.*allowCleartextSecrets: true`));
    expect(loading(webhook)).not.toThrow(/SECRET/);
    expect(loading({ ...webhook, allowCleartextSecrets: false })).toThrow('unencrypted');
    expect(loading({ ...webhook, allowCleartextSecrets: true })).not.toThrow();
  });

  test.each([
    ...['localhost.example.test', '127.0.0.1.example.test', 'a.localhost', 'localhost.', '0.0.0.0', '[::]'],
    ...['128.0.0.1', '[::2]', 'example.test/@localhost', 'example.test#@127.0.0.1'],
  ])('does not take %s for loopback', (host) => {
    expect(loading({ url: `HTTP://${host}`, headers })).toThrow('unencrypted');
  });

  test.each(['https://example.test', 'http://LocalHost:9093', 'http://127.8.0.1', 'http://[::1]:9093'])(
    'takes a secret for %s',
    (url) => expect(loading({ url, headers })).not.toThrow(),
  );

  test('takes http for a webhook with no secret', () => {
    expect(loading(withNone(PLAIN))).not.toThrow();
  });
});

/** The receiver is also the proxy, so that a request which is wrongly made goes nowhere else. */
describe('a URL that is known only at delivery', () => {
  const channelsOf = ({ url, ...rest }, options = {}) =>
    channelsFor(
      { webhooks: [{ format: 'json', ...rest, url: { env: 'URL' } }] },
      { env: { URL: url, TOKEN: 'SECRET', HTTP_PROXY: rig.receiver.url, NO_PROXY: '', no_proxy: '' }, ...options },
    );
  const fromVariable = { url: PLAIN, headers: { 'X-Caller': { env: 'TOKEN' } } };

  test.each([...withSecrets(PLAIN), ['the header X-Caller', fromVariable]])(
    'gets nothing with %s in %j, and its notices wait until that is meant',
    async (what, webhook) => {
      await raise(rig.store, cluster('prod'), [notice('n1')]);
      const errors = [expect.stringMatching(`^(?!.*SECRET)webhook 1 .*${what} would be sent unencrypted`)];
      expect(await drainOutbox(rig.store, channelsOf(webhook))).toMatchObject({ waiting: 1, parked: 0, errors });
      expect(await sendTestAlert(channelsOf(webhook))).toEqual({ sent: [], errors });
      expect(rig.receiver.requests).toEqual([]);

      const meant = channelsOf({ ...webhook, allowCleartextSecrets: true });
      expect(await drainOutbox(rig.store, meant)).toMatchObject({ sent: 1, waiting: 0, kept: 0, errors: [] });
      expect(JSON.stringify(rig.receiver.taken)).toContain('f-n1');
    },
  );

  test('is refused before a relay gets the request', async () => {
    const relayed = [];
    const exchangeIn = () => async (request) => relayed.push(request) && { status: 200 };
    const { errors } = await sendTestAlert(channelsOf({ ...fromVariable, network: 'private' }, { exchangeIn }));
    expect([errors, relayed]).toEqual([[expect.stringContaining('unencrypted')], []]);
  });

  test('on loopback gets its secret, which follows no redirect', async () => {
    rig.receiver.answer = () => ({ status: 307, headers: { location: `${rig.receiver.url}/elsewhere` } });
    const { errors } = await sendTestAlert(channelsOf({ ...fromVariable, url: `${rig.receiver.url}/a` }));
    expect(errors).toEqual([expect.stringContaining('Redirects are not followed')]);
    expect(rig.receiver.requests).toMatchObject([{ path: '/a', headers: { 'x-caller': 'SECRET' } }]);
  });
});
