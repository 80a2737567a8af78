import { isDeepStrictEqual } from 'node:util';
import { OPTIONAL_AREAS } from '../../shared/model/area.ts';
import { DEFAULT_GRACE, DEFAULT_POLICY } from '../../shared/model/cluster.ts';
import { MINUTE } from '../../shared/model/time.ts';
import { startEtcdMembers } from '../../test/lab/workloads/index.ts';
import { watch } from '../../test/scenarios/watch.ts';
import { figure } from '../measure.ts';
import type { LargeCluster } from './cluster.ts';
import { ensureHealthy } from './healthy.ts';
import { lastOf, type StuckReplica } from './site.ts';

const { interval } = DEFAULT_POLICY;
const RULE = 'rotation-not-reflected';

/** A rotation is planted just before a check, so it is pending in that one and until its grace has passed. */
function expectedStates({ area }: StuckReplica, checks: number): string[] {
  const grace = DEFAULT_GRACE[area === 'etcd' ? 'rollout' : 'reload'];
  return Array.from({ length: checks }, (_, index) => (index * interval < grace ? 'pending' : 'firing'));
}

/** Leaves the cluster with its faults, so it must be the last to use it. */
export async function stuckRotations({ lab, kubeconfig, areas }: LargeCluster): Promise<void> {
  const etcd = await startEtcdMembers(lab);
  // These checks share a thread with the servers, and are not timed.
  const watcher = await watch(lab, { kubeconfig, cover: [...OPTIONAL_AREAS], timeout: 2 * MINUTE });
  try {
    await watcher.check(interval);
    ensureHealthy(watcher.result, 'before the rotations');

    const planted: StuckReplica[] = [];
    for (const area of areas) planted.push(await area.plantStuckRotation());
    etcd.hold(lastOf(etcd.members));
    await etcd.rotate();
    planted.push({ area: 'etcd', replica: lastOf(etcd.members).name });

    const timelines = planted.map((stuck) => ({ stuck, states: [] as string[] }));
    const others = new Set<string>();
    const expectedIds = new Set<string>();
    const checks = DEFAULT_GRACE.rollout / interval + 1;
    for (let left = checks; left > 0; left--) {
      await watcher.check(interval);
      const { findings, unknown } = watcher.result;
      const unexplained = new Set(findings);
      for (const { stuck, states } of timelines) {
        const own = findings.filter(
          ({ rule, area, replicas }) => rule === RULE && area === stuck.area && replicas.join() === stuck.replica,
        );
        // An etcd member has a finding for each of its certificates.
        states.push([...new Set(own.map(({ state }) => state))].join('+') || 'absent');
        for (const finding of own) {
          unexplained.delete(finding);
          expectedIds.add(finding.id);
        }
      }
      for (const { rule, subject } of unexplained) others.add(`${rule} ${subject}`);
      for (const { subject } of unknown) others.add(`unknown ${subject}`);
    }

    for (const { stuck, states } of timelines) {
      const firedAt = states.indexOf('firing');
      const met = isDeepStrictEqual(states, expectedStates(stuck, checks));
      figure(
        `A stuck rotation in the area ${stuck.area} of the large cluster`,
        met ? `pending at once, and fires after ${(firedAt * interval) / MINUTE} minutes` : states.join(', '),
        { text: 'fires at the first check past its grace', met },
      );
    }
    figure(
      'Besides those',
      `${[...others].slice(0, 5).join(', ') || 'nothing'}; ${watcher.sent.length} notices for ${expectedIds.size} findings`,
      {
        text: 'nothing else, and one notice for each finding',
        met: others.size === 0 && watcher.sent.length === expectedIds.size,
      },
    );
  } finally {
    await watcher.store.close();
    await etcd.stop();
  }
}
