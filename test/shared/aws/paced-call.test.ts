import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { pacedCall } from '../../../shared/aws/paced-call.ts';
import { FAILURE_KEPT_FOR, forgetAwsReads } from '../../../shared/aws/read-cache.ts';
import { SECOND } from '../../../shared/model/time.ts';

const RATE = { perSecond: 7, burst: 3 };
const error = (name: string, more = {}) => Object.assign(new Error('Refused'), { name, ...more });
const numbers = (count: number) => [...Array(count).keys()];

/** A process of its own has a pace of its own, as another name for the quota does. */
function call(
  send: () => Promise<unknown>,
  { process = 0, goesFirst = false, signal = new AbortController().signal } = {},
) {
  const quota = { name: `process ${process}`, ...RATE };
  return pacedCall(
    { caller: { region: 'us-east-1' }, action: 'acm:DescribeCertificate', quota, signal, goesFirst },
    send,
  ).then(
    () => 'answered',
    (failure) => failure.kind ?? 'aborted',
  );
}

/** ACM's quota of 10 calls a second, for all processes together. */
function acm() {
  const counts = { answered: 0, throttled: 0 };
  let recent: number[] = [];
  async function send() {
    recent = recent.filter((at) => Date.now() - at < SECOND);
    if (recent.length >= 10) {
      counts.throttled++;
      throw error('ThrottlingException');
    }
    recent.push(Date.now());
    counts.answered++;
  }
  return { counts, send };
}

beforeEach(() => {
  jest.useFakeTimers();
  forgetAwsReads();
});
afterEach(() => void jest.useRealTimers());

test("one process stays within ACM's quota, and leaves nothing running when its check ends", async () => {
  const { counts, send } = acm();
  const check = new AbortController();
  const calls = numbers(500).map(() => call(send, { signal: AbortSignal.any([check.signal]) }));
  await jest.advanceTimersByTimeAsync(20 * SECOND);
  check.abort();
  await Promise.all(calls);
  expect(counts.throttled).toBe(0);
  expect(counts.answered).toBeGreaterThan(130);
  expect(jest.getTimerCount()).toBe(0);
});

test('seven functions that start at once with 20 certificates each are all answered within a check', async () => {
  const { counts, send } = acm();
  for (const process of numbers(7)) for (const _ of numbers(20)) void call(send, { process });
  await jest.advanceTimersByTimeAsync(25 * SECOND);
  expect(counts.answered).toBe(140);
  expect(counts.throttled).toBeLessThan(200);
});

test('processes that keep nothing do not all leave out the same calls', async () => {
  const answered = new Set<number>();
  for (const process of numbers(12)) {
    const check = new AbortController();
    for (const n of numbers(100))
      void call(async () => answered.add(n), { process, signal: AbortSignal.any([check.signal]) });
    await jest.advanceTimersByTimeAsync(10 * SECOND);
    check.abort();
  }
  expect(answered.size).toBeGreaterThan(97);
});

test('a read of two calls is finished before others begin', async () => {
  let [begun, finished] = [0, 0];
  for (const _ of numbers(300))
    void call(async () => begun++).then(() => call(async () => finished++, { goesFirst: true }));
  await jest.advanceTimersByTimeAsync(15 * SECOND);
  expect(finished).toBeGreaterThan(50);
  expect(begun - finished).toBeLessThanOrEqual(RATE.burst);
});

test.each([
  ['throttling', error('Throttling'), 8, 'broken'],
  ["a fault of AWS's", error('InternalFailure', { $metadata: { httpStatusCode: 500 } }), 3, 'broken'],
  ['a connection that was reset', error('TimeoutError', { code: 'ECONNRESET' }), 3, 'broken'],
  ['a refusal', error('AccessDeniedException'), 1, 'forbidden'],
  ['a lack of credentials', error('CredentialsProviderError'), 1, 'forbidden'],
  ['a timeout', error('TimeoutError'), 1, 'no-route'],
  ['a name that does not resolve', error('Error', { code: 'ENOTFOUND' }), 1, 'no-route'],
])('%s is tried as often as that may help', async (_, failure, attempts, kind) => {
  const send = jest.fn(() => Promise.reject(failure));
  const outcome = call(send);
  await jest.runAllTimersAsync();
  expect([await outcome, send.mock.calls.length]).toEqual([kind, attempts]);
});

test('a service that does not answer is left alone for a minute', async () => {
  const silent = jest.fn(() => Promise.reject(error('TimeoutError')));
  const round = numbers(50).map(() => call(silent));
  await jest.runAllTimersAsync();
  expect(new Set([...(await Promise.all(round)), await call(silent)])).toEqual(new Set(['no-route']));
  expect(silent.mock.calls.length).toBeLessThanOrEqual(RATE.burst);

  await jest.advanceTimersByTimeAsync(FAILURE_KEPT_FOR);
  const later = call(async () => undefined);
  await jest.runAllTimersAsync();
  expect(await later).toBe('answered');
});
