import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { deploy, synthesize, TEST_ACCOUNT } from '../test/functions/deployment.ts';
import { sqsEvent } from '../test/functions/events.ts';
import { propertiesOf } from '../test/infra/synth.ts';
import { startMoto } from '../test/lab/moto.ts';
import { atMost, ensure, figure, peakMegabytesOf } from './measure.ts';
import { meteringOf, type Used } from './metering.ts';
import type { Simulated } from './simulator.ts';

export interface ClusterUse {
  /** For each cluster: a quiet check, its message, and its part of a daily report. */
  check: Used;
  dispatch: Used;
  report: Used;
  storedBytes: number;
  logBytes: number;
}

export interface Metered extends ClusterUse {
  /** One run that finds nothing to send. */
  notify: Used;
  alarms: number;
}

const BATCH = 10;

/** The synthesized bundles, from dispatch to the mailbox, on moto. */
export async function pipeline(
  folder: string,
  clusters: readonly Simulated[],
  apiservers: readonly string[],
): Promise<Metered> {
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
  async function checkQueued(): Promise<void> {
    const bodies = await stack.queued();
    ensure(bodies.length === clusters.length, `dispatch sent ${bodies.length} messages`);
    logBytes = 0;
    for (let start = 0; start < bodies.length; start += BATCH) {
      const { result, logs } = await stack.invoke('check', sqsEvent(bodies.slice(start, start + BATCH)));
      ensure(result?.batchItemFailures.length === 0, `a check failed: ${JSON.stringify(logs)}`);
      logBytes = Math.max(logBytes, JSON.stringify(logs).length);
      moto.requests.length = 0;
    }
  }

  try {
    const stuck = clusters.filter((_, index) => (index * 7919) % 50 === 3);
    for (const [index, cluster] of stuck.entries()) cluster.stuck = apiservers[index % apiservers.length];
    await invoke('dispatch');
    await checkQueued();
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
    const check = await meter('check', clusters.length, checkQueued);
    await invoke('notify', 10);
    const notify = await meter('notify', 10, () => invoke('notify', 10));
    await invoke('report');
    const report = await meter('report', clusters.length, () => invoke('report'));
    const peak = peakMegabytesOf(stack.pidOf('check'));
    figure(
      `Peak memory of the check function, over ${2 * clusters.length} checks in batches of ${BATCH}`,
      `${peak.toFixed(0)} MB`,
      atMost(peak, 200, ' MB'),
    );
    const alarms = propertiesOf(stack.template, 'AWS::CloudWatch::Alarm').length;
    return { check, dispatch, report, notify, storedBytes: check.largestReply, logBytes, alarms };
  } finally {
    for (const cluster of clusters) cluster.stuck = undefined;
    await stack.stop();
    await moto.stop();
  }
}
