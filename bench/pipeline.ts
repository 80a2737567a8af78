import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { deploy, synthesize, TEST_ACCOUNT } from '../test/functions/deployment.ts';
import { sqsEvent } from '../test/functions/events.ts';
import { propertiesOf } from '../test/infra/synth.ts';
import { startMoto } from '../test/lab/moto.ts';
import { addCostRows, printUse, stackCost } from './cost.ts';
import { atMost, ensure, figure, peakMegabytesOf } from './measure.ts';
import { meteringOf } from './metering.ts';
import type { Traffic } from './one-cluster.ts';
import type { Simulated } from './simulator.ts';

const BATCH = 10;

/** The synthesized bundles, from dispatch to the mailbox, on moto. Also prices a control plane. */
export async function pipeline(
  folder: string,
  clusters: readonly Simulated[],
  apiservers: readonly string[],
  traffic: Traffic,
): Promise<void> {
  const moto = await startMoto();
  Object.assign(process.env, moto.env);
  const secrets = new SecretsManagerClient();
  for (const { name, kubeconfig } of clusters)
    await secrets.send(new CreateSecretCommand({ Name: `fleet/${name}`, SecretString: kubeconfig }));
  const config = {
    grace: '0s',
    cover: 'none',
    accounts: [TEST_ACCOUNT],
    notify: { email: ['oncall@example.com'] },
    discover: [{ secretsManager: 'fleet/' }],
  };
  const stack = await deploy(await synthesize(folder, config), moto);
  const { meter, invoke } = meteringOf(moto, stack);

  let logBytes = 0;
  async function checkQueued(batch: number): Promise<void> {
    const bodies = await stack.queued();
    ensure(bodies.length === Math.ceil(clusters.length / batch), `dispatch sent ${bodies.length} messages`);
    logBytes = 0;
    for (const body of bodies) {
      const { result, logs } = await stack.invoke('check', sqsEvent([body]));
      ensure(result?.batchItemFailures.length === 0, `a check failed: ${JSON.stringify(logs)}`);
      logBytes = Math.max(logBytes, JSON.stringify(logs).length);
      moto.requests.length = 0;
    }
  }

  try {
    await invoke('notify', 10);
    const idleNotify = await meter('notify', 10, () => invoke('notify', 10));
    const stuck = clusters.filter((_, index) => (index * 7919) % 50 === 3);
    for (const [index, cluster] of stuck.entries()) cluster.stuck = apiservers[index % apiservers.length];
    await invoke('dispatch');
    // A cluster that was never checked is alone.
    await checkQueued(1);
    await invoke('notify');
    const text = (await stack.mail('oncall')).map(({ Message }) => Message).join('\n');
    const named = new Set(text.match(/sim-\d+/g));
    const found = stuck.filter(({ name }) => named.has(name)).length;
    const target = { text: 'all found, and no others', met: found === stuck.length && named.size === found };
    figure(
      `Stuck replicas among ${clusters.length} clusters, through dispatch, check and notify`,
      `${found} of ${stuck.length} found, and ${named.size - found} others`,
      target,
    );

    const dispatch = await meter('dispatch', clusters.length, () => invoke('dispatch'));
    const check = await meter('check', clusters.length, () => checkQueued(BATCH));
    await invoke('report');
    const report = await meter('report', clusters.length, () => invoke('report'));
    const peak = peakMegabytesOf(stack.pidOf('check'));
    figure(
      `Peak memory of the check function, over ${2 * clusters.length} checks, half of them in batches of ${BATCH}`,
      `${peak.toFixed(0)} MB`,
      atMost(peak, 200, ' MB'),
    );
    const alarms = propertiesOf(stack.template, 'AWS::CloudWatch::Alarm').length;
    const use = { check, dispatch, report, storedBytes: check.largestReply, logBytes };
    const batched = { name: `A control plane, in batches of ${BATCH}`, use, traffic, batch: BATCH, atMost: 0.1 };
    const alone = { name: 'A control plane, alone', use, traffic, batch: 1 };
    printUse('a control plane', use);
    stackCost({ idleNotify, dispatchMegabytes: dispatch.megabytes, alarms }, batched, alone);
    addCostRows(batched, alone);
  } finally {
    for (const cluster of clusters) cluster.stuck = undefined;
    await stack.stop();
    await moto.stop();
  }
}
