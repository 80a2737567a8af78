import { createHash } from 'node:crypto';
import { DAY, formatInstant, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { buildReport } from '../../../shared/report/build.ts';

/** Clusters as a table holds them, written out by hand so that a test can say exactly what the checks saw. */

export const NOW = Date.parse('2030-04-01T12:00:00Z');
export const GRACE = 10 * MINUTE;
export const REPLICAS = [0, 1, 2].map((index) => `kube-apiserver-master-${index}`);
const OF_API = { certificate: 'api', component: 'kube-apiserver', area: 'control-plane' };

export function version(seed, serial?) {
  const sha256 = createHash('sha256').update(String(seed)).digest('hex');
  return {
    sha256,
    serial: serial ?? sha256.slice(0, 16).toUpperCase(),
    notBefore: NOW - DAY,
    notAfter: NOW + 90 * DAY,
  };
}
export const [OLD, NEW, NEWER] = ['old', 'new', 'newer'].map((seed) => version(seed));

export const facts = (ref) => ({
  ...ref,
  notBefore: formatInstant(ref.notBefore),
  notAfter: formatInstant(ref.notAfter),
});

export const rotation = (from, to, earliest, latest = earliest, more = {}) => ({
  type: 'rotation',
  ...OF_API,
  from,
  to,
  when: { earliest, latest },
  grace: GRACE,
  arrival: 'reload',
  ...more,
});
export const reflected = (to, earliest, latest, deadline) => ({
  type: 'reflected',
  ...OF_API,
  sha256: to.sha256,
  when: { earliest, latest },
  deadline,
});
export const held = (holders, from, to) =>
  holders.map((holder) => ({
    type: 'held',
    ...OF_API,
    holder,
    stage: 'replica',
    from: from ? [from] : [],
    to: to ? [to] : [],
  }));
export const status = (value, more = {}) => ({ type: 'status', status: value, unseen: false, asleep: false, ...more });
export const finding = (change, since, more = {}) => ({
  type: 'finding',
  change,
  id: 'f1',
  rule: 'rotation-not-reflected',
  severity: 'critical',
  ...OF_API,
  replicas: REPLICAS.slice(1),
  summary: '2 of 3 replicas still serve the old certificate.',
  since,
  ...more,
});
export const row = (at, ...events) => ({ at, previousCheckAt: at - 5 * MINUTE, events: events.flat() });
export const firstCheck = (at, replicas = REPLICAS) => ({
  at,
  events: [rotation(undefined, OLD, at), ...held(replicas, undefined, OLD), status('compliant')],
});

/** `serving` has what each replica serves. */
export function view(
  name,
  { expected = OLD, serving = [expected, expected, expected], replicas = REPLICAS, ...more } = {},
) {
  const served = serving.map((ref, index) => ({ ...facts(ref), replica: replicas[index], stale: ref !== expected }));
  return {
    name,
    labels: {},
    profile: 'openshift',
    status: 'compliant',
    certificates: [
      {
        name: 'api',
        proof: 'proven',
        component: 'kube-apiserver',
        area: 'control-plane',
        usage: 'serving',
        arrival: 'reload',
        source: 'openshift-config/api-cert',
        expected: facts(expected),
        copies: [],
        served,
        leaves: [],
      },
    ],
    replicas: replicas.map((replica) => ({ component: 'kube-apiserver', name: replica, restarts: 0, metrics: true })),
    findings: [],
    unknown: [],
    notCovered: [],
    ...more,
  };
}

export function openFinding(state, since, more = {}) {
  const { type: _type, change: _change, ...rest } = finding(state, since);
  return {
    ...rest,
    state,
    subject: 'api',
    stage: 'replica',
    evidence: [],
    since: formatInstant(since),
    deadline: formatInstant(since + GRACE),
    remedy: [
      'Roll out a new revision:',
      [
        'oc',
        'patch',
        'kubeapiserver',
        'cluster',
        '--type',
        'merge',
        '-p',
        '{"spec":{"forceRedeploymentReason":"rotawatch"}}',
      ],
    ],
    ...more,
  };
}

export function record(clusterView, rows, { checkedAt = NOW, ...entry } = {}) {
  const { name, labels, status } = clusterView;
  const identity = { key: name, name, labels, origin: 'config', ...entry };
  const counters = { firing: 0, pending: 0, unknown: 0, notCovered: 0 };
  return {
    entry: identity,
    head: { version: rows.length + 1, checkedAt, interval: 5 * MINUTE, status, counters },
    state: { identity, view: clusterView },
    rows: rows.map((one, index) => ({ version: index + 1, grace: { reload: GRACE, rollout: 45 * MINUTE }, ...one })),
  };
}

/** Checked for a month, with one rotation that arrived in time. */
export function healthy(name, { now = NOW, ...more } = {}) {
  const at = now - 10 * DAY;
  const rows = [
    firstCheck(now - 30 * DAY),
    row(
      at + 2 * MINUTE,
      rotation(OLD, NEW, at),
      held(REPLICAS, OLD, NEW),
      reflected(NEW, at, at + 2 * MINUTE, at + GRACE),
    ),
  ];
  return record(view(name, { expected: NEW, ...more }), rows, { checkedAt: now });
}

/** A rotation every hour until now. The one at the index `late` took half an hour. */
export function busy(name, count, { late = -1, now = NOW } = {}) {
  const versions = [OLD, ...Array.from({ length: count }, (_, index) => version(index))];
  const rows = versions.slice(1).flatMap((to, index) => {
    const at = now - (count - index) * HOUR;
    const done = at + (index === late ? 30 : 5) * MINUTE;
    return [
      row(at, rotation(versions[index], to, at)),
      row(done, held(REPLICAS, versions[index], to), reflected(to, done - 5 * MINUTE, done, at + GRACE)),
    ];
  });
  return record(view(name, { expected: versions.at(-1) }), [firstCheck(now - 300 * DAY), ...rows], { checkedAt: now });
}

/** One replica in three took up a rotation of an hour ago. */
export function incidentC(name, { now = NOW, replicas = REPLICAS, summary = finding().summary, ...more } = {}) {
  const at = now - 60 * MINUTE;
  const rows = [
    firstCheck(now - 30 * DAY, replicas),
    row(
      at + 2 * MINUTE,
      rotation(OLD, NEW, at),
      held(replicas.slice(0, 1), OLD, NEW),
      finding('pending', at, { summary }),
    ),
    row(at + 12 * MINUTE, finding('firing', at, { summary }), status('violation')),
  ];
  const findings = [openFinding('firing', at, { summary, replicas: replicas.slice(1) })];
  return record(
    view(name, { expected: NEW, serving: [NEW, OLD, OLD], replicas, status: 'violation', findings, ...more }),
    rows,
    { checkedAt: now },
  );
}

const inShop = { area: 'ingress', namespace: 'shop' };

/** 500 certificates in three areas and 2,000 kubelets. One ingress pod is stale, and 300 kubelets are expired. */
export function crowded(name, { now = NOW } = {}) {
  const cluster = incidentC(name, { now, replicas: ['traefik-0', 'traefik-1', 'traefik-2'], areasOff: ['etcd'] });
  const { view: result } = cluster.state;
  const leaf = (ref, host) => ({
    ...facts(ref),
    subject: `CN=${host}`,
    issuer: 'CN=lab CA',
    names: [host],
    keyType: 'ECDSA P-256',
  });
  const about = { ...inShop, component: 'traefik' };
  Object.assign(result.certificates[0], about, {
    name: 'shop/www',
    source: 'shop/www-tls',
    leaves: [leaf(NEW, 'shop.example'), leaf(OLD, 'shop.example')],
  });
  Object.assign(result.findings[0], about, { certificate: 'shop/www', remedy: ['Restart the stale pods.'] });
  for (const event of cluster.rows.flatMap(({ events }) => events)) {
    if (event.certificate) Object.assign(event, about, { certificate: 'shop/www' });
  }
  const control = healthy(name, { now });
  cluster.rows = [...cluster.rows, control.rows[1]]
    .sort((a, b) => a.at - b.at)
    .map((one, index) => ({ ...one, version: index + 1 }));
  result.replicas = control.state.view.replicas;
  result.certificates.push({ ...control.state.view.certificates[0], area: 'control-plane' });

  for (let index = 0; index < 497; index++) {
    const ref = { ...version(`app ${index}`), notAfter: now + (500 - index) * DAY };
    const [app] = view(name, {
      expected: ref,
      serving: [ref, ref],
      replicas: [`app-${index}-a`, `app-${index}-b`],
    }).certificates;
    const owner = { area: index % 5 ? 'workloads' : 'webhooks', namespace: `team-${index % 40}` };
    result.certificates.push({
      ...app,
      ...owner,
      name: `app-${index}`,
      component: `app-${index}`,
      leaves: [leaf(ref, `app-${index}.svc`)],
    });
  }

  const nodes = Array.from({ length: 2000 }, (_, index) => `node-${index}`);
  const refs = nodes.map((node, index) => ({ ...version(node), notAfter: now + (index < 300 ? -1 : 200) * DAY }));
  const kubelet = { area: 'nodes', component: 'kubelet' };
  result.certificates.push({
    ...kubelet,
    name: 'kubelet-serving',
    proof: 'seen',
    expected: null,
    copies: [],
    served: refs.map((ref, index) => ({ ...facts(ref), replica: nodes[index], stale: false })),
    leaves: refs.map((ref, index) => leaf(ref, nodes[index])),
  });
  result.replicas.push(...nodes.map((node) => ({ component: 'kubelet', name: node, restarts: 0, metrics: false })));
  result.findings.push(
    openFinding('firing', now - DAY, {
      ...kubelet,
      id: 'f2',
      rule: 'certificate-expired',
      certificate: 'kubelet-serving',
      replicas: nodes.slice(0, 300),
      summary: '300 kubelets serve an expired certificate.',
      remedy: ['Renew them.'],
    }),
  );
  return cluster;
}

/** A text that would do harm wherever it was not kept as text. */
export const NASTY = `=1+1,"q" '</script><img src=x onerror=alert(1)>&amp;\r\nnext\x1b[31m\u009b\u202e\\`;

/** Incident C with that text in everything that a cluster or a user can name. */
export function nasty(now = NOW) {
  const blindspots = [{ subject: NASTY, cause: NASTY, cure: NASTY }];
  const cluster = incidentC(NASTY, {
    now,
    replicas: [0, 1, 2].map((index) => NASTY + index),
    summary: NASTY,
    labels: { [NASTY]: NASTY },
    unknown: blindspots,
    notCovered: [...blindspots, { ...blindspots[0], kind: 'no-route', accepted: NASTY }],
    narrowedBy: {
      namespaces: { include: [NASTY], excludeLabels: { [NASTY]: NASTY } },
      accept: [{ certificate: [NASTY], reason: NASTY }],
      ignored: [{ kind: 'Service', name: NASTY }],
    },
  });
  cluster.rows.at(-1).events.push({
    type: 'restart',
    component: NASTY,
    replica: `${NASTY}0`,
    at: now - 50 * MINUTE,
    count: 1,
    restarts: 1,
    cause: 'unknown',
    detail: NASTY,
  });
  const rename = (key, value) => (['api', 'kube-apiserver'].includes(value) && key ? NASTY : value);
  return {
    cluster: JSON.parse(JSON.stringify(cluster, rename)),
    silence: { id: 's1', clusters: [NASTY], by: NASTY, reason: NASTY, startsAt: now - MINUTE, endsAt: now + DAY },
  };
}

export function storeOf(records, silences = []) {
  const byKey = new Map(records.map((one) => [one.entry.key, one]));
  return {
    fleet: async () => records.map(({ entry }) => entry),
    load: async (key) => byKey.get(key),
    async *history(key, from, to) {
      yield* byKey.get(key).rows.filter(({ at }) => from <= at && at <= to);
    },
    silences: async (after) => silences.filter(({ endsAt }) => endsAt > after),
  };
}

export const reportOf = (records, { from = NOW - 20 * DAY, to = NOW, silences = [] } = {}) =>
  buildReport([storeOf(records, silences)], { from, to, now: NOW });

/** Commits the records to a real store. */
export async function fill(store, records) {
  for (const { entry, head, state, rows } of records) {
    for (const history of rows) {
      const first = history.version === 1 && { state, entry };
      await store.commit({ key: entry.key, head: { ...head, version: history.version }, history, ...first });
    }
  }
}
