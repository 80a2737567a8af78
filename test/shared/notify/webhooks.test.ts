import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseConfig } from '../../../shared/config/load.ts';
import { MINUTE } from '../../../shared/model/time.ts';
import { publishText, sendTestAlert } from '../../../shared/notify/announce.ts';
import { exchangeWith } from '../../../shared/notify/channels/http-exchange.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { poster } from '../../../shared/notify/channels/post.ts';
import { webhookVariables } from '../../../shared/notify/channels/secret-values.ts';
import { slackChannel } from '../../../shared/notify/channels/slack.ts';
import { listUndelivered } from '../../../shared/notify/outbox-listing.ts';
import { cluster, notice, raise, silence, T0 } from '../store/samples.ts';
import { next, useOutbox } from './outbox-rig.ts';
import { ROUTING_KEY as KEY, pagerDutyService } from './pagerduty.ts';

const rig = useOutbox();
const { drain, hook } = rig;
const prod = cluster('prod', { labels: { team: 'web' } });
const firing = notice('n1', { area: 'ingress', namespace: 'shop' });

describe('Slack', () => {
  /** Slack cuts a text at 4,000 characters. Gives the parts that would not be whole code blocks. */
  const broken = (texts: string[]) =>
    texts.flatMap((text) => text.match(/.{1,4000}/gs)).filter((part) => !/^```\n(?:(?!```)[^<>])*\n```$/.test(part));

  test('gets a notice of 6,000 characters whole, in posts that it does not split', async () => {
    const evidence = Array.from({ length: 100 }, (_, index) => `fact ${index} *bold* <!channel> ${'x'.repeat(25)}.`);
    await raise(rig.store, prod, [notice('n1', { evidence })]);
    await drain([hook('slack', '/a')]);
    const texts = rig.bodies('/a').map(({ text }) => text);
    expect([texts.length, broken(texts)]).toEqual([2, []]);
    expect(texts.join().match(/fact \d+ /g)).toHaveLength(100);
    expect(texts[1]).toContain('rotawatch silence add');
  });

  test('whatever the text', async () => {
    const run = fc.tuple(fc.constantFrom('&', '`', '<', '\n', 'a', '😀'), fc.integer({ min: 1, max: 3000 }));
    const property = fc.asyncProperty(fc.array(run, { maxLength: 8 }), async (runs) => {
      const texts = [];
      const post = async ({ text }) => texts.push(text) && { type: 'sent' };
      const body = runs.map(([character, count]) => character.repeat(count)).join('');
      await slackChannel({ id: 'a', name: 'a', filter: {} }, post, {}).announce({ subject: 'Daily', body });
      expect(broken(texts)).toEqual([]);
    });
    await fc.assert(property, { seed: 1 });
  });
});

describe('PagerDuty', () => {
  /** The limit of 120 a minute is scaled to 2 a second. */
  function actAsPagerDuty() {
    const { open, answer } = pagerDutyService();
    const times: number[] = [];
    rig.receiver.answer = (request) => {
      times.push(performance.now());
      if (times.filter((at) => at > performance.now() - 1000).length > 2)
        return { status: 429, headers: { 'retry-after': '60' } };
      return answer(request);
    };
    return open;
  }
  const pagerDuty = () => [hook('pagerduty', '/v2/enqueue', { routingKey: { env: 'KEY' } })];

  test('has an alert for each finding until it resolves or is absorbed, within the rate limit', async () => {
    const open = actAsPagerDuty();
    const [long, effect] = [notice('long', { summary: 'é'.repeat(3000), severity: 'warning' }), notice('effect')];
    await raise(rig.store, prod, [firing, long, effect]);
    expect(await drain(pagerDuty(), { env: { KEY } })).toMatchObject({ sent: 3, errors: [] });
    expect(open.get('f-n1')).toMatchObject({
      ...{
        summary: 'prod: rotation-not-reflected: 2 of 3 replicas still serve the old api-cert.',
        severity: 'critical',
      },
      custom_details: { area: 'ingress', namespace: 'shop', details: expect.stringContaining('oc patch') },
    });
    await raise(rig.store, prod, [next(firing, 'resolved')], [long.finding]);
    expect(await drain(pagerDuty(), { env: { KEY } })).toMatchObject({ sent: 2, errors: [] });
    expect([...open.keys()]).toEqual(['f-long']);
  });

  test.each([
    [{}, 'the variable KEY is not set'],
    [{ KEY: 'SECRET' }, 'the variable KEY is not a key of 32 characters'],
    [{ KEY: KEY.replace('0', '1') }, 'HTTP 400 Bad Request. The receiver does not know this webhook.'],
  ])('with the variables %j keeps the notice, and says why', async (env, cause) => {
    actAsPagerDuty();
    await raise(rig.store, prod, [firing]);
    expect(await drain(pagerDuty(), { env })).toMatchObject({
      waiting: 1,
      errors: [`webhook 1 (pagerduty): ${cause}`],
    });
  });

  test('gets a test alert, and no summary', async () => {
    const open = actAsPagerDuty();
    const channels = channelsFor({ webhooks: pagerDuty() }, { env: { KEY } });
    expect((await sendTestAlert(channels)).errors).toEqual([]);
    await publishText(channels, { subject: 'Daily', body: 'text' });
    expect([...open.values()]).toMatchObject([{ summary: '[test] rotawatch test alert' }]);
  });
});

describe('Alertmanager', () => {
  const alerts = () => rig.receiver.taken.splice(0).flatMap(({ body }) => JSON.parse(body));
  const states = () => alerts().map(({ endsAt }) => (Date.parse(endsAt) > T0 + 60 * MINUTE ? 'active' : 'ended'));
  const sentAt = async (minutes: number, webhooks = [hook('alertmanager', '/am')]) => {
    expect((await drain(webhooks, { at: T0 + minutes * MINUTE })).errors).toEqual([]);
    return states();
  };

  test('gets a resolve again for five minutes', async () => {
    await raise(rig.store, prod, [firing]);
    expect(await sentAt(0)).toEqual(['active']);
    await raise(rig.store, prod, [next(firing, 'resolved')]);
    for (const minutes of [1, 2, 6]) expect(await sentAt(minutes)).toEqual(['ended']);
    for (const minutes of [7, 20]) expect(await sentAt(minutes)).toEqual([]);
  });

  test('loses a silenced alert at the next drain, before any check, and has it back afterwards', async () => {
    await raise(rig.store, prod, [firing]);
    await sentAt(0);
    await rig.store.putSilence({ ...silence('other rule', T0 + 30 * MINUTE), rules: ['leader-lost'] });
    await rig.store.putSilence({ ...silence('other namespace', T0 + 30 * MINUTE), namespace: ['bank'] });
    expect(await sentAt(1)).toEqual([]);
    await rig.store.putSilence(silence('s1', T0 + 30 * MINUTE));
    expect([await sentAt(2), await sentAt(20), await sentAt(31)]).toEqual([['ended'], [], ['active']]);
  });

  test('goes on renewing after its password and its filter are edited', async () => {
    const withPassword = (password: string, more = {}) => [
      { format: 'alertmanager', url: rig.receiver.url.replace('//', `//me:${password}@`), ...more },
    ];
    await raise(rig.store, prod, [firing]);
    await sentAt(0, withPassword('old'));
    expect(await sentAt(6, withPassword('new', { labels: { team: 'other' } }))).toEqual(['active']);
    expect(rig.receiver.requests.at(-1).headers.authorization).toBe(`Basic ${btoa('me:new')}`);
  });

  test("renews other clusters' alerts while one's state cannot be read, and ends none", async () => {
    for (const name of ['broken', 'fine']) await raise(rig.store, cluster(name), [notice(name)]);
    await sentAt(0);
    const loadSummary = (key: string) =>
      key === 'broken' ? Promise.reject(new Error('corrupt')) : rig.store.loadSummary(key);
    const options = { at: T0 + 10 * MINUTE, store: { ...rig.store, loadSummary } };
    await expect(drain([hook('alertmanager', '/am')], options)).rejects.toThrow(/broken.*corrupt/);
    expect(alerts().map(({ labels }) => labels.cluster)).toEqual(['fine']);
    expect(await sentAt(20)).toEqual(['active', 'active']);
  });

  test("renews other clusters' alerts when a firewall forbids one's, and says for how long", async () => {
    for (const name of ['a', 'forbidden', 'z']) await raise(rig.store, cluster(name), [notice(name)]);
    await sentAt(0);
    rig.receiver.answer = ({ body }) => (body.includes('forbidden') ? 403 : 200);
    const webhooks = [hook('alertmanager', '/am')];
    await drain(webhooks, { at: T0 + 6 * MINUTE });
    expect(alerts().map(({ labels }) => labels.cluster)).toEqual(['a', 'z']);
    expect(await drain(webhooks, { at: T0 + 8 * MINUTE })).toMatchObject({
      errors: ['webhook 1 (alertmanager): HTTP 403 Forbidden, so some alerts were not renewed'],
      upkeepFailingFor: 2 * MINUTE,
    });
  });

  test('costs the store the same for each notice, however many alerts are open', async () => {
    let bytes = 0;
    const count = (value) => {
      bytes += JSON.stringify(value ?? '').length;
      return value;
    };
    const store = {
      ...rig.store,
      receiverLogs: async (receiver) => count(await rig.store.receiverLogs(receiver)),
      replaceLog: (key, receiver, change) => rig.store.replaceLog(key, receiver, count(change)),
    };
    const costOf = async (prefix: string, clusters: number) => {
      for (let index = 0; index < clusters; index++) {
        const notices = Array.from({ length: 10 }, (_, each) => notice(`${prefix}${index}-${each}`));
        await raise(rig.store, cluster(prefix + index, { labels: { index: `${index}` } }), notices);
      }
      bytes = 0;
      expect(await drain([hook('alertmanager', '/am')], { store })).toMatchObject({ sent: 10 * clusters });
      return bytes;
    };
    const small = await costOf('a', 10);
    expect((await costOf('b', 100)) / small).toBeLessThan(13);
  });
});

test('every format carries the area and the namespace, and a runbook that leads somewhere', async () => {
  await raise(rig.store, prod, [firing]);
  await drain(['json', 'alertmanager', 'slack'].map((format) => hook(format, `/${format}`)));
  const owner = { area: 'ingress', namespace: 'shop' };
  const runbook = 'rotawatch explain rotation-not-reflected';
  expect(rig.bodies('/json')).toMatchObject([
    { schemaVersion: 1, type: 'notices', notices: [{ finding: owner, runbook }] },
  ]);
  expect(rig.bodies('/alertmanager')).toMatchObject([[{ labels: owner, annotations: { runbook } }]]);
  expect(rig.bodies('/slack')[0].text).toContain('Area: ingress\nNamespace: shop\n');
});

describe('secret values', () => {
  const headers = { Authorization: { env: 'TOKEN' }, 'X-Scope-OrgID': 'web' };

  test('headers are sent, without the line break that a file of secrets ends with', async () => {
    await raise(rig.store, prod, [firing]);
    await drain([hook('alertmanager', '/am', { headers })], { env: { TOKEN: 'Bearer SECRET\n' } });
    expect(rig.receiver.taken[0].headers).toMatchObject({ authorization: 'Bearer SECRET', 'x-scope-orgid': 'web' });
  });

  test('none is stored or reported, although the server repeats them', async () => {
    const written = [];
    const recording = ([name, call]) => [name, (...values) => written.push(values) && call(...values)];
    const store = Object.fromEntries(Object.entries(rig.store).map(recording));
    rig.receiver.answer = (request) => ({
      status: request.path.includes('json') ? 422 : 401,
      body: JSON.stringify(request),
    });
    await raise(rig.store, prod, [firing]);
    const webhooks = [
      hook('json', '/json?key=SECRET', { headers }),
      hook('pagerduty', '/pd', { routingKey: KEY }),
      hook('alertmanager', '/am', { headers: { 'X-Key': { env: 'BROKEN' } } }),
    ];
    const drained = await drain(webhooks, { store, env: { TOKEN: 'SECRET', BROKEN: 'SECRET\r\nX: y' } });
    expect(drained.errors).toHaveLength(3);
    expect(JSON.stringify([drained, written, await listUndelivered(rig.store)])).not.toContain('SECRET');
  });

  test('a stack reads each from a secret', () => {
    const fromVariables = { format: 'pagerduty', url: { env: 'URL' }, routingKey: { env: 'KEY' }, headers };
    expect(webhookVariables({ webhooks: [fromVariables] })).toEqual(['URL', 'KEY', 'TOKEN']);
  });
});

describe('in the configuration', () => {
  const load = (webhook: string) =>
    parseConfig(Buffer.from(`clusters: [{name: a}]\nnotify: {webhooks: [${webhook}]}`), '/rotawatch.yaml').notify
      .webhooks[0];

  test('PagerDuty needs no URL, and a filter may be one value', () => {
    expect(load('{format: pagerduty, routingKey: {env: KEY}, area: ingress}')).toEqual({
      ...{ format: 'pagerduty', url: 'https://events.pagerduty.com/v2/enqueue' },
      ...{ routingKey: { env: 'KEY' }, area: ['ingress'] },
    });
  });

  test.each([
    ['{format: json}', /needs a url/],
    ['{format: pagerduty}', /needs a routingKey/],
    ['{format: pagerduty, routingKey: SECRET}', /has 32 characters/],
    [`{format: json, url: "http://a.test", routingKey: ${KEY}}`, /only the format pagerduty/],
    ['{format: json, url: "http://a.test", headers: {Authorization: "SECRET\\nb"}}', /not one line/],
    ['{format: json, url: "http://a.test", headers: {"a b": SECRET}}', /no space or colon/],
    ['{format: json, url: "http://a.test", headers: {Content-Length: 1}}', /sets this header/],
    ['{format: json, url: "http://a.test", headers: ["Authorization: SECRET"]}', /headers/],
    ['{format: json, url: "http://a.test", headers: "Authorization: SECRET"}', /headers/],
    ['{format: json, url: "http://a.test", area: ingres}', /ingress/],
  ])('%s is refused, without its secret', (webhook, cause) => {
    expect(() => load(webhook)).toThrow(cause);
    expect(() => load(webhook)).not.toThrow(/SECRET/);
  });
});

describe('the request', () => {
  const post = (url: string, env = {}, limit?: number) =>
    poster({ url, allowCleartextSecrets: true }, {}, exchangeWith(env, limit))({}, new AbortController().signal);

  test("goes to HTTP_PROXY with the whole URL, and each one's credentials", async () => {
    await post('http://me:p%40ss@hooks.example.test/a?b', {
      http_proxy: rig.receiver.url.replace('//', '//via:word@'),
    });
    const headers = { authorization: `Basic ${btoa('me:p@ss')}`, 'proxy-authorization': `Basic ${btoa('via:word')}` };
    expect(rig.receiver.taken).toMatchObject([
      { path: 'http://hooks.example.test/a?b', headers: { ...headers, host: 'hooks.example.test' } },
    ]);
  });

  test('to this machine does not', async () => {
    await post(`${rig.receiver.url}/direct`, { HTTP_PROXY: rig.receiver.url });
    expect(rig.receiver.taken).toMatchObject([{ path: '/direct' }]);
  });

  test('names a proxy variable that it cannot use', async () => {
    const failing = post('http://hooks.example.test', { HTTP_PROXY: rig.receiver.url.replace('http', 'socks5') });
    await expect(failing).rejects.toThrow('HTTP_PROXY is not an http:// or https:// URL');
  });

  test('that gets no answer fails alone', async () => {
    rig.receiver.answer = () => new Promise(() => undefined);
    expect(await post(rig.receiver.url, {}, 50)).toEqual({ type: 'failed', cause: 'no answer within 50ms' });
  });
});
