import { readFileSync } from 'node:fs';
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { deploy, synthesize, TEST_ACCOUNT } from '../../test/functions/deployment.ts';
import { sqsEvent } from '../../test/functions/events.ts';
import { startMoto } from '../../test/lab/moto.ts';
import { withTeardown } from '../../test/lab/teardown.ts';
import { atMost, ensure, figure, peakMegabytesOf } from '../measure.ts';
import { meteringOf } from '../metering.ts';
import type { ClusterUse } from '../pipeline.ts';
import { simulatedClock } from '../simulated-clock.ts';
import { CLUSTER_NAME, type LargeCluster } from './cluster.ts';

const WARM_UP = 3;
/** One of them reads the apiserver's whole metrics. */
const CHECKS = 5;

function startStack({ lab, kubeconfig }: LargeCluster, env: Record<string, string>) {
  return withTeardown(async (onStop) => {
    const moto = await startMoto();
    onStop(moto.stop);
    Object.assign(process.env, moto.env);
    const secret = { Name: `fleet/${CLUSTER_NAME}`, SecretString: readFileSync(kubeconfig, 'utf8') };
    await new SecretsManagerClient().send(new CreateSecretCommand(secret));
    const config = {
      cover: 'all',
      accounts: [TEST_ACCOUNT],
      notify: { email: ['oncall@example.com'] },
      discover: [{ secretsManager: 'fleet/' }],
    };
    const stack = await deploy(await synthesize(lab.folder, config), { ...moto, env: { ...moto.env, ...env } });
    onStop(stack.stop);
    return { stack, ...meteringOf(moto, stack) };
  });
}

/** What the synthesized functions use for the large cluster, with their table on moto. */
export async function meterFunctions(cluster: LargeCluster): Promise<ClusterUse> {
  const clock = simulatedClock(cluster.lab.folder);
  const { stack, meter, invoke, stop } = await startStack(cluster, clock.env);
  try {
    await invoke('dispatch');
    const event = sqsEvent(await stack.queued());
    let logBytes = 0;
    async function check(times: number): Promise<void> {
      for (let left = times; left > 0; left--) {
        await clock.tick();
        const { logs } = await stack.invoke('check', event);
        const reported = Object.assign({}, ...logs);
        const isHealthy = reported.ClustersChecked === 1 && !reported.ClustersUnknown && !reported.ClustersInViolation;
        ensure(isHealthy, `the check function did not find the large cluster healthy: ${JSON.stringify(logs)}`);
        logBytes = JSON.stringify(logs).length;
      }
    }
    await check(WARM_UP);
    const quiet = await meter('check', CHECKS, () => check(CHECKS));
    const dispatch = await meter('dispatch', 1, () => invoke('dispatch'));
    await invoke('report');
    const report = await meter('report', 1, () => invoke('report'));

    figure(
      'Table writes of a quiet check of the large cluster',
      `${quiet.writeUnits.toFixed(1)} write units`,
      atMost(quiet.writeUnits, 5, ' write units'),
    );
    // A check reads the whole state, and little else.
    const storedBytes = quiet.readBytes;
    figure(
      'What else that check uses',
      `${quiet.cpu.toFixed(0)} ms of CPU, ${quiet.readUnits.toFixed(1)} read units, ${storedBytes.toFixed(0)} bytes stored`,
    );
    for (const [name, { megabytes }] of Object.entries({ check: quiet, report })) {
      const peak = peakMegabytesOf(stack.pidOf(name));
      figure(
        `Peak memory of the ${name} function with the large cluster`,
        `${peak.toFixed(0)} MB`,
        atMost(peak, megabytes, ' MB'),
      );
    }
    return { check: quiet, dispatch, report, storedBytes, logBytes };
  } finally {
    await stop();
  }
}
