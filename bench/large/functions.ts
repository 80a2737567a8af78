import { readFileSync } from 'node:fs';
import { PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { parse } from 'yaml';
import { awsStarterConfig } from '../../shared/config/init-aws-config.ts';
import type { QueuedCluster } from '../../shared/fleet/batches.ts';
import { DEFAULT_GRACE, DEFAULT_POLICY, type Override } from '../../shared/model/cluster.ts';
import { DAY } from '../../shared/model/time.ts';
import { deploy, synthesize, TEST_ACCOUNT } from '../../test/functions/deployment.ts';
import { sqsEvent } from '../../test/functions/events.ts';
import { startMoto } from '../../test/lab/moto.ts';
import { withTeardown } from '../../test/lab/teardown.ts';
import type { ClusterUse } from '../cost.ts';
import { atMost, ensure, figure, peakMegabytesOf } from '../measure.ts';
import { beyond, meteringOf, type Used } from '../metering.ts';
import { simulatedClock } from '../simulated-clock.ts';
import type { LargeCluster } from './cluster.ts';

const WARM_UP = 2;
/** One of them reads the apiserver's whole metrics. */
const CHECKS = 5;
const NOTIFY_RUNS = 10;
const PARAMETER = '/rotawatch/bench';

/** What `init --aws` writes, with the email address that its user adds. One apiserver stands for all the clusters. */
function starterConfig(clusters: number): unknown {
  const { name, id: account, region } = TEST_ACCOUNT;
  const text = awsStarterConfig('bench', {
    stacks: [{ name, account, region, networks: [] }],
    clusters: Array.from({ length: clusters }, (_, index) => ({
      name: `cluster-${index}`,
      context: 'bench',
      parameter: PARAMETER,
    })),
  });
  return { ...parse(text), notify: { email: ['oncall@example.com'] } };
}

/** The synthesized functions, with their table on moto, after the first check of each cluster. */
export function startFunctions({ lab, kubeconfig }: LargeCluster, clusters: number) {
  return withTeardown(async (onStop) => {
    const clock = simulatedClock(lab.folder);
    const moto = await startMoto();
    onStop(moto.stop);
    Object.assign(process.env, moto.env);
    const Value = readFileSync(kubeconfig, 'utf8');
    await new SSMClient().send(new PutParameterCommand({ Name: PARAMETER, Value, Type: 'String', Tier: 'Advanced' }));
    const stack = await deploy(await synthesize(lab.folder, starterConfig(clusters)), moto, { env: clock.env });
    onStop(stack.stop);
    const { meter, invoke } = meteringOf(moto, stack);

    async function dispatch(): Promise<QueuedCluster[][]> {
      await invoke('dispatch');
      return (await stack.queued()).map((body) => JSON.parse(body));
    }

    /** One invocation. Gives the bytes of its log. */
    async function check(batch: QueuedCluster[], expected: 'healthy' | 'faulty' = 'healthy'): Promise<number> {
      const { logs } = await stack.invoke('check', sqsEvent([JSON.stringify(batch)]));
      const { ClustersChecked, ClustersUnknown, ClustersInViolation } = Object.assign({}, ...logs);
      const isSeen = ClustersChecked === batch.length && !ClustersUnknown;
      ensure(
        isSeen && (expected === 'faulty' || !ClustersInViolation),
        `the check function did not find its clusters ${expected}: ${JSON.stringify(logs)}`,
      );
      moto.requests.length = 0;
      return JSON.stringify(logs).length;
    }

    /** For one cluster of the batch and one check. */
    async function meterChecks(
      batch: QueuedCluster[],
      { times = CHECKS, expected }: Rounds = {},
    ): Promise<Used & { logBytes: number }> {
      let logBytes = 0;
      const used = await meter('check', times * batch.length, async () => {
        for (let left = times; left > 0; left--) {
          await clock.tick();
          logBytes = await check(batch, expected);
        }
      });
      return { ...used, logBytes };
    }

    for (const batch of await dispatch()) await check(batch);
    return { stack, clusters, meter, invoke, dispatch, meterChecks };
  });
}

interface Rounds {
  times?: number;
  expected?: 'healthy' | 'faulty';
}

export type Functions = Awaited<ReturnType<typeof startFunctions>>;

/** What the quiet checks of a batch use, for each of its clusters. */
export async function meterQuiet({ meterChecks }: Functions, batch: QueuedCluster[]) {
  await meterChecks(batch, { times: WARM_UP });
  return meterChecks(batch);
}

/** All that one cluster uses besides its quiet checks. `openFinding` gives the cluster with a fault that stays. */
export async function meterRest(
  { stack, clusters, meter, invoke, meterChecks }: Functions,
  cluster: QueuedCluster,
  openFinding: () => Promise<QueuedCluster>,
): Promise<Required<Pick<ClusterUse, 'dispatch' | 'report' | 'fullRead' | 'finding'>>> {
  const dispatch = await meter('dispatch', clusters, () => invoke('dispatch'));
  await invoke('report');
  const report = await meter('report', clusters, () => invoke('report'));
  // Measured again, since the function gets faster as it warms up.
  const quiet = await meterChecks([cluster]);

  async function meterNotify(): Promise<Used> {
    await invoke('notify', NOTIFY_RUNS);
    return meter('notify', NOTIFY_RUNS, () => invoke('notify', NOTIFY_RUNS));
  }
  const idleNotify = await meterNotify();
  await stack.mail('oncall');
  const faulty = await openFinding();
  // Until it has fired, and once more. What is measured is a finding that stays open, and not its beginning.
  await meterChecks([faulty], { times: DEFAULT_GRACE.reload / DEFAULT_POLICY.interval + 2, expected: 'faulty' });
  const check = await meterChecks([faulty], { expected: 'faulty' });
  const notify = await meterNotify();
  const alerts = await stack.mail('oncall');
  ensure(alerts.length === 1, `one finding should have fired, and ${alerts.length} alerts came`);
  // With an interval of a day, each check is a full read. Its turns change too, so this is an upper bound.
  const daily = { ...faulty, policy: { ...faulty.policy, interval: DAY } };
  const fullRead = await meterChecks([daily], { times: 1, expected: 'faulty' });
  return {
    dispatch,
    report,
    fullRead: beyond(fullRead, check),
    finding: { check: beyond(check, quiet), notify: beyond(notify, idleNotify) },
  };
}

/** Opens a finding and leaves the cluster as it is, for the benchmark's later parts. */
const ONE_RENEWAL_OVERDUE: Override = {
  area: ['workloads'],
  certificate: ['*app-0*'],
  rules: { 'renewal-overdue': { lifeUsed: 0.01 } },
};

/** What the synthesized functions use for the large cluster. */
export async function meterFunctions(large: LargeCluster): Promise<ClusterUse> {
  const functions = await startFunctions(large, 1);
  try {
    const [cluster] = (await functions.dispatch()).flat() as [QueuedCluster];
    const check = await meterQuiet(functions, [cluster]);
    const policy = { ...cluster.policy, overrides: [ONE_RENEWAL_OVERDUE] };
    const rest = await meterRest(functions, cluster, async () => ({ ...cluster, policy }));
    figure(
      'Table writes of a quiet check of the large cluster',
      `${check.writeUnits.toFixed(1)} write units`,
      atMost(check.writeUnits, 5, ' write units'),
    );
    for (const [name, { megabytes }] of Object.entries({ check, report: rest.report })) {
      const peak = peakMegabytesOf(functions.stack.pidOf(name));
      figure(
        `Peak memory of the ${name} function with the large cluster`,
        `${peak.toFixed(0)} MB`,
        atMost(peak, megabytes, ' MB'),
      );
    }
    // A check reads the whole state, and little else.
    return { check, ...rest, storedBytes: check.readBytes, logBytes: check.logBytes };
  } finally {
    await functions.stop();
  }
}
