import { isatty } from 'node:tty';
import { type Configuration, configurationIdOf } from '../shared/fleet/owner.ts';
import { channelsFor } from '../shared/notify/channels/index.ts';
import type { Store } from '../shared/store/store.ts';

const STANDARD_INPUT = 0;

/**
 * Why a single command is taken for a trial of a file that a stack or a service runs elsewhere, whose people have been
 * told already. Undefined if its notices are this state's to send.
 */
export async function reasonNotToSend(configuration: Configuration, store: Store): Promise<string | undefined> {
  const { accounts, notify } = configuration.config;
  if (accounts.length > 0) return "this is a stack's configuration, and the stack sends them";
  if (!isatty(STANDARD_INPUT) || channelsFor(notify).length === 0) return undefined;
  // The first delivery records each receiver, also if nothing is due. An earlier release recorded no owner.
  const { headers } = await store.receiverLogs();
  const hasSent = headers.some(({ owner }) => owner === undefined || owner === configurationIdOf(configuration));
  return hasSent ? undefined : 'this is a check by hand, and this state has never sent one for this configuration';
}
