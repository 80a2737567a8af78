import { SCHEDULER } from '../../../../shared/model/cluster.ts';
import type { RuleId } from '../../../../shared/model/rules.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../../../shared/model/time.ts';
import { BROKEN, NO_ROUTE } from '../world.ts';
import type { Mode, SimulatedCluster } from './cluster.ts';

/** A fault that has begun. */
export interface Broken {
  /** The replica that the alert must name. */
  names?: string;
  /** Ways to end the fault. */
  repairs: (() => void)[];
  /** Ways to hide it from rotawatch while it goes on. */
  disguises?: (() => void)[];
}

/** Times are what the manual promises. They are written out here, and not taken from the judge. */
export interface Fault {
  rule: RuleId;
  modes: Mode[];
  uses: string[];
  /** It must not fire sooner than this after it began. */
  notBefore: number;
  /** It must fire once this long has passed since a check could first see it, within `checks` that can. */
  within: number;
  checks?: number;
  /** Rollouts and nodes can extend `within` to three hours. */
  extensible?: boolean;
  /** It shows only in what changed between two checks, so it can be reported one check after its end. */
  countsEvents?: boolean;
  /** How long after its repair it may stay open, besides three checks. */
  clearsWithin?: number;
  start(cluster: SimulatedCluster): Broken;
}

const DIRECT: Mode[] = ['secrets', 'no-secrets', 'kubeadm'];
const ANY: Mode[] = [...DIRECT, 'balancer'];
const RELOAD = { notBefore: 10 * MINUTE, within: 10 * MINUTE };
const ROLLOUT = { notBefore: 45 * MINUTE, within: 45 * MINUTE, extensible: true };
const AT_ONCE = { notBefore: 0, within: 0 };

/** Changes fields. Its one repair puts them back. */
function changing(target: object, change: object, names?: string): Broken {
  const before = Object.fromEntries(Object.keys(change).map((key) => [key, target[key]]));
  Object.assign(target, change);
  return { names, repairs: [() => Object.assign(target, before)] };
}

function stuckApiserver(cluster: SimulatedCluster): Broken {
  const [stuck] = cluster.on('master-2');
  const old = stuck.serves.named;
  const period = Math.max(cluster.random.between(5 * MINUTE, 3 * HOUR), cluster.spec.policy.interval / 2);
  const stop = cluster.repeat(period, () => cluster.reload(cluster.apiservers.filter((each) => each !== stuck)));
  const stopping = (act: () => void) => () => {
    stop();
    act();
  };
  const repairs = [
    () => cluster.load('named', cluster.apiservers),
    () => cluster.rotate('named', cluster.apiservers, old),
  ];
  if (cluster.balancer) return { names: 'balancer', repairs: repairs.map(stopping) };
  const deleteNode = () => {
    cluster.load('named', cluster.apiservers);
    cluster.deleteNode('master-2');
  };
  return {
    names: stuck.name,
    repairs: [...repairs, deleteNode].map(stopping),
    disguises: [stopping(() => Object.assign(stuck, { unlisted: true }))],
  };
}

function stuckScheduler(cluster: SimulatedCluster): Broken {
  const [, stuck] = cluster.on('master-2');
  cluster.rotate('serving-cert');
  cluster.rollOut('secret/serving-cert has changed', cluster.schedulers.slice(0, 2), 10 * MINUTE);
  return { names: stuck.name, repairs: [() => cluster.roll(stuck)] };
}

function stuckEndpoint(name: string) {
  return (cluster: SimulatedCluster): Broken => {
    const endpoint = cluster.endpoints[name];
    const [stuck] = Object.keys(endpoint.serves);
    cluster.rotateEndpoint(name, stuck);
    const load = (server: string) => Object.assign(endpoint.serves, { [server]: endpoint.source });
    const remove = () => delete endpoint.serves[stuck];
    if (endpoint.pods) return { names: stuck, repairs: [remove, () => remove() && load(cluster.newName())] };
    return { names: stuck, repairs: [() => load(stuck)], disguises: [remove, () => delete cluster.endpoints[name]] };
  };
}

function refusedClient(component: 1 | 2) {
  return (cluster: SimulatedCluster): Broken => {
    const replica = cluster.on('master-2')[component];
    if (component === 2) replica.metrics.leader = false;
    const stop = cluster.repeat(cluster.random.between(10 * SECOND, 40 * SECOND), () => replica.metrics.unauthorized++);
    const restart = () => {
      stop();
      cluster.restart(replica);
    };
    return { names: replica.name, repairs: [stop, restart] };
  };
}

function servingDated(age: number, life: number) {
  return (cluster: SimulatedCluster): Broken => {
    cluster.rotate('named', cluster.apiservers, cluster.issue({ age, life }));
    return { repairs: [() => cluster.rotate('named', cluster.apiservers)] };
  };
}

function waitingCsr(isApproved: boolean) {
  return (cluster: SimulatedCluster): Broken => {
    const createdAt = cluster.clusterNow;
    return changing(cluster.extra, {
      csrs: { value: [{ name: 'csr', createdAt, approvedAt: isApproved ? createdAt : undefined }] },
    });
  };
}

/** After a rollback, a replica whose node is down for a reboot may be the stale one. */
const STUCK_APISERVER = { ...RELOAD, uses: ['named'], clearsWithin: 50 * MINUTE, start: stuckApiserver };
const STUCK_SCHEDULER = {
  ...ROLLOUT,
  rule: 'rotation-not-reflected',
  modes: ['secrets'],
  uses: ['schedulers', 'reboots'],
};
const STUCK_ENDPOINT = { ...RELOAD, rule: 'rotation-not-reflected', modes: ANY, uses: ['endpoints'] };
const REFUSED = {
  rule: 'client-rejected',
  modes: DIRECT,
  notBefore: 0,
  within: MINUTE,
  checks: 2,
  countsEvents: true,
  clearsWithin: 10 * MINUTE,
  uses: ['schedulers', 'leader', 'metrics', 'csrs'],
};
const CSR = { rule: 'csr-pending', modes: ANY, uses: ['csrs'], notBefore: HOUR, within: HOUR };
const UNSEEN = { rule: 'not-observable', notBefore: 15 * MINUTE, within: 15 * MINUTE, checks: 3 };

export const FAULTS: Record<string, Fault> = {
  'one apiserver of three is stuck': { ...STUCK_APISERVER, rule: 'rotation-not-reflected', modes: ['secrets'] },
  'one is stuck behind a balancer': {
    ...STUCK_APISERVER,
    extensible: true,
    rule: 'rotation-not-reflected',
    modes: ['balancer'],
  },
  'one is stuck, and no Secret is read': {
    ...STUCK_APISERVER,
    rule: 'replicas-disagree',
    modes: ['no-secrets'],
    // With no Secret it shows only once another replica has reloaded, which takes up to four minutes and one more check.
    within: 14 * MINUTE,
    checks: 3,
  },
  'a copy is stuck': {
    ...RELOAD,
    rule: 'rotation-not-reflected',
    modes: ['secrets', 'balancer'],
    uses: ['schedulers'],
    start(cluster) {
      const secret = cluster.secrets['scheduler-client'];
      const { copy } = secret;
      cluster.rotate('scheduler-client');
      return changing(secret, { copy });
    },
  },
  'a rollout stops': { ...STUCK_SCHEDULER, start: stuckScheduler },
  'a rollout stops at a node that flaps': {
    ...STUCK_SCHEDULER,
    within: 4 * HOUR,
    extensible: false,
    checks: 2,
    start(cluster) {
      cluster.repeat(40 * MINUTE, () => Object.assign(cluster.nodes['master-2'], { changedAt: cluster.clusterNow }));
      return stuckScheduler(cluster);
    },
  },
  'an address is stuck': { ...STUCK_ENDPOINT, start: stuckEndpoint('addresses') },
  'a pod is stuck': { ...STUCK_ENDPOINT, start: stuckEndpoint('pods') },
  'each rotation is rolled out': {
    rule: 'restart-on-rotation',
    modes: ['secrets'],
    uses: ['schedulers', 'nodes'],
    notBefore: 0,
    within: 2 * MINUTE,
    checks: 2,
    countsEvents: true,
    clearsWithin: 25 * MINUTE,
    start(cluster) {
      let rollsOut = true;
      cluster.repeat(Math.max(12 * MINUTE, cluster.spec.policy.interval / 7.3), () => {
        cluster.rotate('scheduler-client');
        if (rollsOut) cluster.rollOut('secret/scheduler-client has changed', cluster.schedulers, MINUTE);
      });
      const upgradeOperator = () => {
        rollsOut = false;
      };
      return { repairs: [upgradeOperator] };
    },
  },
  'a renewal with no restart': {
    rule: 'restart-needed',
    modes: ['kubeadm'],
    uses: [],
    notBefore: 45 * MINUTE,
    within: 45 * MINUTE,
    start(cluster) {
      const [apiserver, ...clients] = cluster.on('master-2');
      apiserver.serves.named = cluster.issue({ age: 5 * MINUTE, life: 365 * DAY + 5 * MINUTE });
      return { names: clients[0].name, repairs: [() => clients.map((each) => cluster.restart(each))] };
    },
  },
  'nothing renews a certificate': {
    ...AT_ONCE,
    rule: 'renewal-overdue',
    modes: ['secrets', 'balancer'],
    uses: ['named', 'reboots'],
    start: servingDated(900 * DAY, 1000 * DAY),
  },
  'a certificate has expired': {
    ...AT_ONCE,
    rule: 'certificate-expired',
    modes: ['secrets', 'no-secrets', 'balancer'],
    uses: ['named', 'reboots'],
    start: servingDated(30 * DAY, 29 * DAY),
  },
  'clients refuse a chain': {
    ...ROLLOUT,
    rule: 'certificate-untrusted',
    modes: DIRECT,
    uses: ['schedulers', 'named'],
    start(cluster) {
      const [, scheduler] = cluster.on('master-2');
      return changing(scheduler, { distrust: { kind: 'chain' } }, scheduler.name);
    },
  },
  'a key does not match': {
    ...RELOAD,
    rule: 'certificate-unusable',
    modes: ['secrets', 'balancer'],
    uses: ['named', 'reboots'],
    start(cluster) {
      const secret = cluster.secrets.named;
      cluster.rotate('named');
      secret.keyFault = 'mismatch';
      const repair = () => {
        secret.keyFault = undefined;
        cluster.rotate('named', cluster.apiservers);
      };
      return { repairs: [repair] };
    },
  },
  'a copy of a bundle is stuck': {
    ...ROLLOUT,
    rule: 'trust-not-reflected',
    modes: ANY,
    uses: ['bundle'],
    within: 55 * MINUTE,
    checks: 3,
    start(cluster) {
      cluster.addCa([0, 1]);
      return { repairs: [() => cluster.caBundle.copies.fill(cluster.caBundle.source)] };
    },
  },
  "a scheduler's client is refused": { ...REFUSED, start: refusedClient(1) },
  "a controller manager's client is refused": { ...REFUSED, uses: ['csrs'], start: refusedClient(2) },
  'nobody leads': {
    rule: 'leader-lost',
    modes: ANY,
    uses: ['leader', 'schedulers'],
    notBefore: 5 * MINUTE,
    within: 5 * MINUTE,
    extensible: true,
    checks: 2,
    start: (cluster) => changing(cluster.leaseEnds, { [SCHEDULER]: cluster.clusterNow }),
  },
  'a scheduler keeps crashing': {
    rule: 'crash-looping',
    modes: ANY,
    uses: ['schedulers', 'leader', 'metrics'],
    notBefore: 0,
    within: 2 * MINUTE,
    clearsWithin: 2 * MINUTE,
    start(cluster) {
      const [, scheduler] = cluster.on('master-2');
      let repaired = false;
      const crash = (backOff: number) => {
        if (repaired) return;
        cluster.restart(scheduler, { exitCode: 2, why: 'other' });
        Object.assign(scheduler.container, { ready: false, running: false, backOff });
        cluster.after(backOff, () => crash(Math.min(2 * backOff, 5 * MINUTE)));
      };
      crash(10 * SECOND);
      const repair = () => {
        repaired = true;
        cluster.restart(scheduler);
        scheduler.container.backOff = undefined;
      };
      return { names: scheduler.name, repairs: [repair] };
    },
  },
  'metrics fail': {
    ...RELOAD,
    rule: 'metrics-unavailable',
    modes: DIRECT,
    uses: ['metrics'],
    checks: 2,
    start(cluster) {
      const [, scheduler] = cluster.on('master-2');
      return changing(scheduler, { metricsFailure: BROKEN }, scheduler.name);
    },
  },
  'the scheduler is frozen': {
    rule: 'scheduler-stalled',
    modes: ANY,
    uses: ['leader'],
    notBefore: 3 * MINUTE,
    within: 3 * MINUTE,
    checks: 2,
    start: (cluster) => ({
      ...changing(cluster.extra, { canary: { value: { handled: false } } }),
      disguises: [() => delete cluster.extra.canary],
    }),
  },
  'a CSR is not approved': { ...CSR, start: waitingCsr(false) },
  'a CSR is not signed': { ...CSR, start: waitingCsr(true) },
  'the API refuses rotawatch': {
    ...UNSEEN,
    modes: ANY,
    uses: ['probes', 'nodes', 'named', 'endpoints', 'bundle', 'metrics', 'leader', 'renewal'],
    start: (cluster) => changing(cluster, { api: { kind: 'unauthorized', cause: 'HTTP 401' } }),
  },
  'a replica stops answering': {
    ...UNSEEN,
    modes: DIRECT,
    uses: ['schedulers'],
    start(cluster) {
      const [, scheduler] = cluster.on('master-2');
      return changing(scheduler, { failure: NO_ROUTE }, scheduler.name);
    },
  },
  "rotawatch's credential is nearly over": {
    ...AT_ONCE,
    rule: 'credential-expiring',
    modes: ANY,
    uses: [],
    start(cluster) {
      const credential = { kind: 'token', notBefore: cluster.now - 900 * DAY, notAfter: cluster.now + 100 * DAY };
      return changing(cluster.extra, { credential });
    },
  },
};
