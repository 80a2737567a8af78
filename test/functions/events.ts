import { createHash, randomUUID } from 'node:crypto';
import { ACCOUNT } from '../lab/moto.ts';

/** What EventBridge Scheduler sends to a target that has no input of its own. */
export function scheduledEvent() {
  return {
    version: '0',
    id: randomUUID(),
    'detail-type': 'Scheduled Event',
    source: 'aws.scheduler',
    account: ACCOUNT,
    time: new Date().toISOString().replace(/\.\d+Z$/, 'Z'),
    region: 'us-east-1',
    resources: [`arn:aws:scheduler:us-east-1:${ACCOUNT}:schedule/default/rotawatch`],
    detail: '{}',
  };
}

/** What Lambda's poller makes of messages with these bodies. */
export function sqsEvent(bodies: string[], delivery = 1) {
  const Records = bodies.map((body) => ({
    messageId: randomUUID(),
    receiptHandle: randomUUID(),
    body,
    attributes: {
      ApproximateReceiveCount: String(delivery),
      SentTimestamp: String(Date.now()),
      SenderId: 'AROAEXAMPLE:rotawatch-dispatch',
      ApproximateFirstReceiveTimestamp: String(Date.now()),
    },
    messageAttributes: {},
    md5OfBody: createHash('md5').update(body).digest('hex'),
    eventSource: 'aws:sqs',
    eventSourceARN: `arn:aws:sqs:us-east-1:${ACCOUNT}:checks`,
    awsRegion: 'us-east-1',
  }));
  return { Records };
}
