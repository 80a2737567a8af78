import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { accessOpener } from '../shared/access/open.ts';
import { isDoctorCall } from '../shared/commands/doctor/alias.ts';
import type { Watched } from '../shared/commands/doctor/answer.ts';
import { type ClusterOutcome, checkMessage, sharingSilences } from '../shared/fleet/check-message.ts';
import { keepHeapSmall, limitHeapGrowth } from '../shared/fleet/heap.ts';
import { countProofs } from '../shared/model/certificate-counts.ts';
import { SECOND } from '../shared/model/time.ts';
import { measureResults } from './result-metrics.ts';
import { bundledSettings, handlerOf, logger, store, type WhenLeft } from './runtime.ts';

const TIME_TO_STORE = 10 * SECOND;

// A function for areas has its memory for the CPU that comes with it, and far more than its checks fill.
if (Number(process.env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE) > 1024) limitHeapGrowth();
else keepHeapSmall();
const openAccess = accessOpener({ allowLocal: false });

export const handler = handlerOf(async (event: SQSEvent, whenLeft, context) => {
  // By the alias and never by the event, which the caller writes.
  if (!isDoctorCall(context.invokedFunctionArn)) return checkMessages(event, whenLeft, context);
  if ('subscriptions' in Object(event)) return (await import('./subscriptions.ts')).ownSubscriptionProblems();
  const { answerDoctor } = await import('../shared/commands/doctor/answer.ts');
  return answerDoctor(event, bundledSettings<Watched>(), { openAccess, store, signal: whenLeft(5 * SECOND) });
});

async function checkMessages({ Records }: SQSEvent, whenLeft: WhenLeft, context: Context): Promise<SQSBatchResponse> {
  const options = {
    store: sharingSilences(store, ({ message }) => logger.error('A silence was left out', { cause: message })),
    openAccess,
    signal: whenLeft(TIME_TO_STORE),
    timeLeft: () => context.getRemainingTimeInMillis() - TIME_TO_STORE,
    giveUp: whenLeft(SECOND),
  };
  const done = await Promise.all(
    Records.map(async ({ messageId, body, attributes }) => {
      const delivery = Number(attributes.ApproximateReceiveCount);
      return { messageId, outcomes: await checkMessage({ body, delivery }, options) };
    }),
  );
  for (const { messageId, outcomes } of done) for (const outcome of outcomes) log(outcome, messageId);

  const results = done.flatMap(({ outcomes }) => outcomes.flatMap((one) => (one.type === 'checked' ? one.result : [])));
  measureResults(results.map(({ status, certificates }) => ({ status, proofs: countProofs(certificates) })));
  const failed = done.filter(({ outcomes }) => outcomes.some(({ type }) => type === 'failed'));
  return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) };
}

/** A quiet check logs nothing. The table has its result. */
function log(outcome: ClusterOutcome, messageId: string): void {
  if (outcome.type === 'failed') {
    logger.error('A check failed', { messageId, cluster: outcome.cluster, cause: outcome.cause });
  } else if (outcome.type === 'postponed') {
    logger.warn('A check waits for the next round, which runs it alone', { messageId, cluster: outcome.cluster });
  } else {
    const { name: cluster, status } = outcome.result;
    const notices = outcome.notices.map(({ id, kind, finding }) => ({ id, kind, rule: finding.rule }));
    if (notices.length > 0) logger.info('A check raised notices', { cluster, status, notices });
    if (outcome.sizeFailure) logger.warn("A cluster's size was not stored", { cluster, cause: outcome.sizeFailure });
  }
}
