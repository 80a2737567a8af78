import { SCHEDULER } from '../../../../shared/model/cluster.ts';
import { MINUTE, SECOND } from '../../../../shared/model/time.ts';
import { BROKEN } from '../world.ts';
import type { Mode, SimulatedCluster } from './cluster.ts';

/** Something that happens to a healthy cluster, and must never lead to a notice. */
export interface HealthyEvent {
  /** What it changes. It does not start while another event, or the timeline's fault, uses any of that. */
  uses: string[];
  modes?: Mode[];
  /** Gives how long it lasts. */
  start(cluster: SimulatedCluster): number;
}

const SHARED: Mode[] = ['secrets', 'no-secrets', 'balancer'];

/** Changes fields, and puts them back after a while. */
function briefly(cluster: SimulatedCluster, longest: number, target: object, change: object) {
  const before = Object.fromEntries(Object.keys(change).map((key) => [key, target[key]]));
  const length = cluster.random.between(SECOND, longest);
  Object.assign(target, change);
  cluster.after(length, () => Object.assign(target, before));
  return length;
}

function startUp(cluster: SimulatedCluster, node: string) {
  cluster.boot(node);
  const [apiserver] = cluster.on(node);
  if (cluster.mode !== 'kubeadm')
    cluster.after(cluster.random.between(0, 2 * MINUTE), () => cluster.load('named', [apiserver]));
}

/** Faults are on master-2 and failed probes on master-0, so the events of nodes are on master-1. */
export const HEALTHY_EVENTS: Record<string, HealthyEvent> = {
  rotation: {
    uses: ['named'],
    modes: SHARED,
    start(cluster) {
      cluster.reload();
      return 4 * MINUTE;
    },
  },
  rollback: {
    uses: ['named'],
    modes: SHARED,
    start(cluster) {
      const { source } = cluster.secrets.named;
      const delay = cluster.random.between(MINUTE, 20 * MINUTE);
      cluster.reload();
      const settlesAt = cluster.now + 4 * MINUTE;
      cluster.after(delay, () => {
        cluster.reload(cluster.apiservers, source);
        // With no Secret, one check amid the rotation and the next amid its rollback can show just what a fault would.
        const couldLookStuck = cluster.mode === 'no-secrets' && cluster.seenAllAt < settlesAt && delay > 4 * MINUTE;
        if (couldLookStuck)
          cluster.load(
            'named',
            cluster.apiservers.filter(({ failure }) => !failure),
          );
      });
      return delay + 4 * MINUTE;
    },
  },
  rollout: {
    uses: ['schedulers', 'nodes'],
    modes: SHARED,
    start(cluster) {
      cluster.rotate('serving-cert');
      return cluster.rollOut('secret/serving-cert has changed', cluster.schedulers, 28 * MINUTE);
    },
  },
  redeployment: {
    uses: ['schedulers', 'nodes'],
    modes: SHARED,
    start: (cluster) => cluster.rollOut('configmap/kube-scheduler-pod has changed', cluster.schedulers, 3 * MINUTE),
  },
  'upgrade at a rotation': {
    uses: ['schedulers', 'nodes'],
    modes: SHARED,
    start(cluster) {
      cluster.rotate('scheduler-client');
      return cluster.rollOut('secret/scheduler-client has changed', cluster.schedulers, 3 * MINUTE, cluster.newName());
    },
  },
  'late reload of a client': {
    uses: ['schedulers'],
    start(cluster) {
      cluster.rotate('scheduler-client');
      for (const scheduler of cluster.schedulers)
        cluster.after(cluster.random.between(0, 5 * MINUTE), () => scheduler.metrics.unauthorized++);
      return 5 * MINUTE;
    },
  },
  'renewal with restarts': {
    uses: ['renewal', 'nodes'],
    modes: ['kubeadm'],
    start(cluster) {
      const { random } = cluster;
      const [apiserver, ...clients] = cluster.on('master-0');
      const renewed = cluster.issue({ age: 5 * MINUTE, life: (365 * 24 * 60 + 5) * MINUTE });
      cluster.after(random.between(0, MINUTE), () => Object.assign(apiserver.serves, { named: renewed }));
      for (const client of clients)
        cluster.after(random.between(SECOND, random.pick([10 * SECOND, 20 * MINUTE])), () => cluster.restart(client));
      return 20 * MINUTE;
    },
  },
  'change of leader': {
    uses: ['leader'],
    start(cluster) {
      cluster.restart(cluster.on('master-0')[1], { exitCode: 1, why: 'apiserver-away' });
      return Math.max(
        briefly(cluster, 160 * SECOND, cluster.leaseEnds, { [SCHEDULER]: cluster.clusterNow }),
        briefly(cluster, 160 * SECOND, cluster.extra, { canary: { value: { handled: false } } }),
      );
    },
  },
  "a controller's token is refused": {
    uses: ['manager', 'renewal'],
    start(cluster) {
      const { metrics } = cluster.on('master-0')[2];
      if (metrics.leader) metrics.unauthorized += cluster.random.between(2, 400);
      return 0;
    },
  },
  'metrics fail briefly': {
    uses: ['metrics'],
    start: (cluster) => briefly(cluster, 8 * MINUTE, cluster.on('master-0')[1], { metricsFailure: BROKEN }),
  },
  'a CSR is approved in time': {
    uses: ['csrs'],
    start: (cluster) =>
      briefly(cluster, 55 * MINUTE, cluster.extra, {
        csrs: { value: [{ name: cluster.newName(), createdAt: cluster.clusterNow }] },
      }),
  },
  reboot: {
    uses: ['nodes', 'reboots'],
    start(cluster) {
      if (!cluster.nodes['master-1']) return 0;
      const length = cluster.random.between(2 * MINUTE, 45 * MINUTE);
      cluster.mayExtendGrace = true;
      cluster.shutDown('master-1');
      cluster.after(length, () => startUp(cluster, 'master-1'));
      return length + 2 * MINUTE;
    },
  },
  'a node flaps': {
    uses: ['nodes'],
    start(cluster) {
      cluster.mayExtendGrace = true;
      const flip = (ready: boolean) => () =>
        Object.assign(cluster.nodes['master-1'] ?? {}, { ready, updating: !ready, changedAt: cluster.clusterNow });
      for (const step of [0, 1, 2, 3, 4, 5]) cluster.after(step * 3 * MINUTE, flip(step % 2 === 1));
      return 15 * MINUTE;
    },
  },
  'a node is lost and deleted': {
    uses: ['nodes', 'reboots'],
    modes: ['secrets', 'no-secrets', 'kubeadm'],
    start(cluster) {
      if (!cluster.nodes['master-1']) return 0;
      cluster.mayExtendGrace = true;
      cluster.shutDown('master-1');
      cluster.after(40 * MINUTE, () => cluster.deleteNode('master-1'));
      return 40 * MINUTE;
    },
  },
  'pods come and go': {
    uses: [],
    start(cluster) {
      const { serves, source } = cluster.endpoints.pods;
      const name = cluster.newName();
      serves[name] = source;
      const follow = cluster.repeat(MINUTE, () => Object.assign(serves, { [name]: cluster.endpoints.pods.source }));
      cluster.after(cluster.random.between(MINUTE, 30 * MINUTE), () => {
        follow();
        delete serves[name];
      });
      return 0;
    },
  },
  'endpoints rotate': {
    uses: ['endpoints'],
    start(cluster) {
      cluster.rotateEndpoint(cluster.random.pick(['pods', 'addresses']));
      return 4 * MINUTE;
    },
  },
  'the configuration gains and loses an endpoint': {
    uses: ['configuration'],
    start(cluster) {
      const source = cluster.issue();
      const writtenAt = cluster.clusterNow - 600 * MINUTE;
      cluster.endpoints.added = { source, writtenAt, serves: { [cluster.newName()]: source } };
      cluster.after(30 * MINUTE, () => delete cluster.endpoints.added);
      return 30 * MINUTE;
    },
  },
  'a CA is added to a bundle': {
    uses: ['bundle'],
    start(cluster) {
      cluster.addCa([0, 1, 2]);
      return 10 * MINUTE;
    },
  },
};
