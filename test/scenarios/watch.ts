import { join } from 'node:path';
import { accessOpener } from '../../shared/access/open.ts';
import { checkCluster } from '../../shared/check.ts';
import { clusterSpec } from '../../shared/model/cluster.ts';
import { withRemedyTexts } from '../../shared/model/remedy-text.ts';
import type { ClusterResult } from '../../shared/model/result.ts';
import { openStore } from '../../shared/store/open.ts';
import type { Lab } from '../lab/index.ts';

const openAccess = accessOpener({ allowLocal: true });
let made = 0;

/** rotawatch on a lab, with a database of its own and a clock that a story can move forward. No area is on by default. */
export async function watch(lab: Lab, { kubeconfig = lab.kubeconfig, ...spec } = {}, everyCheck = {}) {
  const store = await openStore({ file: join(lab.folder, `state-${made++}.db`) });
  const cluster = clusterSpec({ name: 'lab', source: { type: 'kubeconfig', path: kubeconfig }, cover: [], ...spec });
  let ahead = 0;
  const watcher = {
    store,
    cluster,
    result: undefined as ReturnType<typeof withRemedyTexts<ClusterResult>>,
    /** Every notice so far, as `kind rule`. */
    sent: [] as string[],
    notices: [],
    /** Checks, after letting this much time pass, and gives the findings as `state rule replica,replica`. */
    async check(after = 0, options = {}) {
      ahead += after;
      const { result, notices } = await checkCluster(cluster, {
        store,
        openAccess,
        clock: () => Date.now() + ahead,
        ...everyCheck,
        ...options,
      });
      watcher.result = withRemedyTexts(result);
      watcher.notices.push(...notices);
      watcher.sent.push(...notices.map(({ kind, finding }) => `${kind} ${finding.rule}`));
      return result.findings.map(({ state, rule, replicas }) => `${state} ${rule} ${replicas}`.trim());
    },
    async events(type: string) {
      const events = [];
      for await (const row of store.history('lab', 0, Date.now() + ahead + 1))
        events.push(...row.events.filter((event) => event.type === type));
      return events;
    },
  };
  await watcher.check();
  return watcher;
}

export function names(...replicas: { name: string }[]) {
  return replicas.map(({ name }) => name).join();
}
