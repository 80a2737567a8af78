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
  const { sent, messages, waiting, parked, oldestAge, errors } = drained;
  measure('OutboxAge', Math.round(oldestAge / SECOND));
  if (parked > 0) measure('NoticesParked', parked);
  if (sent > 0) logger.info('Notices were delivered', { sent, messages, waiting });
  for (const cause of errors) logger.error('A delivery failed', { cause, waiting });
  return drained;
});
