import type { Notice } from '../../../../shared/model/finding.ts';
import { DAY, formatDuration, HOUR, MINUTE, SECOND } from '../../../../shared/model/time.ts';
import { BROKEN, NO_ROUTE, START } from '../world.ts';
import { SimulatedCluster } from './cluster.ts';
import { type Broken, FAULTS, type Fault } from './faults.ts';
import { HEALTHY_EVENTS } from './healthy-events.ts';
import { type Random, randomFrom } from './random.ts';

/** The shortest cost the most checks, so they come up less often. */
const INTERVALS = [
  10 * SECOND,
  MINUTE,
  MINUTE,
  ...[5, 5, 5, 5, 15, 15].map((each) => each * MINUTE),
  HOUR,
  HOUR,
  6 * HOUR,
  DAY,
  DAY,
];
const CAP_ON_GRACE = 3 * HOUR;
const KINDS = [...Object.keys(FAULTS), ...Array(10).fill('healthy')];

/** What really happened, as the simulated world knows it. */
export interface Truth {
  fault?: Fault;
  names?: string;
  beganAt?: number;
  /** The check by which the manual says it has fired. */
  mustFireBy?: number;
  end?: { at: number; as: 'repaired' | 'hidden' };
}

export interface Timeline {
  /** Enough to find and play it again. */
  title: string;
  interval: number;
  truth: Truth;
  notices: Notice[];
  checks: number[];
  events: string[];
  log: string[];
}

/** Runs the checks of one cluster, with healthy events and failed probes among them. */
class Run {
  readonly checks: number[] = [];
  readonly events: string[] = [];
  readonly log: string[] = [];
  lostApi = false;
  #busyUntil = new Map<string, number>();
  #failedChecks = 0;
  #cluster: SimulatedCluster;
  #reserved: string[];
  #recordsWriteTimes: boolean;

  constructor(cluster: SimulatedCluster, reserved: string[]) {
    this.#cluster = cluster;
    this.#reserved = reserved;
    this.#recordsWriteTimes = cluster.random.chance(0.7);
  }

  note(text: string) {
    this.log.push(`+${formatDuration(this.#cluster.now - START)} ${text}`);
  }

  /** Runs the next check, after `first` at some moment before it. Gives whether it could see everything. */
  next(first?: () => void): boolean {
    const cluster = this.#cluster;
    const { random } = cluster;
    const { interval } = cluster.spec.policy;
    const wait = Math.round((interval * random.between(95, 105)) / 100) * (random.chance(0.05) ? 2 : 1);
    // Events are often put just before a check, so that rare checks also land in the middle of them.
    const moment = () => wait - random.between(1, random.chance(0.6) ? Math.min(wait, 5 * MINUTE) : wait);
    if (first) cluster.after(moment(), first);
    if (random.chance(Math.min(0.8, interval / (6 * MINUTE)))) cluster.after(moment(), () => this.#startHealthyEvent());
    cluster.advanceTo(cluster.now + wait);

    if (!this.#recordsWriteTimes) for (const secret of Object.values(cluster.secrets)) secret.writtenAt = undefined;
    const spoiled = this.#spoil();
    this.lostApi ||= spoiled?.[1] === 'api';
    const before = spoiled?.[0][spoiled[1]];
    if (spoiled) spoiled[0][spoiled[1]] = spoiled[2];
    const sent = cluster.check().last.notices.map(({ kind, finding }) => `${kind} ${finding.rule} ${finding.replicas}`);
    if (spoiled) spoiled[0][spoiled[1]] = before;
    else cluster.seenAllAt = cluster.now;
    cluster.events.length = 0;
    this.checks.push(cluster.now);
    if (spoiled || sent.length > 0) this.note(`check${spoiled ? ` without ${spoiled[3]}` : ''}: ${sent}`);
    return !spoiled;
  }

  /** Checks until the time has passed, and this many checks have then seen everything. */
  lasting(duration: number, checks: number) {
    const end = this.#cluster.now + duration;
    for (let left = checks; left > 0; ) if (this.next() && this.#cluster.now >= end) left--;
  }

  /** Never three checks running, which would rightly be `not-observable`. */
  #spoil(): [target: object, field: string, value: unknown, what: string] | undefined {
    const cluster = this.#cluster;
    const hour = ((cluster.now - START) % DAY) / HOUR;
    if (cluster.spec.policy.hibernates && hour > 13 && hour < 23) {
      this.#failedChecks = 2;
      return [cluster, 'api', NO_ROUTE, 'the API, asleep'];
    }
    const fails = this.#failedChecks < 2 && !this.#reserved.includes('probes') && cluster.random.chance(0.12);
    this.#failedChecks = fails ? this.#failedChecks + 1 : 0;
    if (!fails) return undefined;
    return cluster.random.pick([
      [cluster, 'api', BROKEN, 'the API'],
      [cluster, 'listing', BROKEN, 'the pods'],
      [cluster.secrets.named, 'failure', BROKEN, 'the Secret'],
      cluster.balancer
        ? [cluster, 'balancer', [0, 1], 'one backend']
        : [cluster.apiservers[0], 'failure', NO_ROUTE, 'api-0'],
    ]);
  }

  #startHealthyEvent() {
    const cluster = this.#cluster;
    const isFree = (used: string) => !this.#reserved.includes(used) && (this.#busyUntil.get(used) ?? 0) <= cluster.now;
    const possible = Object.entries(HEALTHY_EVENTS).filter(
      ([name, { uses, modes }]) => [name, ...uses].every(isFree) && (modes?.includes(cluster.mode) ?? true),
    );
    if (possible.length === 0) return;
    const [name, { uses, start }] = cluster.random.pick(possible);
    const length = start(cluster);
    // Two events that two checks in a row both land in cannot be told from one that lasts, so a pause follows each.
    const pause = 10 * MINUTE + 7 * cluster.spec.policy.interval;
    for (const used of [name, ...uses]) this.#busyUntil.set(used, cluster.now + length + pause);
    this.events.push(name);
    this.note(`${name}, for ${formatDuration(length)}`);
  }
}

/** One random history of one cluster: healthy throughout, or with one fault that lasts and then ends. */
export function play(seed: number): Timeline {
  const random = randomFrom(seed);
  const kind = KINDS[seed % KINDS.length];
  const fault = FAULTS[kind];
  const interval = random.pick(INTERVALS);
  const mode = random.pick(fault?.modes ?? ['secrets', 'no-secrets', 'balancer', 'kubeadm']);
  const hibernates = interval >= HOUR && interval < DAY && !fault?.uses.includes('probes') && random.chance(0.4);
  const cluster = new SimulatedCluster(random, mode, { interval, hibernates });
  const run = new Run(cluster.check(), fault?.uses ?? []);
  const truth: Truth = { fault };

  run.lasting(fault ? 0 : HOUR, fault ? random.between(1, 4) : 12);
  if (fault) {
    const broken = runUntilItMustFire(cluster, run, truth);
    run.lasting(0, random.between(1, 4));
    runUntilItMustClose(cluster, run, truth, broken, random);
  }
  const title = `seed ${seed}: ${kind}, ${mode}, every ${formatDuration(interval)}${hibernates ? ', hibernating' : ''}`;
  return { title, interval, truth, notices: cluster.notices, checks: run.checks, events: run.events, log: run.log };
}

function runUntilItMustFire(cluster: SimulatedCluster, run: Run, truth: Truth): Broken {
  const { fault } = truth;
  let broken: Broken;
  let seenAll = run.next(() => {
    run.note('THE FAULT BEGINS');
    broken = fault.start(cluster);
    Object.assign(truth, { beganAt: cluster.now, names: broken.names });
  });
  while (!seenAll) seenAll = run.next();

  const firstSeenAt = cluster.now;
  const { hibernates } = cluster.spec.policy;
  // A cluster that hibernates may spend a check settling. For `leader-lost`, each return of the API extends.
  let left = (fault.checks ?? 1) + (hibernates ? 2 : 0);
  for (;;) {
    const isExtended = fault.extensible && (cluster.mayExtendGrace || (fault.rule === 'leader-lost' && run.lostApi));
    const bound = isExtended ? CAP_ON_GRACE + 10 * MINUTE : fault.within;
    if (seenAll && cluster.now >= firstSeenAt + bound && --left === 0) break;
    // Once it has fired there is nothing left to wait for.
    if (cluster.notices.length > 0 && cluster.now >= firstSeenAt + fault.within) break;
    seenAll = run.next();
  }
  truth.mustFireBy = cluster.now;
  return broken;
}

function runUntilItMustClose(cluster: SimulatedCluster, run: Run, truth: Truth, broken: Broken, random: Random) {
  const { rule, clearsWithin = 0 } = truth.fault;
  const turnRuleOff = () => Object.assign(cluster.spec.policy, { rules: { [rule]: { enabled: false } } });
  // With its rule off, a fault would be reported by the rules of its symptoms.
  const hasSymptoms = ['certificate-expired', 'certificate-unusable', 'metrics-unavailable'].includes(rule);
  const disguises = [...(broken.disguises ?? []), ...(hasSymptoms ? [] : [turnRuleOff])];
  const hides = disguises.length > 0 && random.chance(broken.disguises ? 0.5 : 0.1);
  run.next(() => {
    const ways = hides ? disguises : broken.repairs;
    const way = random.pick(ways);
    truth.end = { at: cluster.now, as: hides ? 'hidden' : 'repaired' };
    run.note(`THE FAULT IS ${truth.end.as.toUpperCase()} (way ${ways.indexOf(way)})`);
    way();
  });
  run.lasting(clearsWithin, 4);
}
