import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { deploy, synthesize, TEST_ACCOUNT } from '../test/functions/deployment.ts';
import { sqsEvent } from '../test/functions/events.ts';
import { propertiesOf } from '../test/infra/synth.ts';
import { startMoto } from '../test/lab/moto.ts';
import { atMost, cpuOf, ensure, figure, peakMegabytesOf } from './measure.ts';
import type { Simulated } from './simulator.ts';

/** What a function used in one run, or for one cluster. */
export interface Used {
  cpu: number;
  megabytes: number;
  readUnits: number;
  writeUnits: number;
  /** Requests to the table. */
  calls: number;
}

export interface Metered {
  /** For each cluster: a quiet check, its message, and its part of a daily report. */
  check: Used;
  dispatch: Used;
  report: Used;
  /** One run that finds nothing to send. */
  notify: Used;
  storedBytes: number;
  logBytes: number;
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
    accounts: [TEST_ACCOUNT],
    notify: { email: ['oncall@example.com'] },
    discover: [{ secretsManager: 'fleet/' }],
  };
  const stack = await deploy(await synthesize(folder, config), moto);
  const functions = propertiesOf(stack.template, 'AWS::Lambda::Function');

  let storedBytes = 0;
  /** What a function, which must be warm, uses during the work, divided into shares. */
  async function meter(name: string, shares: number, work: () => Promise<unknown>): Promise<Used> {
    const used = { readUnits: 0, writeUnits: 0, calls: 0 };
    const stopMetering = moto.intercept(async ({ service, action, body, headers }, forward) => {
      if (service !== 'dynamodb' || !headers.authorization?.includes(`Credential=${name}/`)) return undefined;
      const reply = await forward();
      const weight = (action.startsWith('Transact') ? 2 : 1) / shares;
      // The JSON of an item is larger than the item, so these are upper bounds.
      if (/Get|Query/.test(action)) used.readUnits += Math.ceil((reply.body?.length ?? 1) / 4096) * weight;
      else used.writeUnits += Math.ceil(body.length / 1024) * weight;
      used.calls += 1 / shares;
      if (name === 'check') storedBytes = Math.max(storedBytes, reply.body?.length ?? 0);
      return reply;
    });
    const before = cpuOf(stack.pidOf(name));
    await work();
    stopMetering();
    const { MemorySize } = functions.find(({ FunctionName }) => FunctionName.endsWith(`-${name}`));
    return { ...used, cpu: (cpuOf(stack.pidOf(name)) - before) / shares, megabytes: MemorySize };
  }

  async function invoke(name: string, times = 1): Promise<void> {
    for (let left = times; left > 0; left--) {
      const { result, error } = await stack.invoke(name);
      ensure(result !== undefined, `${name} failed: ${JSON.stringify(error)}`);
    }
  }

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
    return { check, dispatch, report, notify, storedBytes, logBytes, alarms };
  } finally {
    for (const cluster of clusters) cluster.stuck = undefined;
    await stack.stop();
    await moto.stop();
  }
}
