import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { type Lab, startLab, until } from '../lab/index.ts';
import { base64 } from '../lab/kubeconfig.ts';
import { ensureNamespace, writeTlsSecret } from '../lab/objects.ts';
import { chain, DAY, fromNow, mint, withWrongKey } from '../lab/pki.ts';
import { defineKinds } from '../lab/workloads/index.ts';
import { sceneIn } from './by-command.ts';

const HOST = 'store.example.test';
const SECRET_NAMESPACE = 'projectcontour.io/tls-cert-namespace';
const PASSTHROUGH = { 'nginx.ingress.kubernetes.io/ssl-passthrough': 'true' };
const COMMAND = '$ kubectl delete namespace victim';

let lab: Lab;
const { create, controller, rotawatch, clear } = sceneIn(() => lab);

beforeAll(async () => {
  lab = await startLab({ layout: 'plain', apiservers: 1, schedulers: 0 });
  await defineKinds(lab, 'gateway');
  await ensureNamespace(lab.api, 'tenant');
}, 300_000);
afterEach(clear);
afterAll(() => lab?.stop());

/** All that a result says of one namespace. */
const partOf = (result, wanted: string) =>
  ['certificates', 'findings', 'unknown', 'notCovered'].map((part) =>
    JSON.stringify(
      result[part].filter(({ namespace }) => namespace === wanted),
      (key, value) => (key === 'lastSeenAt' ? undefined : value),
    ),
  );

const gateway = (name: string, proxy, certificateRef, resolvedRefs = undefined) =>
  create({
    apiVersion: 'gateway.networking.k8s.io/v1',
    kind: 'Gateway',
    metadata: { namespace: 'tenant', name },
    spec: {
      gatewayClassName: 'any',
      listeners: [
        { name: 'https', protocol: 'HTTPS', port: 443, hostname: HOST, tls: { certificateRefs: [certificateRef] } },
      ],
    },
    status: {
      addresses: [{ value: proxy.host }],
      listeners: resolvedRefs && [
        { name: 'https', conditions: [{ type: 'ResolvedRefs', status: 'True', ...resolvedRefs }] },
      ],
    },
  });

describe('what a tenant writes as the name of a Secret', () => {
  test('stays text, and its finding is its own', async () => {
    const proxy = await controller('tenant', HOST);
    const annotations = { [SECRET_NAMESPACE]: `victim\n${COMMAND}\n` };
    await proxy.ingress('tenant', { annotations, secretName: 'missing' });
    await gateway('by-name', proxy, { name: `tls\n${COMMAND}` });
    await gateway('by-namespace', proxy, { namespace: '../victim', name: 'tls' });
    const result = await (await rotawatch({ cover: 'ingress' })).check();
    expect(result).toMatchObject({ firing: ['tenant certificate-unusable'], unknown: [] });
    expect(result.notCovered).toContainEqual(
      expect.objectContaining({
        namespace: 'tenant',
        cause: expect.stringContaining('a name that no Secret can have'),
      }),
    );
    expect(result.told).toMatchObject([{ finding: { namespace: 'tenant', certificate: 'tenant/missing' } }]);
    expect(JSON.stringify(result)).not.toContain('victim');
  });

  /** The tenant's own controller serves an older certificate for the host of the victim's, whose pods are all current. */
  async function besideVictim(options = {}) {
    const victim = await controller('victim', HOST, { certificate: { names: [HOST] } });
    await victim.ingress();
    const { check } = await rotawatch({ cover: 'ingress' });
    const before = partOf(await check(), 'victim');
    const certificate = { ...victim.subject, notBefore: fromNow(-2 * DAY) };
    return { own: await controller('tenant', HOST, { certificate, ...options }), check, before };
  }

  const REFERENCE = { namespace: 'victim', name: 'tls' };
  test.each([
    ["Contour's annotation", {}, (own) => own.ingress('tenant', { annotations: { [SECRET_NAMESPACE]: 'victim' } })],
    ['a Gateway that no controller has seen', {}, (own) => gateway('portal', own, REFERENCE)],
    [
      'a Gateway whose status is about an earlier spec',
      {},
      (own) => gateway('portal', own, REFERENCE, { observedGeneration: 0 }),
    ],
    [
      "its controller's default certificate",
      { args: ['--default-ssl-certificate=victim/tls'] },
      (own) => own.ingress('tenant', { secretName: '' }),
    ],
  ])("gives it the finding, where %s names another team's", async (_, options, refer) => {
    const { own, check, before } = await besideVictim(options);
    await refer(own);
    const result = await check();
    expect(result.firing).toEqual(['tenant rotation-not-reflected']);
    expect(result.told.map(({ finding }) => finding.namespace)).toEqual(['tenant']);
    expect(partOf(result, 'victim')).toEqual(before);
  });

  test('gives the finding to the namespace of a Secret that has granted the reference', async () => {
    const { own, check } = await besideVictim();
    await gateway('portal', own, REFERENCE, { observedGeneration: 1 });
    expect((await check()).firing).toEqual(['victim rotation-not-reflected']);
  });
});

test("a Gateway that no controller has taken up does not get the controller's plain port dialled", async () => {
  const proxy = await controller('edge', HOST);
  await proxy.ingress();
  const { check } = await rotawatch({ cover: 'ingress' });
  const before = partOf(await check(), 'edge');
  const listeners = [
    {
      name: 'plain',
      protocol: 'HTTPS',
      port: 10254,
      hostname: 'own.example.org',
      tls: { certificateRefs: [{ name: 'tls' }] },
    },
  ];
  await writeTlsSecret(lab.api, { namespace: 'tenant', name: 'tls' }, await mint({ names: ['own.example.org'] }));
  await create({
    apiVersion: 'gateway.networking.k8s.io/v1',
    kind: 'Gateway',
    metadata: { namespace: 'tenant', name: 'portal' },
    spec: { gatewayClassName: 'nginx', listeners },
  });
  const after = await check();
  await lab.api('DELETE', '/api/v1/namespaces/tenant/secrets/tls');
  expect(proxy.pods.map(({ otherServers }) => otherServers[0].connections)).toEqual([0, 0]);
  expect([after.status, partOf(after, 'edge')]).toEqual(['compliant', before]);
});

describe("another namespace's older object does not end a finding", () => {
  /** The tenant has the older Ingress, which is at first for a host of its own. */
  async function stalePod(settings = {}, names = [HOST]) {
    const proxy = await controller('edge', names[0]);
    const path = await proxy.ingress('tenant', { hosts: ['own.example.org'], secretName: '' });
    const { creationTimestamp } = (await lab.api('GET', path)).metadata;
    await until('a later object is younger', () => Date.now() > Date.parse(creationTimestamp) + 1000);
    await proxy.ingress('edge', { hosts: names });
    const old = proxy.current();
    proxy.hold(proxy.pod(1));
    await proxy.rotate();
    const { check } = await rotawatch({ cover: 'ingress', ...settings });
    const before = await check();
    expect(before.findings).toMatchObject([{ state: 'firing', namespace: 'edge', replicas: [proxy.pod(1).name] }]);
    async function expectItStays() {
      const after = await check();
      expect(after.findings).toContainEqual(expect.objectContaining({ id: before.findings[0].id, state: 'firing' }));
      expect(after.endings).toEqual({});
    }
    return { proxy, old, check, expectItStays };
  }

  test("by passing the host through, as only the host's own namespace can", async () => {
    const { proxy, check, expectItStays } = await stalePod();
    await proxy.ingress('tenant', { annotations: PASSTHROUGH });
    await expectItStays();
    await proxy.ingress('edge', { name: 'raw', annotations: PASSTHROUGH });
    expect((await check()).findings).toEqual([]);
  });

  test('by claiming the host for a Secret that has the old certificate without its key', async () => {
    const { proxy, old, expectItStays } = await stalePod();
    await writeTlsSecret(lab.api, { namespace: 'tenant', name: 'wrong-key' }, await withWrongKey(old));
    const metadata = { namespace: 'tenant', name: 'no-key' };
    await create({ apiVersion: 'v1', kind: 'Secret', metadata, data: { 'tls.crt': base64(chain(old)) } });
    await proxy.ingress('tenant', { secretName: 'wrong-key' });
    await proxy.ingress('tenant', { name: 'second', secretName: 'no-key' });
    await expectItStays();
  });

  test('by claiming the host where no Secret can be read, and the new certificate has other names', async () => {
    const { proxy, expectItStays } = await stalePod({ skip: ['secrets'] });
    await proxy.rotate({ names: [HOST, 'www.example.test'] });
    await expectItStays();
    await proxy.ingress('tenant');
    await expectItStays();
  });

  test('by taking the name under which a wildcard is asked for', async () => {
    const { proxy, expectItStays } = await stalePod({}, ['*.example.test']);
    const host = 'rotawatch.example.test';
    const taken = await mint({ names: [host] });
    await writeTlsSecret(lab.api, { namespace: 'tenant', name: 'taken' }, taken);
    await proxy.ingress('tenant', { hosts: [host], secretName: 'taken' });
    for (const { server } of proxy.pods) server.serving.byName = { [host]: taken };
    await expectItStays();
  });

  test('by bringing its own Secret for the only host that got the default certificate', async () => {
    const proxy = await controller('edge', '*.example.test', { args: ['--default-ssl-certificate=edge/tls'] });
    await proxy.ingress('shop', { hosts: [HOST], secretName: '' });
    proxy.hold(proxy.pod(1));
    await proxy.rotate();
    const { check } = await rotawatch({ cover: 'ingress' });
    const firing = ['edge rotation-not-reflected'];
    expect((await check()).firing).toEqual(firing);
    const taken = await mint({ names: [HOST] });
    await writeTlsSecret(lab.api, { namespace: 'tenant', name: 'store' }, taken);
    await proxy.ingress('tenant', { hosts: [HOST], secretName: 'store' });
    for (const { server } of proxy.pods) server.serving.byName = { [HOST]: taken };
    expect(await check()).toMatchObject({ firing, told: [] });
  });

  test('by bringing a certificate for a host that the Secret lacks', async () => {
    const proxy = await controller('edge', HOST);
    await proxy.ingress('edge', { hosts: [HOST, 'www.example.test'] });
    const { check } = await rotawatch({ cover: 'ingress' });
    expect((await check()).firing).toEqual(['edge certificate-unusable']);
    await writeTlsSecret(lab.api, { namespace: 'tenant', name: 'www' }, await mint({ names: ['www.example.test'] }));
    await proxy.ingress('tenant', { hosts: ['www.example.test'], secretName: 'www' });
    expect((await check()).firing).toContain('edge certificate-unusable');
  });
});
