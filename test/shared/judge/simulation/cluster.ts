import { MINUTE, SECOND } from '../../../../shared/model/time.ts';
import { FORBIDDEN, type Replica, World } from '../world.ts';
import type { Random } from './random.ts';

/** What rotawatch can see: everything, no Secret, the apiservers only through a balancer, or a kubeadm cluster. */
export type Mode = 'secrets' | 'no-secrets' | 'balancer' | 'kubeadm';

/** A world in which things happen at their own times, whenever checks run. */
export class SimulatedCluster extends World {
  /** A node went down or a rollout stepped, for which the manual allows grace to be extended. */
  mayExtendGrace = false;
  /** When a check last saw everything. */
  seenAllAt = 0;
  #plan: { at: number; act: () => void }[] = [];
  #named = 0;

  readonly random: Random;
  readonly mode: Mode;

  constructor(random: Random, mode: Mode, policy: object) {
    super(policy);
    this.random = random;
    this.mode = mode;
    this.skew = random.chance(0.5) ? 0 : random.pick([-1, 1]) * random.between(10 * SECOND, 4 * MINUTE);
    this.addControllerManagers();
    if (mode === 'kubeadm') this.layout = 'kubeadm';
    if (mode === 'balancer') this.balancer = [0, 1, 2];
    if (mode === 'no-secrets') for (const secret of Object.values(this.secrets)) secret.failure = FORBIDDEN;
    for (const [name, pods] of [
      ['addresses', false],
      ['pods', true],
    ] as const) {
      const source = this.issue();
      this.endpoints[name] = { pods, source, serves: { [this.newName()]: source, [this.newName()]: source } };
    }
    const cas = [this.issue({ isCa: true, subject: 'CN=first' })];
    this.spec.cover = ['workloads'];
    this.caBundle = { source: cas, copies: [cas, cas, cas] };
    this.extra = { canary: { value: { handled: true } }, csrs: { value: [] } };
  }

  newName() {
    return `server-${this.#named++}`;
  }

  /** The replicas on a node, by component. */
  on(node: string): [apiserver: Replica, scheduler: Replica, manager: Replica] {
    return this.replicas.filter((replica) => replica.node === node);
  }

  after(delay: number, act: () => void) {
    this.#plan.push({ at: this.now + delay, act });
    this.#plan.sort((a, b) => a.at - b.at);
  }

  /** Acts now and then at each period, until the function that it gives is called. */
  repeat(period: number, act: () => void) {
    let stopped = false;
    const again = () => {
      if (stopped) return;
      act();
      this.after(period, again);
    };
    again();
    return () => {
      stopped = true;
    };
  }

  advanceTo(time: number) {
    while (this.#plan[0] && this.#plan[0].at <= time) {
      const { at, act } = this.#plan.shift();
      this.now = at;
      act();
    }
    this.now = time;
  }

  /** Rotates the apiservers' certificate. Each of those given takes it up within four minutes, or when it boots. */
  reload(followers = this.apiservers, to = this.issue()) {
    this.rotate('named', [], to);
    for (const replica of followers)
      this.after(this.random.between(0, 4 * MINUTE), () => replica.failure || this.load('named', [replica]));
  }

  /** Rolls a new revision out to these schedulers, one after another. Gives how long that takes. */
  rollOut(reason: string, schedulers: Replica[], longestStep: number, image?: string) {
    this.newRevision('kube-scheduler', reason);
    this.mayExtendGrace = true;
    let delay = 0;
    for (const scheduler of schedulers) {
      delay += this.random.between(30 * SECOND, longestStep);
      this.after(delay, () => this.roll(scheduler, image));
    }
    return delay;
  }

  /** Gives an endpoint a new certificate. All but one of its servers take it up within four minutes. */
  rotateEndpoint(name: string, except?: string) {
    const endpoint = this.endpoints[name];
    Object.assign(endpoint, { source: this.issue(), writtenAt: this.clusterNow });
    for (const server of Object.keys(endpoint.serves).filter((each) => each !== except)) {
      this.after(this.random.between(0, 4 * MINUTE), () => {
        if (endpoint.serves[server]) endpoint.serves[server] = endpoint.source;
      });
    }
  }

  /** Adds a CA to the trust bundle. These copies follow within ten minutes. */
  addCa(copies: number[]) {
    const { caBundle: bundle } = this;
    bundle.source = [...bundle.source, this.issue({ isCa: true, subject: `CN=${this.newName()}` })];
    for (const index of copies)
      this.after(this.random.between(0, 10 * MINUTE), () => bundle.copies.splice(index, 1, bundle.source));
  }
}
