import { keepHeapSmall } from '../shared/fleet/heap.ts';
import { InputError } from '../shared/model/errors.ts';
import { reasonNotToSend } from './by-hand.ts';
import { type CheckFlags, printResults, runRound } from './check-round.ts';
import { chooseClusters } from './clusters.ts';
import { deliver } from './deliver.ts';
import { checkExitCode } from './fail-on.ts';
import { openOutput, say, startLog } from './output.ts';
import { reloadSignal, stopSignal } from './signals.ts';
import { withStores } from './stores.ts';

export async function check(given: Omit<CheckFlags, 'notify'> & { notify?: boolean }): Promise<number> {
  const { every, listen, logFormat } = given;
  if (!every && (listen || logFormat)) {
    throw new InputError(`${listen ? '--listen' : '--log-format'} needs --every, such as --every 5m.`);
  }
  // SIGHUP would end the process while it starts, were it not listened for from the first.
  const service = every ? { interval: every, reloads: reloadSignal() } : undefined;
  if (service) startLog(logFormat ?? 'text');
  const output = openOutput(given.output);
  keepHeapSmall();
  const chosen = await chooseClusters(given);

  return withStores(given, { purpose: 'check', config: chosen.config }, async ([target]) => {
    if (target.deployed) say(`Judging against ${target.name}. Nothing is written there, and no notice is sent.`);
    const mayBeTrial = given.notify === undefined && !service && !target.deployed;
    const whyNotSent = mayBeTrial ? await reasonNotToSend(chosen, target.store) : undefined;
    const flags = { ...given, notify: given.notify ?? whyNotSent === undefined };
    const signal = stopSignal();
    if (service) {
      const { checkEvery } = await import('./every.ts');
      await checkEvery(chosen, { ...service, flags, target, output, signal });
      return 0;
    }

    const { results, keys, hasNamesakes } = await runRound(chosen, target, flags, signal);
    if (signal.aborted) return signal.reason;
    try {
      await printResults(results, output, flags);
    } finally {
      const config = hasNamesakes ? chosen.file : undefined;
      if (flags.notify && !target.deployed) await deliver(target, keys, chosen, signal, { config });
      if (whyNotSent) say(`No notice was sent: ${whyNotSent}. To send them, add --notify.`);
    }
    return signal.aborted ? signal.reason : checkExitCode(results, flags.failOn);
  });
}
