import { sendDaily } from '../shared/fleet/daily.ts';
import { SECOND } from '../shared/model/time.ts';
import { buildReport } from '../shared/report/build.ts';
import { openChannels, targets } from './notify-targets.ts';
import { handlerOf, logger, setting, store } from './runtime.ts';
import { ownSubscriptionProblems } from './subscriptions.ts';

export const handler = handlerOf(async (_event: unknown, whenLeft) => {
  const now = Date.now();
  const from = now - Number(setting('ROTAWATCH_REPORT_SECONDS')) * SECOND;
  const report = await buildReport([{ name: targets.table, store }], { from, to: now, now });
  const errors = await sendDaily(report, {
    targets,
    channels: await openChannels(),
    subscriptionProblems: await ownSubscriptionProblems(),
    bucket: process.env.ROTAWATCH_REPORT_BUCKET,
    signal: whenLeft(5 * SECOND),
  });
  for (const cause of errors) logger.error('A part of the daily report failed', { cause });
  if (errors.length > 0) throw new Error(`The daily report was not fully delivered. ${errors[0]}`);
  return { clusters: report.clusters.length };
});
