import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { accessOpener } from '../shared/access/open.ts';
import { isDoctorCall } from '../shared/commands/doctor/alias.ts';
import type { Watched } from '../shared/commands/doctor/answer.ts';
import { checkMessage, type MessageOutcome, sharingSilences } from '../shared/fleet/check-message.ts';
import { keepHeapSmall } from '../shared/fleet/heap.ts';
import { countProofs } from '../shared/model/certificate-counts.ts';
import { SECOND } from '../shared/model/time.ts';
import { measureResults } from './result-metrics.ts';
import { bundledSettings, handlerOf, logger, store, type WhenLeft } from './runtime.ts';

keepHeapSmall();
const openAccess = accessOpener({ allowLocal: false });

export const handler = handlerOf(async (event: SQSEvent, whenLeft, { invokedFunctionArn }) => {
  // By the alias and never by the event, which the caller writes.
  if (!isDoctorCall(invokedFunctionArn)) return checkBatch(event, whenLeft);
  if ('subscriptions' in Object(event)) return (await import('./subscriptions.ts')).ownSubscriptionProblems();
  const { answerDoctor } = await import('../shared/commands/doctor/answer.ts');
  return answerDoctor(event, bundledSettings<Watched>(), { openAccess, store, signal: whenLeft(5 * SECOND) });
});

async function checkBatch({ Records }: SQSEvent, whenLeft: WhenLeft): Promise<SQSBatchResponse> {
  const options = {
    store: sharingSilences(store, ({ message }) => logger.error('A silence was left out', { cause: message })),
    openAccess,
    signal: whenLeft(10 * SECOND),
    giveUp: whenLeft(SECOND),
  };
  const done = await Promise.all(
    Records.map(async ({ messageId, body }) => ({ messageId, ...(await checkMessage(body, options)) })),
  );
  for (const outcome of done) log(outcome);

  const results = done.flatMap((outcome) => (outcome.type === 'checked' ? outcome.result : []));
  measureResults(results.map(({ status, certificates }) => ({ status, proofs: countProofs(certificates) })));
  const failed = done.filter(({ type }) => type === 'failed');
  return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) };
}

/** A quiet check logs nothing. The table has its result. */
function log(outcome: MessageOutcome & { messageId: string }): void {
  if (outcome.type === 'failed') {
    const { messageId, cluster, cause } = outcome;
    logger.error('A check failed', { messageId, cluster, cause });
  } else if (outcome.notices.length > 0) {
    const notices = outcome.notices.map(({ id, kind, finding }) => ({ id, kind, rule: finding.rule }));
    logger.info('A check raised notices', { cluster: outcome.result.name, status: outcome.result.status, notices });
  }
}
