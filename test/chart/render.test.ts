import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { buildProgram } from '../../cli/program.ts';
import { grantByProfile } from '../../shared/commands/rbac/grant.ts';
import { renderManifest } from '../../shared/commands/rbac/manifest.ts';
import { parseConfig } from '../../shared/config/load.ts';
import { clusterSpec } from '../../shared/model/cluster.ts';
import { secretsOf, writtenUrlOf } from '../../shared/notify/webhook-secrets.ts';
import { newHome } from '../cli/run.ts';
import { CHART, helmIn, objectsIn, ofKind, TABLE } from './render.ts';

const home = newHome();
const { helm, render, valuesFlag } = helmIn(home);
afterAll(() => home.remove());

const EVERYTHING = readFileSync('test/chart/everything.yaml', 'utf8');
const ROLE = 'arn:aws:iam::111122223333:role/rotawatch-prod';
const reportTo = { table: TABLE, cluster: 'prod' };

const kindsOf = (objects) => [...new Set(objects.map(({ kind }) => kind))].filter((kind) => !/Role/.test(kind)).sort();
const podOf = (objects) => ofKind(objects, 'Deployment')[0].spec.template;
const containerOf = (objects) => podOf(objects).spec.containers[0];
const variablesOf = (objects) => Object.fromEntries(containerOf(objects).env.map(({ name, value }) => [name, value]));
const configOf = (objects) =>
  parseConfig(Buffer.from(ofKind(objects, 'ConfigMap')[0].data['rotawatch.yaml']), '/etc/rotawatch/rotawatch.yaml');
const parses = (args) => buildProgram({ parseOnly: true }).parseAsync(args, { from: 'user' });

test.each([
  ['its defaults', {}],
  ['everything on', EVERYTHING],
  ['reportTo', { reportTo: { ...reportTo, roleArn: ROLE } }],
])('helm lint --strict passes with %s', async (_, values) => {
  expect(await helm('lint', '--strict', CHART, ...valuesFlag(values))).toContain('0 chart(s) failed');
});

test('this cluster can name the region of its load balancers, and nothing else in its place', async () => {
  const values = (aws) => ({ clusterName: 'prod', config: { clusters: [{ name: 'prod', aws }] } });
  const aws = { region: 'eu-west-1', roleArn: ROLE };
  expect(configOf(await render(values(aws))).clusters).toMatchObject([{ source: { type: 'kubeconfig' }, aws }]);
  await expect(render(values({ roleArn: ROLE }))).rejects.toThrow(/region/);
});

test.each([
  ['reportSchedule: off', 'off'],
  ['reportSchedule: "off"', 'off'],
  ['reportSchedule: cron(30 6 ? * MON-FRI *)', 'cron(30 6 ? * MON-FRI *)'],
])('the summary follows the value %s', async (line, expected) => {
  expect(configOf(await render(`config:\n  ${line}\n`)).reportSchedule).toBe(expected);
});

test('by default it is one service on a volume, whose command and configuration rotawatch takes', async () => {
  const objects = await render();
  expect(kindsOf(objects)).toEqual(['ConfigMap', 'Deployment', 'PersistentVolumeClaim', 'Service', 'ServiceAccount']);
  expect(ofKind(objects, 'Deployment')).toMatchObject([
    { metadata: { name: 'rotawatch-checker' }, spec: { replicas: 1, strategy: { type: 'Recreate' } } },
  ]);
  const { args, image, securityContext } = containerOf(objects);
  await parses(args);
  expect(args).toContain('--watch-config');
  expect(image).toBe(`rotawatch:${JSON.parse(readFileSync('package.json', 'utf8')).version}`);
  expect(securityContext.readOnlyRootFilesystem).toBe(true);
  expect(configOf(objects)).toMatchObject({ clusters: [{ name: 'in-cluster', source: { type: 'kubeconfig' } }] });
  expect(variablesOf(objects)).toMatchObject({
    ROTAWATCH_HELM_RELEASE: 'rotawatch-system/rotawatch',
    AWS_EC2_METADATA_DISABLED: 'true',
  });
  expect(podOf(objects).metadata).toMatchObject({
    labels: { 'sidecar.istio.io/inject': 'false', 'istio.io/dataplane-mode': 'none' },
    annotations: { 'linkerd.io/inject': 'disabled' },
  });
});

test('a change of config changes the ConfigMap, and does not replace the pod', async () => {
  const [before, after] = await Promise.all([render(), render({ config: { grace: '20m' } })]);
  expect(configOf(after).clusters[0].policy.grace.reload).toBe(20 * 60_000);
  expect(podOf(after)).toEqual(podOf(before));
});

test('with everything on, each value arrives, and only the Service shows the pages', async () => {
  const objects = await render(EVERYTHING);
  const given = parse(EVERYTHING);
  expect(kindsOf(objects).join(' ')).toBe(
    'ConfigMap Deployment Namespace NetworkPolicy PersistentVolumeClaim PrometheusRule Service ServiceAccount ServiceMonitor',
  );
  expect(ofKind(objects, 'Service')[0].spec.type).toBe('ClusterIP');
  const { tolerations, affinity, priorityClassName, imagePullSecrets, nodeSelector } = given;
  expect(podOf(objects)).toMatchObject({
    metadata: { labels: given.podLabels, annotations: given.podAnnotations },
    spec: { tolerations, affinity, priorityClassName, imagePullSecrets, nodeSelector },
  });
  expect(podOf(objects).spec.volumes).toContainEqual(given.extraVolumes[0]);
  expect(containerOf(objects)).toMatchObject({
    image: 'registry.example.com:5000/tools/rotawatch:1.10',
    envFrom: given.envFrom,
    env: expect.arrayContaining(given.extraEnv),
    volumeMounts: expect.arrayContaining(given.extraVolumeMounts),
  });
  expect(configOf(objects)).toMatchObject({
    notify: { webhooks: [{ url: { env: 'SLACK_WEBHOOK' } }] },
    clusters: [{ name: 'prod', labels: { release: '1.10' }, endpoints: [{ name: 'shop' }] }, { name: 'edge' }],
  });
  expect(ofKind(objects, 'NetworkPolicy')[0].spec).toMatchObject({
    ingress: [{ from: [{ podSelector: {} }, given.networkPolicy.from[0]] }],
    egress: [{}],
  });
});

test('a NetworkPolicy with no peers admits nobody', async () => {
  const [{ spec }] = ofKind(await render({ networkPolicy: { enabled: true, scraper: [] } }), 'NetworkPolicy');
  expect([spec.policyTypes, spec.ingress]).toEqual([['Ingress', 'Egress'], undefined]);
});

test('a list or a map that is left empty is an empty one', async () => {
  const empty = Object.entries(parse(readFileSync(`${CHART}/values.yaml`, 'utf8')))
    .filter(([, value]) => /^(\[\]|\{\})$/.test(JSON.stringify(value)))
    .map(([key]) => [key, null]);
  const values = { ...Object.fromEntries(empty), rbac: { cover: null, secretsIn: null, endpoints: null } };
  expect(await render(values)).toEqual(await render());
});

test('existing objects take the place of its own', async () => {
  const objects = await render({
    existingConfigMap: 'mine',
    persistence: { existingClaim: 'disk' },
    serviceAccount: { create: false, name: 'account' },
    rbac: { create: false },
  });
  expect(objects.map(({ kind }) => kind)).toEqual(['Service', 'Deployment']);
  expect(podOf(objects).spec).toMatchObject({
    serviceAccountName: 'account',
    volumes: [{ configMap: { name: 'mine' } }, { persistentVolumeClaim: { claimName: 'disk' } }, { name: 'tmp' }],
  });
});

test('with reportTo it has no volume, and the service account that the stack trusts', async () => {
  const objects = await render({ reportTo }, { release: 'certs' });
  expect(kindsOf(objects)).toEqual(['Deployment', 'Service', 'ServiceAccount']);
  expect(podOf(objects).spec.volumes).toBeUndefined();
  expect(podOf(objects).spec.serviceAccountName).toBe('rotawatch-checker');
  await parses(containerOf(objects).args);
  expect(containerOf(objects).args.slice(-4)).toEqual(['--report-to', TABLE, '--cluster', 'prod']);
  expect(variablesOf(objects)).toEqual({
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_REGION: 'eu-west-1',
    ROTAWATCH_HELM_RELEASE: 'rotawatch-system/certs',
  });
});

test("with a role it projects a token for STS, and a table's name goes with its region", async () => {
  const objects = await render({
    clusterName: 'prod',
    reportTo: { table: 'fleet', region: 'eu-north-1', roleArn: ROLE },
  });
  const { args, volumeMounts } = containerOf(objects);
  const [{ serviceAccountToken }] = podOf(objects).spec.volumes[0].projected.sources;
  await parses(args);
  expect(args.slice(-6)).toEqual(['--report-to', 'fleet', '--cluster', 'prod', '--region', 'eu-north-1']);
  expect(serviceAccountToken.audience).toBe('sts.amazonaws.com');
  expect(variablesOf(objects)).toMatchObject({
    AWS_REGION: 'eu-north-1',
    AWS_ROLE_ARN: ROLE,
    AWS_WEB_IDENTITY_TOKEN_FILE: `${volumeMounts[0].mountPath}/${serviceAccountToken.path}`,
  });
});

test.each([
  ['elsewhere', {}, [], 65532],
  ['where OpenShift is detected', {}, ['--api-versions', 'security.openshift.io/v1'], undefined],
  ['where OpenShift is named', { rbac: { profile: 'hosted-openshift' } }, [], undefined],
])("the pod's user and group %s", async (_, values, flags, id) => {
  const { runAsNonRoot, runAsUser, runAsGroup, fsGroup } = podOf(await render(values, { flags })).spec.securityContext;
  expect([runAsNonRoot, runAsUser, runAsGroup, fsGroup]).toEqual([true, id, id, id]);
});

test('no object has the name of one of another release, or of rotawatch rbac', async () => {
  const spec = clusterSpec({ name: 'prod', source: { type: 'kubeconfig' } });
  const releases = await Promise.all([
    render(),
    render({}, { namespace: 'other' }),
    render({}, { namespace: 'a-b', release: 'c' }),
    render({}, { namespace: 'a', release: 'b-c' }),
  ]);
  const names = [
    ...releases.flat(),
    ...objectsIn(renderManifest(grantByProfile('kubeadm', spec, { secrets: true }))),
  ].map(({ kind, metadata }) => [kind, metadata.namespace, metadata.name].join('/'));
  expect(names).toEqual([...new Set(names)]);
});

test.each([
  [{ persistance: {} }, 'persistance'],
  [{ rbac: { portforward: true } }, 'portforward'],
  [{ rbac: { cover: ['nodes', 'none'] } }, 'none cannot stand beside another word'],
  [{ rbac: { secretsIn: ['Shop'] } }, '/rbac/secretsIn/0'],
  [{ rbac: { create: null } }, "missing property 'create'"],
  [{ service: { type: 'LoadBalancer' } }, 'service'],
  [{ image: { tag: 'latest' } }, 'image.tag cannot be latest'],
  [{ image: { repository: 'registry.example.com/rotawatch:1' } }, '/image/repository'],
  [{ config: { grce: '1m' } }, 'grce'],
  ['config: { labels: { release: 1.10 } }', '/config/labels/release'],
  [{ config: { state: 'other.db' } }, 'config.state cannot be given'],
  [{ config: { accounts: { id: '111122223333', region: 'eu-west-1' } } }, 'give reportTo'],
  [{ config: { clusters: [{ name: 'prod' }] } }, 'Give both the same name'],
  [{ clusterName: 'prod', config: { clusters: [{ name: 'prod', context: 'admin' }] } }, 'Take out its context'],
  [{ config: { notify: { webhooks: { format: 'json', url: 'https://example.com' } } } }, 'clusterName is missing'],
  [{ config: { extraCas: '-----BEGIN EC PRIVATE KEY-----' } }, 'holds a private key'],
  [{ config: { grace: '1m' }, existingConfigMap: 'mine' }, 'not both'],
  [{ config: { grace: '1m' }, reportTo }, "the settings are the stack's"],
  [{ reportTo: { table: TABLE } }, 'reportTo.cluster is missing'],
  [{ reportTo, clusterName: 'other' }, 'differ'],
  [{ reportTo: { cluster: 'prod' } }, 'reportTo.table is missing'],
  [{ reportTo: { ...reportTo, table: 'fleet' } }, 'Give its ARN, or reportTo.region'],
  [{ reportTo: { ...reportTo, region: 'us-east-1' } }, 'is of eu-west-1'],
  [{ rbac: { canary: { namespace: 'rotawatch-system' } } }, "cannot be in the release's namespace"],
  [{ serviceAccount: { create: false } }, 'serviceAccount.name is missing'],
  [{ prometheusRule: { enabled: true } }, 'prometheusRule.job'],
  [{ clusterName: 'prod', config: { notify: { email: ['a@example.com'] } } }, 'only a stack sends email'],
  [{ every: '7d1s' }, 'at most 7d'],
])('%j is refused', (values, cause) =>
  expect(render(values).catch(({ message }) => message)).resolves.toContain(cause),
);

test.each([
  { url: 'https://hooks.slack.com/services/sesame' },
  { url: 'https://user:sesame@example.com/' },
  { url: 'https://example.com/?a=1&api_key=sesame' },
  { url: 'https://example.com/?sig=sesame' },
  { url: 'https://example.com/hook/sesame0123456789abcdef' },
  { url: 'https://example.com/sesame/3fa85f64-5717-4562-b3fc-2c963f66afa6' },
  { url: 'https://example.com/', headers: { 'X-Api-Key': 'sesame' } },
  { url: 'https://example.com/', headers: { 'X-Other': 'Bearer sesame' } },
  { format: 'pagerduty', routingKey: 'sesame'.padEnd(32, '0') },
  { url: 'http://alertmanager0123456789abcdef.monitoring:9093/?design=a', headers: { 'X-Scope-OrgID': 'a' } },
  { url: { env: 'URL' }, headers: { Authorization: { env: 'TOKEN' } } },
])('the webhook %j is refused, without its secret, if rotawatch finds one written in it', async (given) => {
  const webhook = { format: 'json', ...given };
  const isWritten = secretsOf(webhook, writtenUrlOf(webhook)).some(({ isInVariable }) => !isInVariable);
  const refusal = await render({ clusterName: 'prod', config: { notify: { webhooks: [webhook] } } }).then(
    () => '',
    ({ message }) => message,
  );
  expect(refusal).toMatch(isWritten ? /webhooks\[0\]\.\S+ is a secret/ : /^$/);
  expect(refusal).not.toContain('sesame');
});

test("the manual's values render, and it names every value", async () => {
  const page = readFileSync('docs/helm.md', 'utf8');
  const examples = [...page.matchAll(/^ *```yml\n(.*?)^ *```/gms)].map(([, text]) => text);
  expect(examples.length).toBeGreaterThan(3);
  for (const text of examples) expect(ofKind(await render(text), 'Deployment')).toHaveLength(1);
  const { rbac, ...others } = parse(readFileSync(`${CHART}/values.yaml`, 'utf8'));
  const names = [...Object.keys(others), ...Object.keys(rbac).map((key) => `rbac.${key}`)];
  expect(names.filter((name) => !new RegExp(`\`${name}[\`.]`).test(page))).toEqual([]);
});
