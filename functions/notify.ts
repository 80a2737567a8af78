import { SECOND } from '../shared/model/time.ts';
import { sendTestAlert } from '../shared/notify/announce.ts';
import { drainOutbox } from '../shared/notify/drain.ts';
import { openChannels, targets } from './notify-targets.ts';
import { handlerOf, logger, measure, store } from './runtime.ts';

export const handler = handlerOf(async (event: { test?: unknown } | null, whenLeft) => {
  const signal = whenLeft(10 * SECOND);
  const channels = await openChannels();
  if (event?.test === true) {
    const { account, region, email } = targets;
    return sendTestAlert(channels, { account, region, labels: email.map(({ labels = {} }) => labels), signal });
  }

  const drained = await drainOutbox(store, channels, { signal });
  const { sent, messages, waiting, kept, parked, oldestAge, upkeepFailingFor, errors, warnings } = drained;
  // Alerts that cannot be renewed are overdue too, although no notice waits.
  measure('OutboxAge', Math.round(Math.max(oldestAge, upkeepFailingFor) / SECOND));
  if (parked > 0) measure('NoticesParked', parked);
  if (sent > 0) logger.info('Notices were delivered', { sent, messages, waiting, kept });
  for (const cause of warnings) logger.warn('A delivery was slow', { cause });
  for (const cause of errors) logger.error('A delivery failed', { cause, waiting });
  return drained;
});
