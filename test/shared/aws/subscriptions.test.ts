import { CreateTopicCommand, SNSClient, SubscribeCommand } from '@aws-sdk/client-sns';
import { describe, expect, test } from '@jest/globals';
import {
  diagnoseSubscriptions,
  hasBrokenSubscription,
  renderSubscriptions,
} from '../../../shared/commands/doctor/subscriptions.ts';
import { parseConfig } from '../../../shared/config/load.ts';
import { newHome } from '../../cli/run.ts';
import { ACCOUNT } from '../../lab/moto.ts';
import { jsonReply, useMoto } from './moto.ts';

const moto = useMoto();
const topicNamed = (name) => `arn:aws:sns:us-east-1:${ACCOUNT}:${name}`;
const [ALERTS, ALARMS] = ['alerts', 'alarms'].map((kind) => topicNamed(`rotawatch-main-${kind}`));
const address = 'oncall@example.com';
const STACK = { accounts: [{ name: 'main', id: ACCOUNT, region: 'us-east-1' }], notify: { email: [address] } };

function diagnose(written, inFunction = false) {
  const config = parseConfig(Buffer.from(JSON.stringify(written)), 'rotawatch.yaml');
  return diagnoseSubscriptions(config, { inFunction, signal: new AbortController().signal });
}

async function createTopic(arn: string, addresses: string[]) {
  const sns = new SNSClient();
  await sns.send(new CreateTopicCommand({ Name: arn.split(':').at(-1) }));
  for (const Endpoint of addresses)
    await sns.send(new SubscribeCommand({ TopicArn: arn, Protocol: 'email', Endpoint }));
}

describe("doctor, with the caller's own credentials", () => {
  test('finds nothing wrong with confirmed subscriptions, also on a later page of the list', async () => {
    await createTopic(ALERTS, [...Array.from({ length: 100 }, (_, n) => `other-${n}@example.com`), address]);
    await createTopic(ALARMS, [address]);
    expect(await diagnose(STACK)).toEqual([]);
  });

  test('names the address and the topic that it is missing from, with a command', async () => {
    await createTopic(ALERTS, [address]);
    await createTopic(ALARMS, []);
    const problems = await diagnose(STACK);
    expect([problems, hasBrokenSubscription(problems)]).toEqual([[{ topic: ALARMS, address, state: 'removed' }], true]);
    const shown = renderSubscriptions(problems, { width: 200, colour: false });
    expect(shown).toContain(`${address} gets nothing from rotawatch-main-alarms`);
    expect(shown).toContain(`--topic-arn ${ALARMS} --protocol email --notification-endpoint ${address}`);
  });

  test('holds a topic without a stack to the subscriptions that it lists', async () => {
    const sns = topicNamed('own');
    await createTopic(sns, [address]);
    expect(await diagnose({ notify: { sns } })).toEqual([]);
    // moto confirms every subscription at once.
    moto.intercept(async (_, forward) => ({
      status: 200,
      body: String((await forward()).body).replace(/(?<=<SubscriptionArn>)[^<]+/, 'PendingConfirmation'),
    }));
    expect(await diagnose({ notify: { sns } })).toEqual([{ topic: sns, address, state: 'pending' }]);
  });

  test('does not fail for a stack that is not deployed yet, and asks nothing without email', async () => {
    expect([await diagnose({ accounts: STACK.accounts }), await diagnose({}), moto.requests]).toEqual([[], [], []]);
    const problems = await diagnose(STACK);
    expect(problems.map(({ state }) => state)).toEqual(['no-topic', 'no-topic']);
    expect(hasBrokenSubscription(problems)).toBe(false);
  });
});

test('doctor --function asks the doctor alias, and says when the stack is too old to answer', async () => {
  const problems = [{ topic: ALERTS, address, state: 'pending' }];
  const answers = [problems, { name: '', status: 'unreachable' }];
  moto.intercept(() => jsonReply(answers.shift()));
  expect(await diagnose(STACK, true)).toEqual(problems);
  expect(decodeURIComponent(moto.requests[0].path)).toMatch(/rotawatch-main-check\/invocations\?Qualifier=doctor$/);
  expect(await diagnose(STACK, true)).toMatchObject([
    { state: 'unknown', cause: expect.stringContaining('earlier release') },
  ]);
});

test('the doctor command prints a broken subscription, and exits with 1 for it', async () => {
  await createTopic(ALERTS, []);
  await createTopic(ALARMS, [address]);
  const home = newHome();
  home.write('rotawatch.yaml', JSON.stringify({ ...STACK, clusters: [{ name: 'prod', parameter: '/absent' }] }));
  const [table, json, one] = await Promise.all(
    [[], ['--format', 'json'], ['--cluster', 'prod']].map((flags) => home.run(['doctor', ...flags])),
  ).finally(home.remove);
  expect(table).toMatchObject({ code: 1, stdout: expect.stringContaining(`${address} gets nothing`) });
  expect(JSON.parse(json.stdout).subscriptions).toEqual([{ topic: ALERTS, address, state: 'removed' }]);
  expect(one).toMatchObject({ code: 3, stdout: expect.not.stringContaining(address) });
});
