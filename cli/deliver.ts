import { messageOf } from '../shared/model/errors.ts';
import type { NotifyConfig } from '../shared/model/notify-config.ts';
import { counted } from '../shared/model/text.ts';
import { channelsFor } from '../shared/notify/channels.ts';
import { drainOutbox } from '../shared/notify/drain.ts';
import { say } from './output.ts';
import type { ChosenStore } from './stores.ts';

/** Never fails: the exit code is the clusters' verdict, and what was not sent is kept. */
export async function deliver(
  { name, store }: ChosenStore,
  keys: ReadonlySet<string>,
  notify: NotifyConfig,
  signal: AbortSignal,
): Promise<void> {
  // The file is always named, since the command that silences an alert may be run from any folder.
  const channels = channelsFor(notify, { store: { file: name } });
  // What another configuration or a look at some context raised must not page this one's people.
  const owns = ({ key }: { key: string }): boolean => keys.has(key);
  try {
    const { sent, waiting, errors } = await drainOutbox(store, channels, { signal, owns });
    if (sent) say(`Sent ${counted(sent, 'notice')}.`);
    for (const error of errors) say(`Delivery failed: ${error}`);
    if (waiting) say(`Kept ${counted(waiting, 'notice')} for the next check to send.`);
  } catch (error) {
    say(`Delivery failed, and the notices are kept: ${messageOf(error)}`);
  }
}
