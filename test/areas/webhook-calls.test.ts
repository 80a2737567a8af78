import { afterAll, afterEach, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { grantByProfile, SERVICE_ACCOUNT } from '../../shared/commands/rbac/grant.ts';
import { renderManifest } from '../../shared/commands/rbac/manifest.ts';
import { clusterSpec } from '../../shared/model/cluster.ts';
import { newHome } from '../cli/run.ts';
import { type Front, startProxy } from '../lab/faults/proxy.ts';
import { passRequests } from '../lab/faults/upstream.ts';
import { type Lab, startLab, until } from '../lab/index.ts';
import { base64 } from '../lab/kubeconfig.ts';
import { createCa, DAY, fromNow, issue, MINUTE, pem } from '../lab/pki.ts';
import { apply, startWebhook } from '../lab/workloads/index.ts';
import { watch } from '../scenarios/watch.ts';
import { sceneIn } from './by-command.ts';

const INTERVAL = 5 * MINUTE;
const EXPIRED = { notBefore: fromNow(-90 * DAY), notAfter: fromNow(-DAY) };
const FIRING = ['firing webhook-failing'];
const PENDING = ['pending webhook-failing'];
const SETTINGS = {
  profile: 'managed',
  cover: ['webhooks'],
  accept: [{ area: ['webhooks'], reason: 'No route to pods.' }],
};

let lab: Lab;
let tunnel: Front;
let kubeconfig: string;
/** The apiserver that takes every request, and whether it seems to run on another machine. */
const route = { apiserver: 0, isRemote: true };
const scene = sceneIn(() => lab);

/** rotawatch has the permissions that `rbac` prints. Through the tunnel no pod can be reached. */
beforeAll(async () => {
  lab = await startLab({ layout: 'kubeadm', apiservers: 2, schedulers: 0 });
  const ca = await createCa();
  const { cert, key } = await issue(ca, { names: ['127.0.0.1'] });
  const advertised = (text: string, path: string) => {
    if (!route.isRemote) return text;
    if (path === '/api') return text.replace('127.0.0.1', 'ip-10-0-1-7.ec2.invalid');
    // The last of a Service's reserved addresses, on which nothing listens.
    return text.replaceAll(/("podIP":"127\.\d+\.\d+)\.\d+/g, '$1.254');
  };
  tunnel = await startProxy({
    tls: { cert, key },
    handler: (request, response) => passRequests(lab.apiserver(route.apiserver).port, advertised)(request, response),
  });
  const spec = clusterSpec({ name: 'lab', source: { type: 'kubeconfig' }, cover: ['webhooks'] });
  for (const document of parseAllDocuments(renderManifest(grantByProfile('managed', spec, { secrets: true }))))
    if (document.toJS()) await apply(lab, document.toJS());
  const credential = await lab.serviceAccount(SERVICE_ACCOUNT.namespace, SERVICE_ACCOUNT.name);
  kubeconfig = lab.writeKubeconfig({
    server: `https://${tunnel.address}`,
    serverName: undefined,
    ca: ca.cert,
    credential,
  });
  await until('the permissions hold', async () => !JSON.stringify((await watching()).result).includes('HTTP 403'));
}, 300_000);
afterEach(async () => {
  await scene.clear();
  Object.assign(route, { apiserver: 0, isRemote: true });
});
afterAll(async () => {
  await tunnel?.close();
  await lab?.stop();
});

const watching = (more = {}) => watch(lab, { kubeconfig, ...SETTINGS, policy: { accept: SETTINGS.accept }, ...more });
const metricsReads = () => tunnel.heard.filter(({ path }) => path === '/metrics').length;

/** The apiserver's counts outlast a webhook, so each has a name of its own, which is also its namespace's. */
async function webhook(name: string, options = {}) {
  const hook = await scene.started(startWebhook(lab, { name, namespace: name, pods: 1, ...options }));
  const metadata = { name, labels: { 'lab.test/webhook': name } };
  /** Gives the apiserver's error, or nothing. */
  const call = (): Promise<string> =>
    lab
      .apiserver(route.apiserver)
      .api('POST', `/api/v1/namespaces/${name}/configmaps?dryRun=All`, { metadata })
      .then(
        () => '',
        ({ message }) => message,
      );
  const good = hook.current();
  return {
    ...hook,
    call,
    async expire() {
      await hook.rotate(EXPIRED);
      hook.dropConnections();
    },
    renew: () => hook.rotate({ to: good }),
    refused: () => until('the apiserver refuses it', async () => /x509: certificate has expired/.test(await call())),
    admitted: () => until('the apiserver admits it', async () => (await call()) === ''),
  };
}

/** One check after each round of calls. Gives the findings of the last. */
async function rounds(watcher, count: number, calls: () => Promise<unknown>, interval = INTERVAL): Promise<string[]> {
  let findings: string[];
  for (let round = 0; round < count; round++) {
    await calls();
    findings = await watcher.check(interval);
  }
  return findings;
}

describe('a webhook whose pods cannot be reached', () => {
  test('makes check exit 1 when its certificate expires, also where the gap is accepted', async () => {
    const [hook, other] = [await webhook('expiring'), await webhook('bystander')];
    const home = newHome();
    scene.atEnd(home.remove);
    home.write('rotawatch.yaml', JSON.stringify({ grace: '0s', clusters: [{ name: 'lab', kubeconfig, ...SETTINGS }] }));
    const check = async () => {
      const { code, stdout } = await home.run(['check', '--format', 'json']);
      return { code, findings: JSON.parse(stdout).clusters[0].findings };
    };
    expect(await check()).toEqual({ code: 0, findings: [] });

    await hook.expire();
    await hook.refused();
    await other.admitted();
    const { code, findings } = await check();
    expect(code).toBe(1);
    expect(findings).toMatchObject([
      {
        rule: 'webhook-failing',
        state: 'firing',
        severity: 'critical',
        namespace: 'expiring',
        summary: `The apiserver's calls to the webhook expiring.lab.test at the Service ${hook.service}:${hook.port} fail, so requests are refused.`,
        remedy: expect.stringContaining('logs service/expiring'),
      },
    ]);
    expect(findings[0].evidence.join()).toMatch(/counted \d failed call/);
    expect(findings[0].evidence.join()).not.toContain('certificate');

    await hook.renew();
    await hook.admitted();
    expect(await check()).toEqual({ code: 0, findings: [] });
  });

  test('fires after grace, beside a second one, and only its own answered calls resolve it', async () => {
    const [hook, second] = [await webhook('first'), await webhook('second', { kind: 'Mutating' })];
    const watcher = await watching();
    await hook.expire();
    expect(await rounds(watcher, 2, hook.refused)).toEqual(PENDING);
    expect(await rounds(watcher, 1, hook.refused)).toEqual(FIRING);
    await second.expire();
    expect(await rounds(watcher, 3, second.refused)).toEqual([...FIRING, ...FIRING]);

    await Promise.all([hook.renew(), second.renew()]);
    expect(await watcher.check(2 * 60 * MINUTE)).toEqual([...FIRING, ...FIRING]);
    await rounds(watcher, 1, hook.admitted);
    expect(watcher.result.findings).toMatchObject([{ namespace: 'second' }]);
    expect(watcher.notices.at(-1)).toMatchObject({ kind: 'resolved', finding: { namespace: 'first' } });
    expect(watcher.notices.at(-1).unrepaired).toBeUndefined();
  });

  test('is silent and writes no state for old failures, denials and healthy calls', async () => {
    const hook = await webhook('strict');
    await hook.expire();
    await hook.refused();
    await hook.renew();
    const watcher = await watching();
    await watcher.check();
    const commit = jest.spyOn(watcher.store, 'commit');
    // A clock that jumps is itself stored, so here no time is skipped.
    expect(await rounds(watcher, 2, hook.admitted, 0)).toEqual([]);
    hook.deny();
    const denied = async () => expect(await hook.call()).toContain('denied the request');
    expect(await rounds(watcher, 2, denied, 0)).toEqual([]);
    expect(commit.mock.calls.flatMap(([{ state }]) => state ?? [])).toHaveLength(0);
    expect(watcher.result.status).toBe('compliant');
  });

  test('is silent for short outages, also for one that a check falls into', async () => {
    const hook = await webhook('rolling');
    const watcher = await watching();
    const failsAndRecovers = async () => {
      await hook.expire();
      await hook.refused();
      await hook.renew();
      await hook.admitted();
    };
    await hook.expire();
    await rounds(watcher, 1, hook.refused);
    await failsAndRecovers();
    await watcher.check(3 * INTERVAL);
    for (let outage = 0; outage < 2; outage++) {
      expect(await watcher.check(INTERVAL)).toEqual([]);
      await rounds(watcher, 1, failsAndRecovers);
    }
    expect(watcher.sent).toEqual([]);
    expect(await rounds(watcher, 2, failsAndRecovers)).toEqual(FIRING);
  });

  test('is a warning where failures are ignored', async () => {
    const hook = await webhook('lenient', { failurePolicy: 'Ignore' });
    const watcher = await watching();
    await hook.expire();
    expect(await rounds(watcher, 3, hook.admitted)).toEqual(FIRING);
    expect(watcher.result.findings).toMatchObject([
      { severity: 'warning', summary: expect.stringContaining('pass unchecked') },
    ]);
    await hook.renew();
    expect(await rounds(watcher, 1, hook.admitted)).toEqual([]);
  });

  test("is part of the finding about cert-manager's expired certificate, and does not fire at the repair", async () => {
    const hook = await webhook('issued');
    const certificate = await scene.managed(hook);
    const watcher = await watching();
    await certificate.issue(EXPIRED);
    hook.dropConnections();
    expect(await rounds(watcher, 3, hook.refused)).toEqual(['firing certificate-expired']);
    expect(watcher.result.findings[0].evidence.join()).toContain('Also webhook-failing');
    await hook.refused();
    await certificate.issue();
    await rounds(watcher, 2, hook.admitted);
    expect(watcher.sent).toEqual(['firing certificate-expired', 'resolved certificate-expired']);
  });

  test("names the certificate where only cert-manager's dates show that it has expired", async () => {
    const hook = await webhook('dated');
    const certificate = await scene.managed(hook);
    const watcher = await watching();
    await certificate.issue(EXPIRED);
    await lab.api('DELETE', '/apis/cert-manager.io/v1/namespaces/dated/certificaterequests');
    hook.dropConnections();
    await rounds(watcher, 3, hook.refused);
    const finding = watcher.result.findings.find(({ rule }) => rule === 'webhook-failing');
    expect(finding).toMatchObject({ state: 'firing', remedy: expect.stringContaining('cmctl') });
    expect(finding.evidence.join()).toContain('the certificate in dated/dated-tls expired at');
  });

  test('is part of the finding about a caBundle that has expired', async () => {
    const hook = await webhook('old-ca');
    const watcher = await watching();
    await hook.setCaBundle(await createCa(EXPIRED));
    const refused = () => until('the apiserver refuses it', async () => /x509/.test(await hook.call()));
    expect(await rounds(watcher, 3, refused)).toEqual(['firing certificate-expired']);
    expect(watcher.result.findings[0].evidence.join()).toContain('Also webhook-failing');
  });

  test('names an empty caBundle as the cause', async () => {
    const hook = await webhook('uninjected');
    const watcher = await watching();
    await hook.setCaBundle();
    await rounds(watcher, 3, () => until('the apiserver refuses it', async () => /x509/.test(await hook.call())));
    expect(watcher.result.findings).toMatchObject([
      { state: 'firing', evidence: expect.arrayContaining([expect.stringContaining('the empty caBundle')]) },
    ]);
  });

  test('that shares its name is not blamed alone, nor for one that is left out', async () => {
    const webhookName = 'shared.lab.test';
    const [broken, well] = [await webhook('staging', { webhookName }), await webhook('live', { webhookName })];
    const [watcher, narrowed] = [await watching(), await watching({ namespaces: { exclude: ['staging'] } })];
    await broken.expire();
    expect(await rounds(watcher, 3, () => Promise.all([broken.refused(), well.admitted()]))).toEqual(FIRING);
    const [{ namespace, summary }] = watcher.result.findings;
    expect(namespace).toBeUndefined();
    expect(summary).toMatch(/the Service live\/live:\d+ or the Service staging\/staging:\d+/);

    await broken.annotate({ 'rotawatch.io/ignore': 'true' });
    for (const each of [narrowed, watcher]) {
      expect(await rounds(each, 1, broken.refused)).toEqual([]);
      expect(each.result.notCovered.map(({ subject }) => subject)).toContain(
        `failed calls to the webhook ${webhookName}`,
      );
    }
  });

  test('is named when it fails to convert', async () => {
    const hook = await webhook('converter');
    const schema = { openAPIV3Schema: { type: 'object' } };
    const clientConfig = {
      service: { namespace: hook.namespace, name: hook.name, port: hook.port },
      caBundle: base64(pem(hook.ca)),
    };
    await scene.create({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'parts.lab.test' },
      spec: {
        group: 'lab.test',
        scope: 'Cluster',
        names: { kind: 'Part', plural: 'parts' },
        versions: ['v1', 'v2'].map((name) => ({ name, served: true, storage: name === 'v1', schema })),
        conversion: { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } },
      },
    });
    const part = { apiVersion: 'lab.test/v2', kind: 'Part', metadata: { name: 'bolt' } };
    const convert = () => lab.apiserver(0).api('POST', '/apis/lab.test/v2/parts?dryRun=All', part);
    const converted = () => until('it is converted', () => convert().catch(() => false));
    const watcher = await watching();
    expect(await rounds(watcher, 1, converted)).toEqual([]);
    await hook.expire();
    const refused = () =>
      until('it is refused', () =>
        convert().then(
          () => false,
          ({ message }) => /x509/.test(message),
        ),
      );
    expect(await rounds(watcher, 3, refused)).toEqual(FIRING);
    expect(watcher.result.findings[0].summary).toContain('the conversion webhook of parts.lab.test');
    await hook.renew();
    expect(await rounds(watcher, 1, converted)).toEqual([]);
  });

  test('is followed through two apiservers that answer in turn, and through a restart', async () => {
    const hook = await webhook('balanced');
    await hook.expire();
    await hook.refused();
    await hook.renew();
    const watcher = await watching();
    const inTurn =
      (...calls: (() => Promise<unknown>)[]) =>
      () => {
        route.apiserver = 1 - route.apiserver;
        return calls[route.apiserver]();
      };
    expect(await rounds(watcher, 4, inTurn(hook.admitted, hook.admitted))).toEqual([]);

    // Only the second one fails, as when the first keeps a connection from before the expiry.
    route.apiserver = 1;
    const [works, fails] = [() => hook.renew().then(hook.admitted), () => hook.expire().then(hook.refused)];
    expect(await rounds(watcher, 8, inTurn(works, fails))).toEqual(FIRING);
    await lab.apiserver(1).restart();
    expect(await watcher.check(INTERVAL)).toEqual(FIRING);
    await hook.renew();
    expect(await rounds(watcher, 1, hook.admitted)).toEqual([]);
    expect(watcher.sent).toEqual(['firing webhook-failing', 'resolved webhook-failing']);
  }, 180_000);
});

test("the apiserver's metrics are not read while every webhook's pods are seen", async () => {
  await webhook('near');
  route.isRemote = false;
  const before = metricsReads();
  const watcher = await watching();
  expect(metricsReads()).toBe(before);
  route.isRemote = true;
  await watcher.check();
  expect(metricsReads()).toBe(before + 1);
});

describe('a loopback address that the cluster gives', () => {
  const dialled = async (hook, more) => {
    const before = hook.pod(0).server.connections;
    const { notCovered } = (await watching(more)).result;
    return { isDialled: hook.pod(0).server.connections > before, causes: notCovered.map(({ cause }) => cause).join() };
  };

  test.each([
    ['service', 'none', false, true],
    ['url', 'none', false, true],
    ['url', 'none', true, false],
    ['url', 'eks', false, false],
  ])('by %s, with the profile %s and a tunnel %s, is dialled: %s', async (by, profile, isRemote, expected) => {
    const hook = await webhook('local', { by });
    route.isRemote = isRemote;
    const { isDialled, causes } = await dialled(hook, { profile });
    expect(isDialled).toBe(expected);
    expect(/is not dialled|apiserver's own machine/.test(causes)).toBe(!expected);
  });
});
