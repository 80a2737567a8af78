import { sendDaily } from '../shared/fleet/daily.ts';
import { keepHeapSmall } from '../shared/fleet/heap.ts';
import { counted } from '../shared/model/text.ts';
import { SECOND } from '../shared/model/time.ts';
import { buildReport } from '../shared/report/build.ts';
import { skippingCorruptItems } from '../shared/store/store.ts';
import { openChannels, targets } from './notify-targets.ts';
import { handlerOf, logger, setting, store } from './runtime.ts';
import { ownSubscriptionProblems } from './subscriptions.ts';

keepHeapSmall();

export const handler = handlerOf(async (_event: unknown, whenLeft, context) => {
  const now = Date.now();
  const from = now - Number(setting('ROTAWATCH_REPORT_SECONDS')) * SECOND;
  // A third of the time is kept for sending what was read, at two summaries a second.
  const signal = whenLeft(context.getRemainingTimeInMillis() / 3);
  const options = { from, to: now, now, boundedHistory: true, abridged: true, signal };
  const corruptItems: string[] = [];
  const readable = skippingCorruptItems(store, ({ message }) => corruptItems.push(message));
  const report = await buildReport([{ name: targets.table, store: readable }], options);
  const errors = await sendDaily(report, {
    targets,
    channels: await openChannels(),
    subscriptionProblems: await ownSubscriptionProblems(),
    bucket: process.env.ROTAWATCH_REPORT_BUCKET,
    signal: whenLeft(2 * SECOND),
  });
  errors.push(...corruptItems);
  if (report.unread) errors.push(`Time ran out before ${counted(report.unread, 'cluster')} could be read.`);
  for (const cause of errors) logger.error('A part of the daily report failed', { cause });
  if (errors.length > 0) throw new Error(`The daily report was not fully delivered. ${errors[0]}`);
  return { clusters: report.clusters.length };
});
