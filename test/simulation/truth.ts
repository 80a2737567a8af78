import { HOUR, MINUTE } from '../../shared/model/time.ts';
import type { Random } from '../shared/judge/simulation/random.ts';
import type { Site } from './sites.ts';

/** What the manual promises, written out here and not taken from the product. */
const GRACE = 10 * MINUTE;
const ASKED_WITHIN = HOUR;
/** A fault that fires again within 30 minutes is flapping, which has rules and tests of its own. */
const PAUSE_BETWEEN_FAULTS = 45 * MINUTE;

export interface Fault {
  /** Nobody may be told before this, and its owner must have been told by the first check from `dueAt` on. */
  notBefore: number;
  dueAt: number;
  servers: object[];
  /** A server that some finding must name, while it is not replaced. */
  named?: { name: string };
  /** What has happened since, none of which repairs it. */
  disguises: Set<string>;
}

/** What is really so in the cluster, and the random events that change it. */
export class Truth {
  now = 0;
  readonly faults = new Map<Site, Fault>();
  readonly happened: string[] = [];
  readonly log: string[] = [];
  #calmUntil = new Map<Site, number>();
  #restarting = new Map<Site, object>();
  #justRepaired = new Set<object[]>();
  #sites: Site[];
  #random: Random;

  constructor(sites: Site[], random: Random) {
    this.#sites = sites;
    this.#random = random;
  }

  note(text: string) {
    this.log.push(`+${this.now / MINUTE}m ${text}`);
  }

  /** At most one thing happens to each site between two checks. */
  async step(chanceOfFault: number) {
    for (const [site, server] of this.#restarting) await site.setReady(server, true);
    this.#restarting.clear();
    for (const site of this.#sites) {
      const fault = this.faults.get(site);
      const mayBreak = this.now >= (this.#calmUntil.get(site) ?? 0) && site.servers.some(({ ready }) => ready);
      if (fault && this.#isKnown(fault) && this.#random.chance(0.15)) await this.repair(site);
      else if (fault && this.#random.chance(0.4)) await this.#oneOf(site, this.#disguises(site, fault));
      else if (!fault && mayBreak && this.#random.chance(chanceOfFault)) await this.#oneOf(site, this.#faults(site));
      else if (!fault && this.#random.chance(0.15)) await this.#oneOf(site, this.#healthyEvents(site));
    }
  }

  async repair(site: Site) {
    this.note(`${site.name}: repaired`);
    this.faults.delete(site);
    this.#justRepaired.add(site.servers);
    this.#calmUntil.set(site, this.now + PAUSE_BETWEEN_FAULTS);
    await site.rotate();
    await site.reload();
    await site.setIgnored?.(false);
    for (const server of site.servers) if (!server.ready) await site.setReady(server, true);
  }

  /** A check has run since it was due. */
  #isKnown = ({ dueAt }: Fault) => this.#lastCheckAt >= dueAt;
  #lastCheckAt = 0;

  checked() {
    this.#lastCheckAt = this.now;
    this.#justRepaired.clear();
  }

  async #oneOf(site: Site, events: Record<string, (() => Promise<unknown>) | false | undefined>) {
    const [name, act] = this.#random.pick(Object.entries(events).filter(([, each]) => each)) ?? [];
    if (!act) return;
    this.note(`${site.name}: ${name}`);
    this.happened.push(name);
    this.faults.get(site)?.disguises.add(name);
    await act();
  }

  #faults(site: Site) {
    const begin = (servers: object[], after: number, within: number) =>
      this.faults.set(site, { servers, notBefore: this.now + after, dueAt: this.now + within, disguises: new Set() });
    const stick = (stuck: object[]) => () => begin(stuck, GRACE, GRACE) && site.rotate({ stuck });
    const hasSource = site.area !== 'nodes';
    const ready = site.servers.filter((server) => server.ready);
    const [first, second] = ready;
    return {
      'one server sticks': hasSource && stick([this.#random.pick(ready)]),
      'one server sticks, and the source vanishes at once':
        second && (() => stick([second])().then(site.deleteRequests)),
      'one server keeps an expired certificate, and another a valid one':
        second &&
        (async () => {
          begin([first, second], 0, GRACE).get(site).named = second;
          await site.rotate({ expired: true });
          await site.rotate({ stuck: [first] });
          await site.rotate({ stuck: [first, second] });
        }),
      'all servers stick': hasSource && stick([...site.servers]),
      'it expires': () => begin([...site.servers], 0, hasSource ? 0 : ASKED_WITHIN) && site.rotate({ expired: true }),
    };
  }

  #faultsOnServersOf(site: Site) {
    return [...this.faults].filter(([other]) => other.servers === site.servers).map(([, fault]) => fault);
  }

  #disguises(site: Site, fault: Fault) {
    const replaceAll = (how: 'stale' | 'unreachable') => async () => {
      const replaced = [];
      for (const server of fault.servers) replaced.push(await site.replace(server, how));
      Object.assign(fault, { servers: replaced, named: undefined });
    };
    const stopBeingReady = (servers: object[]) => () =>
      Promise.all(servers.map((server) => site.setReady(server, false)));
    const others = site.servers.filter((server) => !fault.servers.includes(server));
    // A fault that is hidden before its deadline cannot be promised to fire, nor a hidden repair to be seen.
    const mayHide = this.#faultsOnServersOf(site).every(this.#isKnown) && !this.#justRepaired.has(site.servers);
    const mayReplace = site.replace && !fault.disguises.has('its pods are replaced by unreachable ones');
    return {
      'its source vanishes': site.deleteRequests,
      'its pods are replaced by stale ones': mayReplace && replaceAll('stale'),
      'its pods are replaced by unreachable ones': mayHide && mayReplace && replaceAll('unreachable'),
      'its servers stop being ready': mayHide && stopBeingReady(fault.servers),
      'its other servers stop being ready': mayHide && others.length > 0 && stopBeingReady(others),
      'it is ignored': mayHide && site.setIgnored && (() => site.setIgnored(true)),
    };
  }

  #healthyEvents(site: Site) {
    const server = this.#random.pick(site.servers);
    const isCalm = this.#faultsOnServersOf(site).length === 0 && !this.#justRepaired.has(site.servers);
    const restart = () => this.#restarting.set(site, server) && site.setReady(server, false);
    return {
      'a healthy rotation': () => site.rotate(),
      'a healthy source vanishes': site.deleteRequests,
      'a healthy pod is replaced': site.replace && (() => site.replace(server, 'current')),
      'a healthy server is not ready for a while': isCalm && restart,
    };
  }
}
