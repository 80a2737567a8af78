import { expect, test } from '@jest/globals';
import { BATCH_BYTES } from '../../../shared/aws/queue.ts';
import { inBatches } from '../../../shared/fleet/batches.ts';
import { shareOf, sizeAfter } from '../../../shared/fleet/size.ts';
import { clusterSpec } from '../../../shared/model/cluster.ts';
import { SECOND } from '../../../shared/model/time.ts';
import { NO_WORK } from '../../../shared/model/work.ts';

/** Each cluster is given by its entry, or by nothing if it was never checked. */
function batchesOf(entries, settings = {}) {
  const specs = entries.map((_, index) => clusterSpec({ name: `c${index}`, source: { type: 'pod' }, ...settings }));
  return inBatches(specs, new Map(specs.map(({ key }, index) => [key, entries[index]])));
}
const sized = (...shares) => shares.map((share) => ({ size: { share } }));

test.each([
  ['small clusters', sized(...Array(12).fill(10)), {}, [10, 2]],
  ['small clusters among large ones', sized(10, 100, 30, 100, 60, 45), {}, [3, 1, 1, 1]],
  ['a cluster that was taken out of a batch', [...sized(10, 10), { size: { share: 10, isolated: true } }], {}, [2, 1]],
  ['control planes that were never checked', [undefined, undefined], { cover: [] }, [1, 1]],
  ["an earlier release's control planes", Array(11).fill({}), { cover: [] }, [10, 1]],
  ["an earlier release's clusters with areas", [{}, {}], {}, [1, 1]],
])('the batches of %s', (_, entries, settings, lengths) => {
  expect(batchesOf(entries, settings).map(({ length }) => length)).toEqual(lengths);
});

test('clusters with long settings still fit in their messages', () => {
  const batches = batchesOf(sized(...Array(10).fill(10)), { extraCas: ['x'.repeat(120_000)] });
  expect(batches.flat()).toHaveLength(10);
  for (const batch of batches) expect(JSON.stringify(batch).length).toBeLessThan(BATCH_BYTES);
});

test.each([
  ['the measure that it uses most of', { bytes: 2 ** 25, handshakes: 450 }, 30, 50],
  ['its load balancers', { balancers: 45 }, 30, 100],
  ['its certificates in ACM', { acmCertificates: 20 }, 30, 20],
  ['a short timeout', { bytes: 2 ** 25 }, 10, 75],
  ['no long timeout, since the others have their own', { bytes: 2 ** 25 }, 300, 25],
])("a cluster's share follows %s", (_, work, seconds, share) => {
  expect(shareOf({ ...NO_WORK, ...work }, { timeout: seconds * SECOND })).toBe(share);
});

test.each([
  ['is at least a tenth', undefined, 0, false, 10],
  ['has room to grow', undefined, 40, true, 50],
  ['stays within that room', 50, 50, true, 50],
  ['grows with any check', 50, 52, false, 65],
  ['is at most a whole invocation', 100, 700, true, 100],
  ['stays after a check that read a part', 50, 1, false, 50],
  ['stays after a full read that took a little less', 50, 24, true, 50],
  ['shrinks after a full read that took much less', 50, 16, true, 20],
])('a size %s', (_, earlier, share, sawEverything, expected) => {
  expect(sizeAfter(earlier && { share: earlier }, { share, sawEverything })).toEqual({ share: expected });
});
