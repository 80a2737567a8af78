import { CONTROLLER_NAMESPACE, type Site, TEAMS } from './sites.ts';
import type { Fault } from './truth.ts';

const BLINDING = [
  'its servers stop being ready',
  'its other servers stop being ready',
  'its pods are replaced by unreachable ones',
];

interface Round {
  now: number;
  faults: Map<Site, Fault>;
  status: string;
  isSilenced(site: Site): boolean;
  /** By receiver, the bodies that it was sent. */
  sentTo(receiver: string): object[];
}

/** Compares what the receivers were sent with what is really so. It sees nothing of the product but those and the status. */
export class Oracle {
  /** By receiver and id, the findings that it believes to be open. */
  #believed = new Map([...TEAMS, 'all'].map((receiver) => [receiver, new Map()]));
  #pages = new Set<string>();
  #sites: Site[];

  constructor(sites: Site[]) {
    this.#sites = sites;
  }

  /** After a check and its delivery. */
  *mistakesIn(round: Round): Generator<string> {
    for (const [receiver, open] of this.#believed) {
      for (const notice of round.sentTo(receiver).flatMap(({ notices }) => notices)) {
        const { kind, finding } = notice;
        const mistake = this.#mistakeIn(round, receiver, notice);
        if (mistake) yield `${receiver} was told ${kind} ${finding.rule} (${finding.summary}), ${mistake}`;
        for (const id of finding.replaces ?? []) open.delete(id);
        if (kind === 'resolved') open.delete(finding.id);
        else open.set(finding.id, finding);
      }
    }
    for (const { event_action, dedup_key } of round.sentTo('pager'))
      this.#pages[event_action === 'trigger' ? 'add' : 'delete'](dedup_key);

    for (const [site, { dueAt, disguises, named }] of round.faults) {
      if (round.now < dueAt || disguises.has('it is ignored')) continue;
      if (round.status !== 'violation') yield `the cluster is ${round.status} while ${site.name} is at fault`;
      if (round.isSilenced(site)) continue;
      for (const receiver of ['all', ...(site.namespace ? [site.namespace] : [])]) {
        const believed = [...this.#believed.get(receiver).values()].filter(site.isAbout);
        const [known] = believed;
        if (named && !believed.some(({ replicas }) => replicas.includes(named.name)))
          yield `${receiver} does not know that ${named.name} is at fault for ${site.name}`;
        if (!known) yield `${receiver} does not know that ${site.name} is at fault`;
        else if (![...this.#pages].some((key) => key.startsWith(known.group))) yield `no page is open for ${site.name}`;
      }
    }
  }

  /** After every fault was repaired. */
  *leftOpen(): Generator<string> {
    for (const [receiver, open] of this.#believed)
      for (const { summary } of open.values()) yield `${receiver} never heard the end of: ${summary}`;
    if (this.#pages.size > 0) yield `${this.#pages.size} pages were never resolved`;
  }

  #mistakeIn({ now, faults, isSilenced }: Round, receiver: string, { kind, finding, unrepaired }): string | undefined {
    if (receiver !== 'all' && finding.namespace !== receiver) return "which is another owner's";
    if (finding.rule === 'not-observable') {
      const blinded = [...faults].filter(([, { disguises }]) => BLINDING.some((each) => disguises.has(each)));
      const owners = blinded.flatMap(([{ area, namespace }]) =>
        area === 'ingress' ? CONTROLLER_NAMESPACE : namespace,
      );
      return kind === 'resolved' || owners.includes(finding.namespace) ? undefined : 'though all could be seen';
    }
    const site = this.#sites.find(({ isAbout }) => isAbout(finding));
    const fault = faults.get(site);
    if (kind === 'resolved') {
      if (fault && !unrepaired) return 'though it was not repaired';
      return fault && !fault.disguises.has('it is ignored') ? 'though it is still to be watched' : undefined;
    }
    if (!fault) return 'though it is healthy';
    if (now < fault.notBefore) return 'within its grace';
    return isSilenced(site) ? 'though it is silenced' : undefined;
  }
}
