import { expect, test } from '@jest/globals';
import { DELIVERIES, withCapacity } from '../../infra/check-capacity.ts';
import { HOUR, MINUTE, SECOND } from '../../shared/model/time.ts';

const fleet = (count, timeout = 30 * SECOND) => ({
  clusters: Array(count).fill({ timeout, cover: [] }),
  discoveries: [],
});
const DISCOVERED = { clusters: [], discoveries: [{ settings: { timeout: 30 * SECOND, cover: [] } }] };
const capacities = (fleets, account = {}) =>
  withCapacity({ interval: 5 * MINUTE, ...account }, fleets).map(({ capacity }) => capacity);

test.each([
  ['no cluster', [fleet(0)], {}, [2]],
  ['400 clusters', [fleet(400)], {}, [4]],
  ['400 clusters every 2 minutes', [fleet(400)], { interval: 2 * MINUTE }, [7]],
  ['600 clusters every hour', [fleet(600)], { interval: HOUR }, [3]],
  ['a discovery', [DISCOVERED], {}, [7]],
  ['a discovery beside a small network', [DISCOVERED, fleet(3)], {}, [5, 2]],
  ['a large network, and a function with nothing to check', [fleet(0), DISCOVERED], {}, [2, 7]],
  ['two large networks', [DISCOVERED, fleet(600)], {}, [4, 3]],
  ['more networks than a new account has room for', Array(5).fill(DISCOVERED), {}, [2, 2, 2, 2, 2]],
  ['a setting', [DISCOVERED, fleet(3)], { checkConcurrency: 40 }, [40, 40]],
])('the maximum concurrency for %s', (_, fleets, account, expected) => {
  expect(capacities(fleets, account).map(({ concurrency }) => concurrency)).toEqual(expected);
});

const covering = { timeout: 30 * SECOND, cover: ['nodes'] };
test.each([
  ['control planes', fleet(30), 512],
  ['one cluster with areas among them', { ...fleet(0), clusters: [...fleet(30).clusters, covering] }, 1769],
  ['a discovery with areas', { clusters: [], discoveries: [{ settings: covering }] }, 1769],
])('the memory for %s', (_, watched, expected) => {
  expect(capacities([watched])[0].megabytes).toBe(expected);
});

test('the concurrency is enough if no cluster with areas turns out to share a batch', () => {
  const clusters = [...Array(40).fill(covering), ...fleet(100).clusters];
  expect(capacities([{ clusters, discoveries: [] }])[0].concurrency).toBe(5);
});

test.each([30 * SECOND, 20 * MINUTE])('with a timeout of %d ms, a message lasts for all its deliveries', (timeout) => {
  const [{ functionTimeout, visibilityTimeout, retention }] = capacities([fleet(50, timeout)]);
  expect(functionTimeout).toBeLessThanOrEqual(15 * MINUTE);
  expect(visibilityTimeout).toBeGreaterThanOrEqual(6 * functionTimeout);
  expect(retention).toBeGreaterThan(DELIVERIES * visibilityTimeout);
});
