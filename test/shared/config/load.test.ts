import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { parseAddress } from '../../../shared/config/endpoint-schema.ts';
import { defaultConfig, loadConfig, parseConfig } from '../../../shared/config/load.ts';
import { parseSchedule } from '../../../shared/config/schedule.ts';
import { parseSpec } from '../../../shared/config/spec.ts';
import { clusterSpec, DEFAULT_POLICY } from '../../../shared/model/cluster.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { createCa } from '../../lab/pki.ts';
import { SAVED_AS, scratch } from '../input/files.ts';
import { outcome } from '../input/fuzz.ts';
import { FULL, SMALL } from './samples.ts';

const { folder, write } = scratch();
const read = (text) => parseConfig(text, '/etc/rotawatch.yaml');
const errors = (text) => outcome(() => parseConfig(text, 'f'));

test('reads a cluster with an endpoint, without needing its kubeconfig', () => {
  expect(read(SMALL).clusters).toEqual([
    clusterSpec({
      name: 'prod',
      source: { type: 'kubeconfig', path: '/etc/prod.kubeconfig', context: 'admin' },
      labels: { team: 'platform' },
      endpoints: [
        {
          name: 'public-api',
          component: 'kube-apiserver',
          secret: { namespace: 'openshift-config', name: 'api-cert', key: 'tls.crt' },
          serverName: 'api.example.com',
          addresses: ['192.0.2.11:6443', '192.0.2.12:6443'],
        },
      ],
      policy: { grace: { reload: 10 * MINUTE, rollout: 10 * MINUTE } },
    }),
  ]);
});

test.each<[string, (text: string) => string | Buffer]>([
  ...SAVED_AS,
  ['JSON', (text) => JSON.stringify({ $schema: 'x', ...parse(text) }, null, '\t')],
  ['document markers', (text) => `---\n${text}---\n`],
  [
    'anchors',
    (text) => `x-base: &base { context: admin, name: other }\n${text.replace('context: admin', '<<: *base')}`,
  ],
  ['a duration in words', (text) => text.replace('10m', '10 minutes')],
  ['empty sections', (text) => `${text}rules:\nmaintenance:\nlabels:\n`],
])('%s changes nothing', (_, save) => expect(read(save(SMALL))).toEqual(read(SMALL)));

test("merges the fleet's settings and places each cluster", () => {
  const { clusters, discover, accounts, state, notify } = read(FULL);
  const [web, shop] = clusters;
  expect(web).toMatchObject({
    account: '012345678901',
    region: 'eu-west-1',
    stack: 'main',
    network: 'inside',
    source: { type: 'secretsManager', id: 'rotawatch/web', region: 'eu-west-1' },
    labels: { fleet: 'blue', team: 'web', tier: '1.10' },
    timeout: 20_000,
    skip: ['port-forward'],
    policy: {
      strict: true,
      interval: 5 * MINUTE,
      grace: { reload: 2 * MINUTE, rollout: HOUR },
      rules: { 'csr-pending': { enabled: true }, 'renewal-overdue': { lifeUsed: 0.95, severity: 'critical' } },
      maintenance: [{ days: ['fri', 'sat', 'sun'], start: '02:30' }],
    },
  });
  expect(web.canary).toBeUndefined();
  expect(shop).toMatchObject({
    account: '777788889999',
    region: 'us-west-2',
    stack: '444455556666-us-east-2',
    aws: { region: 'eu-north-1', roleArn: 'arn:aws:iam::777788889999:role/balancers', watcherRegion: 'us-east-2' },
    canary: { namespace: 'rotawatch' },
    policy: { interval: accounts[1].interval, maintenance: [], rules: { 'csr-pending': { enabled: false } } },
  });
  expect(discover).toMatchObject([
    { id: 'main:eks:eu-west-1:watch=yes', settings: { account: '012345678901', policy: { recordOnly: true } } },
  ]);
  expect(state).toBe('/etc/state.db');
  expect(notify.email).toEqual([
    { address: 'oncall@example.com' },
    { address: 'web@example.com', labels: { team: 'web' }, severity: ['critical'] },
  ]);
});

test('a cluster without a source uses the default kubeconfig, and ~ is the home folder', () => {
  expect(read('clusters: [{name: a}, {name: b, kubeconfig: ~/k}]').clusters.map(({ source }) => source)).toEqual([
    { type: 'kubeconfig' },
    { type: 'kubeconfig', path: join(homedir(), 'k') },
  ]);
  expect(defaultConfig().defaults.policy).toEqual(DEFAULT_POLICY);
});

test('reads extra CAs from files beside it and from text', async () => {
  const [a, b] = [await createCa(), await createCa()];
  write('ca/a.pem', a.cert);
  const path = write(
    'r.yaml',
    `extraCas: ca/a.pem\nclusters: [{name: x, extraCas: [${JSON.stringify(b.key + b.cert)}]}]`,
  );
  expect(loadConfig(path).clusters[0].extraCas).toEqual([a.cert, b.cert]);
  expect(() => loadConfig(join(folder, 'none.yaml'))).toThrow(/none.yaml: there is no such file/);
});

test('tells every problem at once, in the order of the file', () => {
  expect(
    errors('grace: 10\nclusters:\n  - name: a\n    kubeconifg: k\n  - name: a\n    account: x\n  - context: c\n'),
  ).toBe(
    [
      'f:1: grace: "10" is ambiguous without a unit: write 10s or 10m',
      'f:4: unknown key "kubeconifg"; did you mean "kubeconfig"?',
      'f:5: two clusters are named "a"; the first is on line 3',
      'f:6: no account is named "x"; there are no accounts',
      'f:7: the key "name" is missing',
    ].join('\n'),
  );
});

describe('refuses', () => {
  const one = 'accounts: [{id: 111122223333, region: us-east-1}]\n';
  const endpoint = (more) => `clusters: [{name: a, endpoints: [{name: e, component: c, ${more}}]}]`;
  test.each([
    ['# nothing', 'f:1: the file is empty'],
    ['- a', 'must be a map'],
    ['apiVersion: v1\nkind: Config', 'this is a kubeconfig'],
    ['clusters:\n\t- name: a', 'f:2: not valid YAML: it is indented with a tab'],
    ['grace: 1m\ngrace: 2m', 'f:2: the key "grace" is given twice'],
    ['grace: 1m\n---\ngrace: 2m', 'f:2: a second YAML document'],
    ['```yaml\ngrace: 1m\n```', 'f:1: not valid YAML: remove the Markdown fence'],
    ['strict: on\ngrace:\u00a01m\ntimeout: 1m', 'f:2: not valid YAML: it has a no-break space'],
    ['// mine\n{\n"grace": "1m"\n}', 'f:1: not valid YAML: a comment starts with #'],
    ['grace:', 'grace has no value'],
    ['grace: [1m]', 'grace must be a single value or a map'],
    ['grace: {relaod: 1m}', 'did you mean "reload"?'],
    ['clusters: [prod]', 'an item of clusters must be a map'],
    ['record_only: true', 'did you mean "recordOnly"?'],
    ['__proto__: {strict: true}', 'unknown key "__proto__"'],
    ['x-a: &a\n  profil: none\nclusters: [{<<: *a, name: a}, {<<: *a, name: b}]', 'f:2: unknown key "profil"'],
    ['profile: openshfit', 'did you mean "openshift"?'],
    ['strict: maybe', 'not true or false'],
    ['timeout: 0s', 'at least 1ms'],
    ['concurrency: 0', 'whole number from 1'],
    ['labels: {a=b: c}', 'the name of a label'],
    ['rules: {leader-lots: off}', 'did you mean "leader-lost"?'],
    ['rules: {certificate-expired: {after: 5m}}', 'unknown key "after"'],
    ['rules: {renewal-overdue: {lifeUsed: 85}}', 'such as 85%'],
    ['extraCas: [none.pem]', 'there is no such file'],
    ['notify: {sns: alerts}', 'not the ARN of a topic'],
    ['notify: {webhooks: [{format: slack, url: hooks.example.com/SECRET}]}', 'url: it is not an http or https URL'],
    ['maintenance: [{name: m, start: "24:00", duration: 1h}]', 'not a time'],
    ['maintenance: [{name: m, start: "1:00", duration: 8d}]', 'at most 7d'],
    ['maintenance: [{name: m, start: "1:00", duration: 1h, timeZone: Europe/Atlantis}]', 'not a time zone'],
    [
      'clusters: [{name: prod}]\nmaintenance: [{name: m, start: "1:00", duration: 1h, clusters: prd}]',
      'did you mean "prod"?',
    ],
    ['clusters: [{name: a, kubeconfig: k, eks: e}]', 'one source'],
    ['clusters: [{name: a, context: k, eks: e}]', 'no context'],
    ['clusters: [{name: "\\e[2J"}, {name: "\\e[2J"}]', 'named "\\x1b[2J"'],
    ['clusters: [{name: a, aws: {}}]', 'region'],
    ['clusters: [{name: a, aws: {region: Ireland}}]', 'not a region'],
    ['clusters: [{name: a, aws: {region: eu-west-1, roleArn: reader}}]', 'not the ARN of a role'],
    ['discover: [{recordOnly: true}]', 'either secretsManager or eks'],
    ['discover: [{secretsManager: a/}, {secretsManager: {prefix: a/}}]', 'finds the same clusters'],
    ['discover: [{eks: {tags: {}}}]', 'at least one tag'],
    ['accounts: [{id: 11112222333, region: us-east-1}]', '12 digits'],
    [`${one}clusters: [{name: a, kubeconfig: k}]`, 'cannot read a local kubeconfig'],
    [`${one}clusters: [{name: a, eks: e, network: n}]`, 'no network named "n"'],
    [FULL.replace('    account: 444455556666\n', ''), 'say which account'],
    [endpoint('addresses: []'), 'the list is empty'],
    [endpoint(`addresses: [${'a:1,'.repeat(5001)}]`), 'limit of 5000'],
    [endpoint('addresses: a:1, secret: api-cert'), 'namespace/name'],
    [endpoint('addresses: a:1, key: k'), 'needs a secret'],
    [endpoint('addresses: a:1, serverName: 192.0.2.1'), 'cannot send an IP address'],
  ])('%#: %j', (text, cause) => {
    expect(errors(text)).toContain(cause);
    expect(errors(text)).toMatch(/^f:\d+: .+$/);
  });
});

test.each([
  ['API.example.com:6443', /^api.example.com:6443$/],
  ['https://api.example.com/', /^api.example.com:443$/],
  ['https://[2001:DB8::1]:6443', /^\[2001:db8::1\]:6443$/],
  ['192.0.2.1', /has no port/],
  ['2001:db8::1:6443', /needs brackets/],
  ['192.0.2:6443', /not an address/],
  ['a:70000', /1 to 65535/],
  ['http://a:80', /does not use TLS/],
  ['https://a:1/healthz', /has a path/],
  ['https://me:pw@a:1', /^an address cannot hold a user name or a password$/],
])('the address %s', (given, result) => expect(outcome(() => parseAddress(given))).toMatch(result));

test.each([
  ['90 minutes', 'rate(90 minutes)', 90 * MINUTE],
  ['rate(1 hours)', 'rate(1 hour)', HOUR],
  ['cron(0/7 * * * ? *)', undefined, 7 * MINUTE],
  ['cron(0,10 22-2 * * ? *)', undefined, 20 * HOUR - 10 * MINUTE],
  ['cron(0/10 8-17 ? * MON-FRI *)', undefined, 62 * HOUR + 10 * MINUTE],
  ['cron(0 8 L * ? *)', undefined, 31 * DAY],
  ['cron(0 8 1W * ? *)', undefined, 33 * DAY],
  ['cron(0 8 ? * 6L *)', undefined, 35 * DAY],
  ['cron(0 8 ? * TUE#2 *)', undefined, 35 * DAY],
  ['cron(0 22-2/2 * * ? *)', undefined, 20 * HOUR],
  ['cron(0/90 * * * ? *)', undefined, HOUR],
  ['cron(0 8 ? * FRI-MON *)', undefined, 4 * DAY],
  ['cron(0 8 * NOV-FEB ? *)', undefined, 246 * DAY],
])('the schedule %s', (given, expression, interval) =>
  expect(parseSchedule(given)).toEqual({ expression: expression ?? given, interval }),
);

test.each([
  ['90s', /whole number of minutes/],
  ['*/5 * * * *', /not a schedule/],
  ['cron(*/5 * * * *)', /six fields/],
  ['cron(0 8 * * * *)', /must be \?/],
  ['cron(60 8 * * ? *)', /from 0 to 59/],
  ['cron(? 8 * * ? *)', /from 0 to 59/],
  ['cron(0 8 ? * 0 *)', /from 1 to 7/],
  ['cron(0 8 ? * 2#1,3#2 *)', /from 1 to 7/],
  ['cron(0 8 * JAN-FOO ? *)', /from 1 to 12/],
  ['cron(0 8 * * ? 30)', /from 1970 to 2199/],
  ['cron(0 8 30 2 ? *)', /never runs/],
])('refuses the schedule %s', (given, cause) => expect(() => parseSchedule(given)).toThrow(cause));

test('a cluster comes through a queue whole, and anything else is refused', () => {
  for (const { stack, network, ...spec } of [...read(FULL).clusters, ...read(SMALL).clusters]) {
    expect(parseSpec(JSON.parse(JSON.stringify({ ...spec, stack, network })))).toEqual(spec);
  }
  expect(() => parseSpec({ ...read(SMALL).clusters[0], timeout: '30s' })).toThrow(
    /does not describe a cluster: timeout/,
  );
  expect(() => parseSpec(null)).toThrow(/does not describe a cluster/);
});

test('a pod that is a release behind its stack checks the areas that it knows', () => {
  const sent = { ...read(SMALL).clusters[0], cover: ['ingress', 'an-area-of-the-next-release'] };
  expect(parseSpec(sent).cover).toEqual(['ingress']);
});
