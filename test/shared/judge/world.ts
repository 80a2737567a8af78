import { createHash } from 'node:crypto';
import { ALL_AREAS } from '../../../shared/areas/index.ts';
import { revisionOf } from '../../../shared/discover/distributions/openshift-resources.ts';
import { judge, type Verdict } from '../../../shared/judge/judge.ts';
import type { Certificate } from '../../../shared/model/certificate.ts';
import { APISERVER, CONTROLLER_MANAGER, clusterSpec, type Policy, SCHEDULER } from '../../../shared/model/cluster.ts';
import type { Failure } from '../../../shared/model/failure.ts';
import type { Notice } from '../../../shared/model/finding.ts';
import type { HistoryEvent } from '../../../shared/model/history.ts';
import type { Metrics } from '../../../shared/model/metrics.ts';
import type { Container, NodeObservation, Observation, Revision } from '../../../shared/model/observation.ts';
import type { Silence } from '../../../shared/model/silence.ts';
import { DAY, MINUTE } from '../../../shared/model/time.ts';
import { observationOf, REMEDIES } from './world-observation.ts';

export const START = Date.UTC(2026, 0, 5, 12);
export const NO_ROUTE: Failure = { kind: 'no-route', cause: 'the connection was refused' };
export const FORBIDDEN: Failure = { kind: 'forbidden', cause: 'HTTP 403' };
export const ABSENT: Failure = { kind: 'absent', cause: 'HTTP 404' };
export const BROKEN: Failure = { kind: 'broken', cause: 'HTTP 500' };

export interface Secret {
  component: string;
  usage: 'serving' | 'client';
  arrival: 'reload' | 'rollout';
  source: Certificate;
  copy?: Certificate;
  writtenAt?: number;
  failure?: Failure;
  keyFault?: 'mismatch' | 'unreadable';
}

export interface Replica {
  component: string;
  node: string;
  name: string;
  serves: Record<string, Certificate>;
  container: Container;
  metrics: Metrics;
  unlisted?: boolean;
  failure?: Failure;
  metricsFailure?: Failure;
  refusedToken?: boolean;
  electionOff?: boolean;
  /** What clients would object to in all that it serves. */
  distrust?: { kind: 'chain' | 'name' };
}

/** A configured endpoint: servers at addresses, or the pods of a Service. */
export interface Endpoint {
  /** Its namespace. */
  owner?: string;
  pods?: boolean;
  /** The names of further pods. */
  notReady?: string[];
  source?: Certificate;
  /** Why its Secret cannot be read. */
  failure?: Failure;
  writtenAt?: number;
  serves: Record<string, Certificate>;
}

const BOUNDS = [0, 1800, 3600, 7200, 21600, 43200, 86400, 172800, 345600, 604800, 2592000, 7776000, 15552000, 31104000];

/** A cluster as plain data, which a test changes and has judged, on a clock that the test moves. */
export class World {
  now = START;
  /** The cluster's clock minus rotawatch's. */
  skew = 0;
  layout: 'openshift' | 'kubeadm' = 'openshift';
  api: Failure | undefined;
  /** What the kubeconfig's server shows when it cannot be verified. */
  shown: Certificate | undefined;
  listing: Failure | undefined;
  /** When set, only a balancer reaches the apiservers, and this says which apiservers its samples land on. */
  balancer: number[] | undefined;
  namedList = 'first';
  secrets: Record<string, Secret> = {};
  replicas: Replica[] = [];
  /** A trust bundle and its copies. */
  caBundle: { source: Certificate[]; copies: Certificate[][] } | undefined;
  endpoints: Record<string, Endpoint> = {};
  nodes: Record<string, NodeObservation> = {};
  revisions: Record<string, Revision> = {};
  leaseEnds: Record<string, number> = {};
  /** The CAs in the kubeconfig. One with the subject `CN=ca` has signed every leaf; the first, if there are several. */
  cas: Certificate[] = [];
  extra: Partial<Observation> = {};
  silences: Silence[] = [];
  spec;
  last: Verdict | undefined;
  notices: Notice[] = [];
  events: HistoryEvent[] = [];
  #made = 0;

  constructor(policy: Partial<Policy> = {}) {
    this.spec = clusterSpec({ name: 'prod', labels: { team: 'a' }, source: { type: 'kubeconfig' }, policy });
    const secret = (component: string, usage: Secret['usage'], arrival: Secret['arrival'], copied: boolean): Secret => {
      const source = this.issue();
      return { component, usage, arrival, source, copy: copied ? source : undefined, writtenAt: START - DAY };
    };
    this.secrets = {
      named: secret(APISERVER, 'serving', 'reload', true),
      'serving-cert': secret(SCHEDULER, 'serving', 'rollout', false),
      'scheduler-client': secret(SCHEDULER, 'client', 'reload', true),
      'manager-client': secret(CONTROLLER_MANAGER, 'client', 'reload', true),
    };
    for (const index of [0, 1, 2]) {
      const node = `master-${index}`;
      this.nodes[node] = { updating: false, ready: true, changedAt: START - 30 * DAY };
      for (const [component, short] of [
        [APISERVER, 'api'],
        [SCHEDULER, 'scheduler'],
      ] as const) {
        const own = Object.entries(this.secrets).filter(
          ([, each]) => each.component === component && each.usage === 'serving',
        );
        const startedAt = START - DAY / 2;
        const clientExpiry = component === APISERVER ? BOUNDS.map((le) => ({ le, count: 0 })) : undefined;
        this.replicas.push({
          component,
          node,
          name: `${short}-${index}`,
          serves: Object.fromEntries(own.map(([name, { source }]) => [name, source])),
          container: {
            id: `c${this.#made++}`,
            configHash: 'h1',
            revision: '1',
            image: 'v1',
            restartCount: 0,
            ready: true,
            running: true,
            startedAt,
          },
          metrics: { startedAt, unauthorized: 0, scheduleAttempts: 0, clientExpiry },
        });
      }
    }
  }

  get clusterNow() {
    return this.now + this.skew;
  }
  get apiservers() {
    return this.replicas.filter(({ component }) => component === APISERVER);
  }
  get schedulers() {
    return this.replicas.filter(({ component }) => component === SCHEDULER);
  }
  get controllerManagers() {
    return this.replicas.filter(({ component }) => component === CONTROLLER_MANAGER);
  }
  get view() {
    return this.last.state.view;
  }
  /** As `state rule replica,replica`. */
  get findings() {
    return this.view.findings.map(({ state, rule, replicas }) => `${state} ${rule} ${replicas}`.trim());
  }
  /** Every notice so far, as `kind rule`. */
  get sent() {
    return this.notices.map(({ kind, finding }) => `${kind} ${finding.rule}`);
  }

  issue({ life = 365 * DAY, age = DAY, serial = undefined, ...rest } = {}): Certificate {
    const made = this.#made++;
    const notBefore = this.clusterNow - age;
    const sha256 = createHash('sha256').update(String(made)).digest('hex');
    const names = {
      subject: 'CN=leaf',
      issuer: 'CN=ca',
      commonName: 'leaf',
      dnsNames: ['leaf'],
      ipAddresses: [],
      isCa: false,
    };
    const key = { keyId: sha256, keyType: 'ECDSA P-256', keyFamily: 'ECDSA', pem: '' };
    return { sha256, serial: serial ?? `A${made}`, notBefore, notAfter: notBefore + life, ...names, ...key, ...rest };
  }

  /** One beside each scheduler. The first leads. */
  addControllerManagers() {
    for (const [index, scheduler] of this.schedulers.entries()) {
      const replica = { ...structuredClone(scheduler), component: CONTROLLER_MANAGER, name: `manager-${index}` };
      this.replicas.push({ ...replica, serves: {}, metrics: { ...replica.metrics, leader: index === 0 } });
    }
  }

  deleteNode(node: string) {
    delete this.nodes[node];
    this.replicas = this.replicas.filter((replica) => replica.node !== node);
  }

  /** Changes the source and its copy. The replicas given take it up. */
  rotate(name: string, reaches: Replica[] = [], to = this.issue()) {
    const secret = this.secrets[name];
    Object.assign(secret, { source: to, copy: secret.copy && to, writtenAt: this.clusterNow });
    this.load(name, reaches);
    return to;
  }

  load(name: string, replicas: Replica[]) {
    for (const { serves } of replicas) serves[name] = this.secrets[name].source;
  }

  restart(replica: Replica, lastTermination: Container['lastTermination'] = { exitCode: 0, why: 'other' }) {
    const startedAt = this.clusterNow;
    const restartCount = replica.container.restartCount + 1;
    Object.assign(replica.container, {
      id: `c${this.#made++}`,
      restartCount,
      ready: true,
      running: true,
      startedAt,
      lastTermination,
    });
    const clientExpiry = replica.metrics.clientExpiry?.map(({ le }) => ({ le, count: 0 }));
    const leader = replica.metrics.leader === undefined ? undefined : false;
    replica.metrics = { startedAt, unauthorized: 0, scheduleAttempts: 0, clientExpiry, leader };
  }

  newRevision(component: string, reason: string) {
    this.revisions[component] = revisionOf((this.revisions[component]?.number ?? 1) + 1, reason, this.clusterNow);
  }

  /** Replaces a pod with one of the latest revision, which starts with the current certificates. */
  roll(replica: Replica, image = replica.container.image) {
    const revision = String(this.revisions[replica.component]?.number ?? 1);
    this.restart(replica);
    Object.assign(replica.container, {
      configHash: `h${this.#made++}`,
      revision,
      image,
      restartCount: 0,
      lastTermination: undefined,
    });
    for (const name of Object.keys(replica.serves)) this.load(name, [replica]);
  }

  shutDown(node: string) {
    this.nodes[node] = { updating: true, ready: false, changedAt: this.clusterNow };
    for (const replica of this.replicas) if (replica.node === node) replica.failure = NO_ROUTE;
  }

  boot(node: string) {
    this.nodes[node] = { updating: false, ready: true, changedAt: this.clusterNow };
    for (const replica of this.replicas.filter((each) => each.node === node)) {
      replica.failure = undefined;
      this.restart(replica);
    }
  }

  /** A request to the first apiserver by a client with this certificate. */
  call({ notAfter }: Certificate) {
    const left = Math.max(0, notAfter - this.clusterNow) / 1000;
    for (const bucket of this.apiservers[0].metrics.clientExpiry) if (left <= bucket.le) bucket.count++;
  }

  pass(duration: number) {
    this.now += duration;
    return this;
  }

  check(confirmed?: string[]) {
    const { spec, last: earlier, silences, now } = this;
    this.last = judge({
      areas: ALL_AREAS,
      spec,
      earlier,
      observation: observationOf(this),
      remedies: REMEDIES,
      silences,
      now,
      confirmed,
    });
    this.notices.push(...this.last.notices);
    this.events.push(...(this.last.history?.events ?? []));
    return this;
  }

  /** A check every five minutes, each after `between` has run. */
  run(duration: number, between = (_index: number) => {}) {
    for (let index = 0; index < duration / (5 * MINUTE); index++) {
      this.pass(2 * MINUTE);
      between(index);
      this.pass(3 * MINUTE).check();
    }
    return this;
  }

  /** A check at each `interval`, for this long. `between` runs before each, with the time since the start. */
  every(interval: number, duration: number, between = (_elapsed: number) => {}) {
    for (let elapsed = interval; elapsed <= duration; elapsed += interval) {
      this.pass(interval);
      between(elapsed);
      this.check();
    }
    return this;
  }

  eventsOf<T extends HistoryEvent['type']>(type: T) {
    return this.events.filter((event) => event.type === type) as Extract<HistoryEvent, { type: T }>[];
  }
}

/** A healthy cluster that has been checked once. */
export function watched(policy: Partial<Policy> = {}, prepare = (_world: World) => {}) {
  const world = new World(policy);
  prepare(world);
  return world.check();
}
