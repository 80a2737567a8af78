import { join } from 'node:path';
import { afterAll, beforeAll } from '@jest/globals';
import { parseConfig } from '../../shared/config/load.ts';
import { accessOpener, channelsFor, checkCluster, drainOutbox, openStore } from '../../shared/index.ts';
import { MINUTE } from '../../shared/model/time.ts';
import { type Lab, startLab } from '../lab/index.ts';
import { randomFrom } from '../shared/judge/simulation/random.ts';
import { startReceiver } from '../shared/notify/receiver.ts';
import { Oracle } from './oracle.ts';
import { type Site, startSites, TEAMS } from './sites.ts';
import { Truth } from './truth.ts';

const openAccess = accessOpener({ allowLocal: true });

/** Sets up one cluster for a file's timelines. `play(seed)` gives the same events each time. */
export function simulation() {
  let lab: Lab;
  let started: Awaited<ReturnType<typeof startSites>>;
  let receiver: Awaited<ReturnType<typeof startReceiver>>;
  beforeAll(async () => {
    [lab, receiver] = await Promise.all([startLab({ layout: 'plain', apiservers: 1, schedulers: 0 }), startReceiver()]);
    started = await startSites(lab);
  }, 300_000);
  afterAll(async () => {
    await started?.stop();
    await Promise.all([lab?.stop(), receiver?.close()]);
  });

  function configFor(readsSecrets: boolean) {
    const webhooks = [
      ...TEAMS.map((team) => ({ format: 'json', url: `${receiver.url}/${team}`, namespace: [team] })),
      { format: 'json', url: `${receiver.url}/all` },
      { format: 'pagerduty', url: `${receiver.url}/pager`, routingKey: 'k'.repeat(32) },
    ];
    const cluster = { name: 'lab', kubeconfig: lab.kubeconfig, profile: 'none', cover: 'all' };
    const clusters = [{ ...cluster, skip: readsSecrets ? [] : ['secrets'] }];
    return parseConfig(JSON.stringify({ notify: { webhooks }, clusters }), 'rotawatch.yaml');
  }

  /** Every fourth timeline is healthy throughout. Gives the first check's mistakes that has any, with what led to it. */
  return async function play(seed: number, checks: number) {
    const { sites } = started;
    const random = randomFrom(seed);
    const interval = random.pick([5, 5, 30]) * MINUTE;
    const { clusters, notify } = configFor(seed % 2 === 0);
    const store = await openStore({ file: join(lab.folder, `simulation-${seed}.db`) });
    const channels = channelsFor(notify, { store: { file: 'state.db' } });
    const [truth, oracle] = [new Truth(sites, random), new Oracle(sites)];
    const clock = () => Date.now() + truth.now;
    const silences = [];

    async function silence({ name, area, namespace }: Site) {
      const selector = !namespace
        ? { area: [area] }
        : random.pick([{ namespace: [namespace] }, { certificate: [name] }]);
      // It ends between two checks, so that the real time which passes decides nothing.
      const length = (random.between(1, 8) + 0.5) * interval;
      const [id, startsAt] = [`silence-${silences.length}`, clock()];
      await store.putSilence({ ...selector, id, by: 'me', reason: 'known', startsAt, endsAt: startsAt + length });
      silences.push({ ...selector, until: truth.now + length });
      truth.note(`silence of ${JSON.stringify(selector)} for ${length / MINUTE}m`);
      truth.happened.push('a silence');
    }
    const isSilenced = (site: Site) =>
      silences.some(
        ({ until, area, namespace, certificate }) =>
          truth.now < until &&
          (area?.[0] === site.area || [site.namespace, site.name].includes((namespace ?? certificate ?? [null])[0])),
      );

    async function check(): Promise<string[]> {
      const { result } = await checkCluster(clusters[0], { store, openAccess, clock });
      await drainOutbox(store, channels, { clock });
      const requests = receiver.taken.splice(0);
      const sentTo = (name) => requests.filter(({ path }) => path === `/${name}`).map(({ body }) => JSON.parse(body));
      truth.note(
        `${result.status}: ${result.findings.map(({ state, rule, certificate, subject }) => `${state} ${rule} ${certificate ?? subject}`)}`,
      );
      truth.checked();
      const mistakes = [
        ...oracle.mistakesIn({ now: truth.now, faults: truth.faults, status: result.status, isSilenced, sentTo }),
      ];
      truth.now += interval;
      return mistakes;
    }

    for (const site of sites) await truth.repair(site);
    truth.log.length = 0;
    truth.now += 60 * MINUTE;
    let mistakes = await check();
    for (let index = 0; index < checks && mistakes.length === 0; index++) {
      await truth.step(seed % 4 === 3 ? 0 : 0.12);
      if (random.chance(0.15)) await silence(random.pick(sites));
      mistakes = await check();
    }
    if (mistakes.length === 0) {
      for (const site of sites) await truth.repair(site);
      mistakes = [...(await check()), ...(await check()), ...oracle.leftOpen()];
    }
    await store.close();
    return { mistakes, log: mistakes.length > 0 ? truth.log : [], happened: truth.happened };
  };
}
