import { afterAll, describe, expect, test } from '@jest/globals';
import * as faults from '../lab/faults/faults.ts';
import type { Fault } from '../lab/faults/proxy.ts';
import { kubelet } from '../lab/faults/upstream.ts';
import { SECOND, startLab } from '../lab/index.ts';
import { type Checker, causes, type Seen, startChecker } from './checker.ts';
import { inFrontOf, tokenOf } from './fronted-lab.ts';
import { marked } from './marks.ts';

const lab = await startLab({ apiservers: 1, schedulers: 1 });
afterAll(() => lab.stop());
const stale = lab.apiserver(0);
lab.hold(stale);
await lab.rotate('named');

const bystander = await inFrontOf(lab, { passThrough: true });
const idle: Checker[] = [startChecker()];
const firing = await idle[0].check(bystander.spec());
const { stored } = firing;

/** Short, for the faults that are waited out. */
const timeout = 12 * SECOND;
const NAMED = /secrets\/api-cert/;
const PODS = /openshift-kube-apiserver\/pods\?/;
const NO_FORWARD = { skip: ['port-forward'] };

function expectStillFiring({ findings, notices }: Seen) {
  // With no grace, metrics that fail are a finding of their own at once.
  const others = ({ rule }) => rule !== 'metrics-unavailable';
  expect(findings.filter((each) => each.state === 'firing' && others(each))).toMatchObject([
    { id: firing.findings[0].id },
  ]);
  expect(notices.filter(others)).toEqual([]);
}

function expectAllSeen(seen: Seen) {
  expect(causes(seen.unknown)).toEqual([]);
  expect(causes(seen.notCovered)).toEqual(causes(firing.notCovered));
  expect(seen.findings).toHaveLength(1);
  expectStillFiring(seen);
}

function expectUnknown(seen: Seen, cause: RegExp) {
  // On a busy machine, the deadline can come before a step's last try is over.
  const late = /within/.test(cause.source) && seen.unknown.some((spot) => spot.cause.includes("cluster's deadline"));
  // The requests that share a connection share its loss.
  const own = causes(seen.unknown).filter(
    (each) => cause.test(each) || !/reset/.test(cause.source) || !/reset|cut off/.test(each),
  );
  if (!late) expect(own).toEqual([expect.stringMatching(cause)]);
  expectStillFiring(seen);
}

function scenario(name: string, story: (front: typeof bystander, checker: Checker) => Promise<void>, options = {}) {
  test.concurrent(name, async () => {
    const checker = idle.pop() ?? startChecker();
    await story(await inFrontOf(lab, options), checker);
    idle.push(checker);
  });
}

interface Row {
  fault: Fault;
  cause: RegExp;
  path?: RegExp;
  /** How many strikes are one occurrence. With none, it is an answer and is not tried again. */
  once?: number;
  slow?: boolean;
}

function faultAt(
  at: 'api' | 'apiserver' | 'scheduler',
  name: string,
  { fault, cause, path, once = 1, slow }: Row,
  options = {},
) {
  const story = async (front: typeof bystander, checker: Checker) => {
    const spec = front.spec({ ...NO_FORWARD, ...(slow && { timeout }) });
    front[at].inject(fault, { path });
    const other = { spec: bystander.spec({ name: 'other', profile: 'none' }) };
    const [sick, well] = await checker.checkAll({ spec, stored }, other);
    expectUnknown(sick, cause);
    expect(well.status).toBe('compliant');
    if (once === 0) return;
    const struck = front[at].inject(fault, { path, times: once });
    expectAllSeen(await checker.check(spec, stored));
    expect(struck.hits).toBe(once);
  };
  scenario(name, story, options);
}

test('through healthy proxies all is seen, and the stale replica fires', () => {
  expect(firing).toMatchObject({ unknown: [], findings: [{ state: 'firing', replicas: [stale.name] }] });
  expect(firing.replicas.map(({ route, metrics }) => [route, metrics])).toEqual(Array(2).fill(['direct', true]));
});

const AT_THE_PORT: Record<string, Row> = {
  'accepts and says nothing': { fault: faults.silence, cause: /no answer within/, slow: true },
  'resets the handshake': { fault: faults.resetInHandshake, cause: /the connection was reset/ },
  'speaks plain HTTP': { fault: faults.plainHttp, cause: /other than TLS, such as plain HTTP/ },
};

describe.each(['api', 'apiserver'] as const)('the port of the %s', (at) => {
  for (const [name, row] of Object.entries(AT_THE_PORT)) faultAt(at, name, row, { passThrough: true });
  scenario('is refused, and comes back', async (front, checker) => {
    await front[at].refuse();
    const sick = await checker.check(front.spec(NO_FORWARD), stored);
    expectUnknown(sick, /the connection was refused/);
    await front[at].heal();
    expectAllSeen(await checker.check(front.spec(NO_FORWARD), sick.stored));
  });
});

const ON_THE_WIRE: Record<string, Row> = {
  'a reset in the body': { fault: faults.resetInBody('{}'), path: NAMED, cause: /api-cert: .*(reset|cut off)/ },
  'a body that trickles': {
    fault: faults.trickle,
    path: NAMED,
    cause: /api-cert: no whole reply within 4/,
    slow: true,
  },
  '503': { fault: faults.status(503), path: PODS, cause: /pods of kube-apiserver: it answered HTTP 503/ },
};

const OF_THE_API: Record<string, Row> = {
  'no reply at all': { fault: faults.noReply, cause: /the API: no whole reply within/, slow: true },
  'a body that never ends': { fault: faults.endless(' '), path: NAMED, cause: /limit of 16 MiB/, once: 0 },
  "a proxy's error page": { fault: faults.htmlPage(502), cause: /the API: an HTML error page .*502/ },
  "a proxy's 404": { fault: faults.htmlPage(404), path: NAMED, cause: /HTML error page .*404/, once: 0 },
  "a proxy's login page": { fault: faults.htmlPage(200), path: NAMED, cause: /HTML page came back/ },
  'cut-off JSON': { fault: faults.cutOffJson, path: NAMED, cause: /cut off or is not JSON/ },
  '401': { fault: faults.status(401), cause: /the API: the credential was refused/ },
  '403 on one resource': { fault: faults.status(403), path: NAMED, cause: /api-cert: permission/, once: 0 },
  '404 for a CRD': { fault: faults.status(404), path: /v1\/apiservers/, cause: /named certificates.*404/, once: 0 },
  '404 for everything': { fault: faults.status(404), cause: /the API: it is not a Kubernetes API/, once: 0 },
  '429': { fault: faults.status(429, { 'retry-after': '1' }), path: NAMED, cause: /turning requests away/ },
  '429 for an hour': { fault: faults.status(429, { 'retry-after': '3600' }), cause: /HTTP 429/, once: 0 },
  '500': { fault: faults.status(500), cause: /the API: it answered HTTP 500/ },
  '410 in the middle of a list': {
    fault: faults.emptyFirstPage(faults.status(410)),
    path: PODS,
    cause: /list expired/,
    once: 2,
  },
};

describe('the API over HTTP/2', () => {
  for (const [name, row] of Object.entries({ ...ON_THE_WIRE, ...OF_THE_API })) faultAt('api', name, row);

  scenario('an empty page with a continue token is not the end', async ({ api, spec }, checker) => {
    const struck = api.inject(faults.emptyFirstPage(), { path: PODS });
    expectAllSeen(await checker.check(spec(), stored));
    expect(struck.hits).toBe(2);
  });

  scenario(
    'what was never seen is not covered after a 403 or 404, but unknown after a 500',
    async ({ api, spec }, checker) => {
      for (const [code, list] of [
        [403, 'notCovered'],
        [404, 'notCovered'],
        [500, 'unknown'],
      ] as const) {
        api.inject(faults.status(code), { path: /v1\/apiservers/ });
        const seen = await checker.check(spec());
        expect(causes(seen[list])).toContainEqual(expect.stringMatching(`named certificates.*${code}`));
        expect(seen.status).toBe(code === 500 ? 'unknown' : 'compliant');
      }
    },
  );

  scenario('slow replies that add up meet the deadline', async ({ api, spec }, checker) => {
    const page = faults.body(JSON.stringify({ items: [], metadata: { continue: 'more' } }));
    api.inject({ request: (...given) => setTimeout(page.request, 200, ...given) }, { path: PODS });
    const seen = await checker.check(spec({ timeout: 5 * SECOND }), stored);
    expect(causes(seen.unknown)).toContainEqual(
      expect.stringMatching(/pods of kube-apiserver: the cluster's deadline of 5/),
    );
    expectStillFiring(seen);
  });
});

describe('the API over HTTP/1.1', () => {
  for (const [name, row] of Object.entries(ON_THE_WIRE)) faultAt('api', name, row, { http2: false });
  const story = async ({ api, spec }: typeof bystander, checker: Checker) => {
    expectAllSeen(await checker.check(spec(), stored));
    expect(api.handshakes.length).toBeLessThanOrEqual(6);
  };
  scenario('uses a few connections', story, { http2: false });
});

describe("a replica's metrics", () => {
  const rows: Record<string, Row> = {
    'a reset in the body': { fault: faults.resetInBody('up 1\n'), cause: /metrics of .*(reset|cut off)/ },
    'a body that trickles': { fault: faults.trickle, cause: /metrics of .*no whole reply within/, slow: true },
    'a cut-off line': { fault: faults.body('up 1\nprocess_start'), cause: /metrics of .*cut off/ },
    'an HTML page': { fault: faults.htmlPage(200), cause: /metrics of .*HTML page/ },
    '500': { fault: faults.status(500), cause: /metrics of .*HTTP 500/ },
    '403': { fault: faults.status(403), cause: /metrics of .*permission/, once: 0 },
  };
  for (const [name, row] of Object.entries(rows)) faultAt('scheduler', name, row);
});

describe('port-forward', () => {
  const routeOf = ({ replicas }: Seen) => replicas.find(({ name }) => name === stale.name);

  scenario('gets past a firewall, which costs one timeout and is then remembered', async (front, checker) => {
    const struck = front.apiserver.inject(faults.silence);
    const first = await checker.check(front.spec({ timeout }), stored);
    const timeouts = first.trace.filter((step) => step.includes(front.apiserver.address));
    expect(new Set(timeouts.map((step) => step.split(': ')[0])).size).toBe(timeouts.length);
    expect(struck.hits).toBe(timeouts.length);

    const second = await checker.check(front.spec({ timeout }), first.stored);
    expect(struck.hits).toBe(timeouts.length);
    for (const seen of [first, second]) {
      expectAllSeen(seen);
      expect(routeOf(seen)).toMatchObject({ route: 'port-forward', metrics: true });
      expect(seen.certificates.flatMap(({ served }) => served).filter(({ negotiated }) => !negotiated)).toEqual([]);
    }
  });

  const rows: Record<string, (portFor) => Row> = {
    'is forbidden': () => ({
      fault: faults.refusedUpgrade(403),
      cause: /port-forward: permission is missing/,
      once: 0,
    }),
    'meets a 502': () => ({ fault: faults.refusedUpgrade(502), cause: /port-forward: it answered HTTP 502/ }),
    'is refused by the pod': () => ({
      fault: { upgrade: kubelet({ portFor: () => undefined, says: tokenOf(lab) }) },
      cause: /port-forward: nothing listens on the port/,
    }),
    'is dropped': (portFor) => ({
      fault: { upgrade: kubelet({ portFor, drop: true }) },
      cause: /port-forward: the connection was reset/,
    }),
    'is never answered': () => ({
      fault: { upgrade: () => {} },
      cause: /port-forward: no answer within/,
      slow: true,
      once: 0,
    }),
  };
  for (const [name, row] of Object.entries(rows)) {
    scenario(name, async ({ api, apiserver, portFor, spec }, checker) => {
      const { fault, cause, slow, once = 1 } = row(portFor);
      await apiserver.refuse();
      api.inject(fault);
      expectUnknown(await checker.check(spec(slow && { timeout }), stored), cause);
      if (once === 0) return;
      api.inject(fault, { times: once });
      expectAllSeen(await checker.check(spec(), stored));
    });
  }
});

describe('an exec plugin', () => {
  const secret = marked('plugin-secret-7Hq2LmX9pZr4Tt6Vw8Yb1Nc3');
  const plugin = (script: string) => ({
    exec: {
      apiVersion: 'client.authentication.k8s.io/v1',
      interactiveMode: 'Never',
      command: 'sh',
      args: ['-c', script],
      env: [{ name: 'CLIENT_SECRET', value: secret }],
    },
  });
  scenario('that fails', async ({ spec }, checker) => {
    const user = plugin('echo "please log in; I used $CLIENT_SECRET" >&2; exit 1');
    expectUnknown(await checker.check(spec({}, user), stored), /the API: .*please log in/);
  });
  scenario('that hangs', async ({ spec }, checker) => {
    const seen = await checker.check(spec({ timeout: 5 * SECOND }, plugin('sleep 600')), stored);
    expectUnknown(seen, /the API: getting the credential did not finish within/);
  });
});
