/** Areas that are too large to be asked in full by every check. The servers' own counts say who was asked. */
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { accessOpener } from '../../shared/access/open.ts';
import { watchClusters } from '../../shared/commands/wait/watch.ts';
import { type Lab, startLab } from '../lab/index.ts';
import { pathOf } from '../lab/objects.ts';
import { createCa, DAY, fromNow, HOUR, issue, MINUTE } from '../lab/pki.ts';
import { reservePort } from '../lab/ports.ts';
import { apply, manageCertificate, startKubelets, startService } from '../lab/workloads/index.ts';
import { watch } from '../scenarios/watch.ts';
import { ingressOf, UNKNOWN } from './ingress-layouts.ts';
import { timeForOneRound } from './made-up-pods.ts';

const INTERVAL = 10 * MINUTE;
const PAST_GRACE = 11 * MINUTE;
const OLDER = { notBefore: fromNow(-DAY) };

let lab: Lab;
let ending = [];

beforeAll(async () => {
  lab = await startLab({ layout: 'plain', apiservers: 1, schedulers: 0 });
  // The lab's own node has no kubelet.
  await lab.api('PATCH', '/api/v1/nodes/master-0', { metadata: { annotations: { 'rotawatch.io/ignore': 'true' } } });
}, 300_000);
afterEach(async () => {
  for (const end of ending.toReversed()) await end();
  ending = [];
});
afterAll(() => lab?.stop());

const watching = (area: string, more = {}) =>
  watch(lab, { profile: 'none', cover: [area], policy: { interval: INTERVAL }, ...more });

/** The servers that got a connection during this. */
async function askedBy<T extends { connections: number }>(servers: T[], action: () => Promise<unknown>) {
  const before = servers.map(({ connections }) => connections);
  await action();
  return servers.filter(({ connections }, index) => connections > before[index]);
}

describe('30 kubelets', () => {
  let started: Awaited<ReturnType<typeof startKubelets>>;
  let servers: (typeof started.kubelets)[number]['server'][];
  beforeAll(async () => {
    started = await startKubelets(lab, { nodes: 30 });
    servers = started.kubelets.map(({ server }) => server);
  }, 120_000);
  afterAll(() => started?.stop());

  test('are asked in turn, each within an hour, and the result says when', async () => {
    const watcher = await watching('nodes');
    const lastAsked = new Map(servers.map((server) => [server, watcher.result.checkedAt]));
    const memory = (await watcher.store.load('lab')).state.observer.handshakes;
    let connections = 0;
    for (let checks = 0; checks < 11; checks++) {
      const asked = await askedBy(servers, async () => expect(await watcher.check(INTERVAL)).toEqual([]));
      connections += asked.length;
      const { checkedAt, certificates, status } = watcher.result;
      for (const at of lastAsked.values()) expect(Date.parse(checkedAt) - Date.parse(at)).toBeLessThan(61 * MINUTE);
      for (const server of asked) lastAsked.set(server, checkedAt);
      expect([status, asked.length < 15]).toEqual(['compliant', true]);
      const { served } = certificates.find(({ area }) => area === 'nodes');
      expect(Object.fromEntries(served.map(({ replica, lastSeenAt }) => [replica, lastSeenAt]))).toEqual(
        Object.fromEntries(started.kubelets.map(({ node, server }) => [node, lastAsked.get(server)])),
      );
      expect(served.map(({ negotiated }) => negotiated)).toMatchObject(servers.map(() => [{ protocol: 'TLSv1.3' }]));
    }
    expect(connections).toBeLessThan(3 * servers.length);
    expect((await watcher.store.load('lab')).state.observer.handshakes).toEqual(memory);
  });

  test('are all asked by a full check, and by checks an hour apart', async () => {
    const watcher = await watching('nodes');
    expect(await askedBy(servers, () => watcher.check(0, { full: true }))).toHaveLength(30);
    expect(await askedBy(servers, () => watcher.check(HOUR))).toHaveLength(30);
  });

  test('one that was issued a certificate is asked at once, and in each check until it serves it', async () => {
    const watcher = await watching('nodes');
    const kubelet = started.kubelets[7];
    const issued = await kubelet.issue({ serve: false });
    expect(await askedBy(servers, () => watcher.check())).toContain(kubelet.server);
    expect(await watcher.check(PAST_GRACE)).toEqual(['firing rotation-not-reflected worker-7']);
    expect(await askedBy(servers, () => watcher.check())).toContain(kubelet.server);
    kubelet.server.serving.certificate = issued;
    expect(await watcher.check()).toEqual([]);
    expect(watcher.sent).toEqual(['firing rotation-not-reflected', 'resolved rotation-not-reflected']);
  });

  test('one that sends its intermediate twice is remembered alike, whether or not a check asks it', async () => {
    const kubelet = started.kubelets[2];
    ending.push(() => kubelet.selfSign());
    const middle = await createCa({ commonName: 'middle', issuer: await createCa() });
    kubelet.server.serving.certificate = {
      ...(await issue(middle, { names: [kubelet.node] })),
      chain: [middle, middle],
    };
    const watcher = await watching('nodes');
    const remembered = async () => (await watcher.store.load('lab')).state.memory.certificates;
    const first = await remembered();
    const wasAsked = new Set();
    for (let checks = 0; checks < 6; checks++) {
      wasAsked.add((await askedBy([kubelet.server], () => watcher.check(INTERVAL))).length > 0);
      expect(await remembered()).toEqual(first);
    }
    expect(wasAsked).toEqual(new Set([true, false]));
  });

  test('a certificate that changed with no sign in the cluster is seen in its turn', async () => {
    const watcher = await watching('nodes');
    ending.push(() => started.kubelets[3].selfSign());
    await started.kubelets[3].selfSign({ notBefore: fromNow(-366 * DAY), notAfter: fromNow(-DAY) });
    for (let checks = 0; checks < 6; checks++) await watcher.check(INTERVAL);
    expect(watcher.sent).toEqual(['firing certificate-expired']);
  });

  test('nothing fires on an earlier answer: one that renewed unseen is asked before its old end counts', async () => {
    const kubelet = started.kubelets[5];
    await kubelet.selfSign({ notBefore: fromNow(-MINUTE), notAfter: fromNow(9 * MINUTE) });
    const watcher = await watching('nodes');
    await kubelet.selfSign();
    expect(await watcher.check(10 * MINUTE)).toEqual([]);
    expect(watcher.sent).toEqual([]);
  });

  test('a first check that runs out of time says how far it got, and the next asks the rest', async () => {
    const watcher = await watch(lab, { profile: 'none' });
    watcher.cluster.cover = ['nodes'];
    const [quick, slow] = [servers.slice(0, 20), servers.slice(20)];
    const ended = new AbortController();
    const answers = new Set();
    for (const server of slow) server.serving.silent = true;
    const trace = (step: string) => {
      const server = quick.find(({ address }) => step.startsWith(`handshake with ${address}`));
      if (server && answers.add(server).size === quick.length) setImmediate(() => ended.abort());
    };
    await watcher.check(0, { signal: ended.signal, trace });
    for (const server of slow) server.serving.silent = false;
    expect(watcher.result).toMatchObject({
      status: 'unknown',
      unknown: [{ cause: expect.stringContaining('only 20 of its 30 served certificates were seen') }],
    });
    const asked = await askedBy(servers, () => watcher.check());
    expect(asked).toEqual(expect.arrayContaining(slow));
    expect(asked.length).toBeLessThan(15);
    expect([watcher.result.status, watcher.sent]).toEqual(['compliant', []]);
  });

  test('one whose node vanishes while it is ready is pending until the node is deleted, and nobody is told', async () => {
    const watcher = await watching('nodes');
    const { node, server } = started.kubelets[9];
    await server.stop();
    expect(await watcher.check(HOUR)).toEqual([`pending not-observable ${node}`]);
    expect(watcher.result).toMatchObject({ status: 'pending', unknown: [] });
    await lab.api('DELETE', `/api/v1/nodes/${node}`);
    await watcher.check(INTERVAL);
    expect([watcher.result.status, watcher.sent]).toEqual(['compliant', []]);
  });
});

describe('9 workloads of 3 pods', () => {
  const all = [];
  beforeAll(async () => {
    for (let index = 0; index < 9; index++) {
      const web = await startService(lab, { namespace: `shop-${index}`, pods: 3, certificate: OLDER });
      all.push({ web, certificate: await manageCertificate(lab, web) });
    }
  }, 120_000);
  afterAll(() => Promise.all(all.map(({ web }) => web.stop())));
  const servers = () => all.flatMap(({ web }) => web.pods.map(({ server }) => server));
  const serversOf = (web) => web.pods.map(({ server }) => server);

  test('a renewal that every pod takes up is seen at once, and raises nothing', async () => {
    const watcher = await watching('workloads');
    const { web, certificate } = all[0];
    const { sha256 } = await certificate.issue();
    await watcher.check();
    const { served } = watcher.result.certificates.find(({ name }) => name === web.secret);
    expect(served.map((each) => each.sha256)).toEqual([sha256, sha256, sha256]);
    expect(await watcher.check(PAST_GRACE)).toEqual([]);
  });

  test('a stuck pod fires at the first check past grace, and the second look asks no other workload', async () => {
    const watcher = await watching('workloads');
    const { web, certificate } = all[1];
    web.hold(web.pod(2));
    ending.push(() => web.release());
    await certificate.issue();
    expect(await watcher.check()).toEqual([`pending rotation-not-reflected ${web.pod(2).name}`]);

    let beforeSecondLook: number[];
    const trace = (step: string) => {
      if (step.includes('looked at again')) beforeSecondLook = servers().map(({ connections }) => connections);
    };
    expect(await watcher.check(PAST_GRACE, { trace })).toEqual([`firing rotation-not-reflected ${web.pod(2).name}`]);
    const again = servers().filter(({ connections }, index) => connections > beforeSecondLook[index]);
    expect(again).toContain(web.pod(2).server);
    expect(serversOf(web)).toEqual(expect.arrayContaining(again));
  });

  test('a new pod and a restarted one are asked at once', async () => {
    const watcher = await watching('workloads');
    const added = await all[2].web.add();
    const restarted = all[3].web.pod(0);
    await all[3].web.move(restarted);
    const asked = await askedBy(servers(), () => watcher.check());
    expect(asked).toEqual(expect.arrayContaining([added.server, restarted.server]));
    expect(asked.length).toBeLessThan(15);
  });

  test('wait asks the pods of what it waits for, and no others', async () => {
    const { cluster } = await watching('workloads');
    const { web } = all[4];
    const options = {
      goal: { certificates: [web.secret] },
      interval: 0,
      openAccess: accessOpener({ allowLocal: true }),
      signal: AbortSignal.timeout(60_000),
      onPoll() {},
    };
    const asked = await askedBy(servers(), async () =>
      expect(await watchClusters([cluster], options)).toMatchObject([{ done: true }]),
    );
    expect(asked).toEqual(serversOf(web));
  });
});

async function startProxy(namespace: string, count: number, { published = false, pods = 2 } = {}) {
  const [tls, closed] = [await reservePort(), await reservePort()];
  ending.push(tls.close, closed.close);
  const hosts = Array.from({ length: count }, (_, index) => `h${index}.example.test`);
  const proxy = await startService(lab, {
    name: 'gate',
    namespace,
    pods,
    balanced: true,
    certificate: { names: ['*.example.test'], ...OLDER },
    containerPort: tls.port,
    template: { metadata: { labels: { app: 'gate' } }, spec: UNKNOWN.pod(tls.port, closed.port, namespace) },
    service: { spec: { ports: [{ name: 'https', port: tls.port, targetPort: published ? closed.port : tls.port }] } },
  });
  const secrets = hosts.map((host, index) => ({ hosts: [host], secretName: `tls-${index}` }));
  const ingress = ingressOf(namespace, 'many', namespace, secrets, { address: proxy.host });
  await apply(lab, ingress);
  ending.push(proxy.stop, () => lab.api('DELETE', pathOf(ingress)));

  const namesAsked = () =>
    new Set(proxy.servers.flatMap(({ handshakes }) => handshakes.splice(0)).map((each) => each.serverName));
  return { proxy, hosts, namesAsked };
}

const skip = ['port-forward', 'secrets'];

test.each([
  ['its pods', false],
  ['its published address', true],
])('a proxy of 26 hosts is asked for each within an hour, at %s', async (_, published) => {
  const { hosts, namesAsked } = await startProxy(`edge-${published}`, 26, { published });
  const watcher = await watching('ingress', { skip });
  expect(namesAsked()).toEqual(new Set(hosts));
  const inHour = new Set();
  for (let checks = 0; checks < 6; checks++) {
    expect(await watcher.check(INTERVAL)).toEqual([]);
    const names = namesAsked();
    expect(names.size).toBeLessThan(15);
    for (const name of names) inHour.add(name);
  }
  expect([inHour, watcher.result.status]).toEqual([new Set(hosts), 'compliant']);
});

test('a proxy with more hosts than one check has time for is asked for the longest unasked', async () => {
  const { proxy, hosts, namesAsked } = await startProxy('edge-slow', 72, { pods: 1 });
  const watcher = await watch(lab, { profile: 'none', skip, policy: { interval: 30 * MINUTE } });
  watcher.cluster.cover = ['ingress'];
  const time = timeForOneRound();
  time.limit(proxy.pod(0).server.serving);
  for (let checks = 0; checks < 3; checks++) {
    const ended = new AbortController();
    time.begin(() => ended.abort());
    await watcher.check(30 * MINUTE, { signal: ended.signal });
  }
  expect(namesAsked()).toEqual(new Set(hosts));
});
