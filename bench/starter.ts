import type { QueuedCluster } from '../shared/fleet/batches.ts';
import { dynamoStore } from '../shared/store/dynamodb/store.ts';
import { withTeardown } from '../test/lab/teardown.ts';
import { addCostRows, printUse } from './cost.ts';
import { type LargeCluster, startLargeCluster } from './large/cluster.ts';
import { type Functions, meterQuiet, meterRest, startFunctions } from './large/functions.ts';
import { addEtcd, addMesh } from './large/late-areas.ts';
import type { Sizes } from './large/sizes.ts';
import { quietTraffic } from './large/traffic.ts';
import { ensure, figure, peakMegabytesOf } from './measure.ts';
import { ROUND_TRIP } from './one-cluster.ts';
import { group } from './parts.ts';

/** The control plane, etcd and the mesh have the other certificates. */
const SIZES: Sizes = { namespaces: 10, hosts: 15, workloads: 12, webhooks: 4, nodes: 8, pods: 300, definitions: 60 };
const CERTIFICATES = 50;
const NAME = `${CERTIFICATES} certificates`;
const CLUSTERS = 10;
/** Assumed: between the zones of one VPC. */
const ROUND_TRIP_IN_VPC = 2;
const TARGET = 0.1;

/** A small cluster with every area, through the functions of the configuration that `init --aws` writes. */
export const starter = group({
  name: 'cost',
  start: () =>
    withTeardown(async (onStop) => {
      const cluster = await startLargeCluster(SIZES);
      onStop(cluster.stop);
      await addEtcd(cluster.lab, onStop);
      await addMesh(cluster.lab, onStop);
      return { cluster };
    }),
  stop: ({ stop }) => stop(),
  parts: { cost: ({ cluster }) => price(cluster) },
});

async function price(cluster: LargeCluster): Promise<void> {
  const distances = {
    "in the function's VPC": await quietTraffic(cluster, { name: NAME, roundTrip: ROUND_TRIP_IN_VPC }),
    [`${ROUND_TRIP} ms away`]: await quietTraffic(cluster, { name: NAME, roundTrip: ROUND_TRIP }),
  };
  const functions = await startFunctions(cluster, CLUSTERS);
  const { alone, batched, batch } = await meterStarter(cluster, functions).finally(functions.stop);
  printUse(`${NAME}, alone`, alone);
  printUse(`${NAME}, in a batch`, { check: batched.check });
  for (const [where, traffic] of Object.entries(distances)) {
    addCostRows(
      { name: `${NAME}, ${where}, in batches of ${batch}`, use: batched, traffic, batch, atMost: TARGET },
      { name: `${NAME}, ${where}, alone`, use: alone, traffic, batch: 1, atMost: TARGET },
    );
  }
}

async function meterStarter({ areas: [, workloads] }: LargeCluster, functions: Functions) {
  const [batch = []] = (await functions.dispatch()).sort((a, b) => b.length - a.length);
  ensure(batch.length > 1, 'no two clusters share a batch');
  const first = batch[0] as QueuedCluster;
  const seen = await certificatesOf(first, functions);
  ensure(seen.length >= CERTIFICATES, `the cluster has only ${seen.length} certificates`);

  const alone = await meterQuiet(functions, [first]);
  const batched = await meterQuiet(functions, batch);
  const rest = await meterRest(functions, first, async () => {
    await workloads?.plantStuckRotation();
    return first;
  });
  const areas = [...new Set(seen.map(({ area = 'control-plane' }) => area))].join(', ');
  const megabytes = peakMegabytesOf(functions.stack.pidOf('check')).toFixed(0);
  figure(
    `A cluster of ${SIZES.pods} pods, ${SIZES.definitions} CRDs and ${seen.length} certificates, in ${areas}`,
    `has a share of ${first.size?.share}%, so ${batch.length} are checked in one invocation, in ${megabytes} MB`,
  );
  // A check reads the whole state, and little else.
  const useOf = (check: typeof alone) => ({ ...rest, check, storedBytes: alone.readBytes, logBytes: check.logBytes });
  return { alone: useOf(alone), batched: useOf(batched), batch: batch.length };
}

async function certificatesOf({ key }: QueuedCluster, { stack }: Functions) {
  const store = dynamoStore({ table: stack.table });
  const stored = await store.load(key).finally(store.close);
  return stored?.state.view.certificates ?? [];
}
