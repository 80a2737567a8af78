import { refuseCopiedId } from '../shared/fleet/owner.ts';
import type { ChosenFleet } from '../shared/fleet/round.ts';
import { InputError, messageOf } from '../shared/model/errors.ts';
import type { CheckFlags } from './check-round.ts';
import { chooseClusters } from './clusters.ts';
import { say } from './output.ts';
import type { ChosenStore } from './stores.ts';

/** Reads the configuration again, and logs how that went. Undefined if the new one is wrong. */
export async function reloadConfiguration(
  earlier: ChosenFleet,
  flags: CheckFlags,
  target: ChosenStore,
  signal: AbortSignal,
): Promise<ChosenFleet | undefined> {
  const { file } = earlier;
  try {
    if (flags.config && !file) throw new InputError('it came through a pipe, which cannot be read again.');
    // By its absolute path, since a running process keeps its working directory when a link to that directory changes.
    const chosen = await chooseClusters({ ...flags, config: file });
    if (!flags.state && !target.deployed && chosen.config.state !== earlier.config.state) {
      throw new InputError(`it names another state file than ${target.name}, which takes a restart.`);
    }
    if (!target.deployed) refuseCopiedId(chosen, await target.store.fleet());
    // A selection that no longer matches is found by listing.
    if (flags.cluster || flags.label) await chosen.list({ signal });
    say('Reloaded the configuration.', { event: 'reloaded' });
    return chosen;
  } catch (error) {
    const cause = messageOf(error).replaceAll('\n', '; ');
    say(`The new configuration is refused, and the old one stays in use: ${cause}`, { event: 'reload-failed' });
    return undefined;
  }
}
