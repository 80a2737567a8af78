import { CreateTopicCommand, ListTopicsCommand, SNSClient } from '@aws-sdk/client-sns';
import { expect, test } from '@jest/globals';
import { startMoto } from './moto.ts';

test('moto records requests, and one whose reply is replaced can still take effect', async () => {
  const moto = await startMoto();
  try {
    const sns = new SNSClient({ endpoint: moto.endpoint, maxAttempts: 1 });
    const remove = moto.intercept(async (_request, forward) => {
      await forward();
      return 'hang-up' as const;
    });
    await expect(sns.send(new CreateTopicCommand({ Name: 'alerts' }))).rejects.toThrow('socket hang up');
    remove();

    expect((await sns.send(new ListTopicsCommand())).Topics).toHaveLength(1);
    expect(moto.requests.map(({ service, action }) => `${service} ${action}`)).toEqual([
      'sns CreateTopic',
      'sns ListTopics',
    ]);
  } finally {
    await moto.stop();
  }
});

test('a moto holds nothing of an earlier one, which no longer answers', async () => {
  const earlier = await startMoto();
  const clientOf = ({ endpoint }) => new SNSClient({ endpoint, maxAttempts: 1 });
  await clientOf(earlier).send(new CreateTopicCommand({ Name: 'left' }));
  await earlier.stop();
  await expect(clientOf(earlier).send(new ListTopicsCommand())).rejects.toThrow('ECONNREFUSED');
  const moto = await startMoto();
  try {
    expect((await clientOf(moto).send(new ListTopicsCommand())).Topics).toEqual([]);
  } finally {
    await moto.stop();
  }
});
