import { keepHeapSmall } from '../shared/fleet/heap.ts';
import { type ChosenFleet, checkRound, type Round } from '../shared/fleet/round.ts';
import { type ClusterResult, exitCodeOf } from '../shared/model/result.ts';
import { type Duration, formatInstant } from '../shared/model/time.ts';
import { renderCheckTable } from '../shared/report/check-table.ts';
import { clustersAsJson } from '../shared/report/formats/json.ts';
import { STANDING_FORMATS } from '../shared/report/standing-formats.ts';
import { chooseClusters } from './clusters.ts';
import { deliver } from './deliver.ts';
import { repeat } from './every.ts';
import type { ClusterFlags, OutputFlags, StoreFlags } from './flags.ts';
import { type Output, openOutput, say } from './output.ts';
import { type ProgressBar, showProgress } from './progress.ts';
import { stopSignal } from './signals.ts';
import { type ChosenStore, withStores } from './stores.ts';

export interface CheckFlags extends ClusterFlags, StoreFlags, OutputFlags<'table' | keyof typeof STANDING_FORMATS> {
  notify: boolean;
  concurrency?: number;
  every?: Duration;
  verbose?: boolean;
  debug?: boolean;
}

async function runRound(
  chosen: ChosenFleet,
  target: ChosenStore,
  flags: CheckFlags,
  signal: AbortSignal,
): Promise<Round> {
  let progress: ProgressBar | undefined;
  const round = await checkRound(chosen, {
    store: target.store,
    deployed: target.deployed,
    notify: flags.notify,
    concurrency: flags.concurrency,
    interval: flags.every,
    signal,
    trace: flags.debug ? (cluster, step) => say(`[${cluster}] ${step}`) : undefined,
    onListed(clusters) {
      progress = showProgress('Checking', clusters.length);
    },
    onChecked: () => progress?.step(),
  }).finally(() => progress?.end());
  for (const name of round.retired) {
    const isReplaced = round.results.some((result) => result.name === name);
    const what = isReplaced ? `${name} now leads to another cluster, and the earlier one` : name;
    say(`${what} has left the configuration. Its findings are closed; its history is kept.`);
  }
  for (const { cluster, cause } of round.failed)
    say(`${cluster} has left the configuration, but stays listed: ${cause}`);
  return round;
}

function printResults(results: ClusterResult[], output: Output, { format, every, verbose }: CheckFlags) {
  if (format === 'json') return output.write(clustersAsJson(results));
  if (format !== 'table') return output.write(STANDING_FORMATS[format](results));
  const heading = every ? `--- ${formatInstant(Date.now())}\n` : '';
  return output.write(heading + renderCheckTable(results, { screen: output.screen, verbose }));
}

export async function check(flags: CheckFlags): Promise<number> {
  const { every } = flags;
  const output = openOutput(flags.output);
  keepHeapSmall();
  const choice = await chooseClusters(flags);

  return withStores(flags, { purpose: 'check', config: choice.config }, async ([target]) => {
    if (target.deployed) say(`Judging against ${target.name}. Nothing is written there, and no notice is sent.`);
    const signal = stopSignal();
    let exitCode = 0;

    async function round(): Promise<'written' | 'closed'> {
      const { results, keys } = await runRound(choice, target, flags, signal);
      if (signal.aborted) return 'closed';
      exitCode = exitCodeOf(results);
      try {
        return await printResults(results, output, flags);
      } finally {
        if (flags.notify && !target.deployed) await deliver(target, keys, choice.config.notify, signal);
      }
    }

    if (every) return repeat(every, signal, round).then(() => 0);
    await round();
    return signal.aborted ? signal.reason : exitCode;
  });
}
