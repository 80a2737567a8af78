/** The fixture is what format 2 stored after three real checks of 25 pods, and the `lastSeenAt` that it reported. */
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { withLastSeen } from '../../../shared/report/last-seen.ts';
import { migrateState } from '../../../shared/store/migrations/migrate.ts';
import { clusterWith } from '../../areas/made-up-pods.ts';
import { MINUTE } from '../../lab/pki.ts';
import { reservePort } from '../../lab/ports.ts';

function migrated() {
  const file = new URL('../store/fixtures/format-2/cached-handshakes.json.gz', import.meta.url);
  const { head, state, lastSeenAt } = JSON.parse(gunzipSync(readFileSync(file)).toString());
  return { head, lastSeenAt, cache: structuredClone(state.observer.sightings), state: migrateState(state) };
}

test('cached handshakes stay, and so does the time at which each replica was last asked', () => {
  const { head, state, cache, lastSeenAt } = migrated();
  expect(Object.keys(cache.replies)).toHaveLength(25);
  expect(state.observer.handshakes).toEqual(cache);
  const { certificates } = withLastSeen(state.view, head);
  expect(Object.fromEntries(certificates.map(({ name, served }) => [name, served[0].lastSeenAt]))).toEqual(lastSeenAt);
});

test('pods that are replaced by unreachable ones during the upgrade are unknown, and their finding stays', async () => {
  const { head, state } = migrated();
  const { port, close } = await reservePort();
  const pod = (namespace: string) => ({ namespace, name: 'new', port });
  const cluster = await clusterWith([pod('shop'), pod('quiet')]);
  const store = { load: async () => ({ head, state }), silences: async () => [], commit: async () => 'committed' };
  const result = await cluster.check(0, { store, clock: () => head.checkedAt + 5 * MINUTE }).finally(close);
  expect(result.unknown.map(({ namespace }) => namespace)).toEqual(['quiet', 'shop']);
  expect(result.findings[0]).toMatchObject({
    id: state.view.findings[0].id,
    rule: 'replicas-disagree',
    state: 'firing',
  });
  expect(result.notices).toEqual([]);
});
