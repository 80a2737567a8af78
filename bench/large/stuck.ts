import { isDeepStrictEqual } from 'node:util';
import { AREAS, OPTIONAL_AREAS } from '../../shared/model/area.ts';
import { DEFAULT_GRACE, DEFAULT_POLICY } from '../../shared/model/cluster.ts';
import type { Finding } from '../../shared/model/finding.ts';
import { MINUTE } from '../../shared/model/time.ts';
import { type OnStop, withTeardown } from '../../test/lab/teardown.ts';
import { watch } from '../../test/scenarios/watch.ts';
import { ensure, figure } from '../measure.ts';
import type { LargeCluster } from './cluster.ts';
import { ensureHealthy } from './healthy.ts';
import { addBalancer, addEtcd, addMesh, controlPlaneOf } from './late-areas.ts';
import type { StuckReplica } from './site.ts';

const { interval } = DEFAULT_POLICY;
/** A provider's 6 hours would take 72 checks. */
const GRACE = { ...DEFAULT_GRACE, provider: 30 * MINUTE };
const CHECKS = Math.max(...Object.values(GRACE)) / interval + 1;

function graceOf({ area }: StuckReplica): number {
  if (area === 'balancers') return GRACE.provider;
  return area === 'etcd' || area === 'mesh' ? GRACE.rollout : GRACE.reload;
}

function isAbout(stuck: StuckReplica, { rule, area, replicas }: Finding): boolean {
  const expectedRule = stuck.area === 'mesh' ? 'trust-not-reflected' : 'rotation-not-reflected';
  return rule === expectedRule && area === stuck.area && replicas.join() === stuck.replica;
}

/** A rotation is planted just before a check, so it is pending in that one and until its grace has passed. */
function reportTimeline(stuck: StuckReplica, states: readonly string[]): void {
  const expected = states.map((_, index) => (index * interval < graceOf(stuck) ? 'pending' : 'firing'));
  const met = isDeepStrictEqual(states, expected);
  figure(
    `A stuck rotation in the area ${stuck.area}${stuck.newObject ? `, with a new ${stuck.newObject}` : ''}`,
    met ? `pending at once, and fires after ${graceOf(stuck) / MINUTE} minutes` : states.join(', '),
    { text: 'fires at the first check past its grace', met },
  );
}

/** Only the first check is a full one. Everything is planted after a quiet one, and seen by scheduled ones. */
async function plantAndWatch({ lab, kubeconfig, areas }: LargeCluster, onStop: OnStop): Promise<void> {
  const balancer = await addBalancer(lab, onStop);
  const plants = [
    controlPlaneOf(lab),
    ...areas.flatMap(({ plantStuckRotation, plantWithNewObject = [] }) =>
      [plantStuckRotation, plantWithNewObject].flat(),
    ),
    await addEtcd(lab, onStop),
    await addMesh(lab, onStop),
    balancer.plant,
  ];
  // These checks share a thread with the servers, and are not timed.
  const watcher = await watch(lab, {
    kubeconfig,
    cover: [...OPTIONAL_AREAS],
    timeout: 3 * MINUTE,
    policy: { grace: GRACE },
    aws: { region: balancer.aws.region },
    extraCas: [balancer.ca.cert],
  });
  onStop(async () => watcher.store.close());
  async function check(): Promise<void> {
    // As in a new process, which has none of AWS's answers.
    balancer.aws.forget();
    await watcher.check(interval);
  }
  await check();
  ensureHealthy(watcher.result, 'before the rotations');

  const timelines: { stuck: StuckReplica; states: string[] }[] = [];
  for (const plant of plants) timelines.push({ stuck: await plant(), states: [] });
  const leftOut = AREAS.filter((area) => area !== 'endpoints' && !timelines.some(({ stuck }) => stuck.area === area));
  ensure(leftOut.length === 0, `no rotation was planted in ${leftOut.join(', ')}`);

  const others = new Set<string>();
  const expectedIds = new Set<string>();
  for (let left = CHECKS; left > 0; left--) {
    await check();
    const { findings, unknown } = watcher.result;
    for (const { stuck, states } of timelines) {
      // An etcd member has a finding for each of its certificates.
      const own = findings.filter((finding) => isAbout(stuck, finding));
      states.push([...new Set(own.map(({ state }) => state))].join('+') || 'absent');
    }
    for (const finding of findings) {
      if (timelines.some(({ stuck }) => isAbout(stuck, finding))) expectedIds.add(finding.id);
      else others.add(`${finding.rule} ${finding.subject} in ${finding.area}`);
    }
    for (const { subject } of unknown) others.add(`unknown ${subject}`);
  }

  for (const { stuck, states } of timelines) reportTimeline(stuck, states);
  figure(
    'Besides those stuck rotations',
    `${[...others].slice(0, 5).join(', ') || 'nothing'}; ${watcher.sent.length} notices for ${expectedIds.size} findings`,
    {
      text: 'nothing else, and one notice for each finding',
      met: others.size === 0 && watcher.sent.length === expectedIds.size,
    },
  );
}

/** Leaves the cluster with its faults, so it must be the last to use it. */
export async function stuckRotations(cluster: LargeCluster): Promise<void> {
  const { stop } = await withTeardown(async (onStop) => {
    await plantAndWatch(cluster, onStop);
    return {};
  });
  await stop();
}
