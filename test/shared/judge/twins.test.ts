import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { HOUR, MINUTE } from '../../../shared/model/time.ts';
import { auditReader } from '../../../shared/report/audit/cluster.ts';
import { migrateHistoryRow, migrateState } from '../../../shared/store/migrations/migrate.ts';
import { EntryWorld, SECRET } from './entry-world.ts';
import { TWIN_STORIES } from './twin-stories.ts';
import { START } from './world.ts';

/** The cluster as the story leaves it, with the stored state and history of 0.1.0. */
function upgraded(story: keyof typeof TWIN_STORIES) {
  const { head, state, rows } = JSON.parse(readFileSync(new URL('fixtures/twins.json', import.meta.url), 'utf8'))[
    story
  ];
  const world = new EntryWorld();
  TWIN_STORIES[story](world);
  const last = { head, state: migrateState(state) };
  return Object.assign(world, { last, rows: rows.map(migrateHistoryRow), notices: [], events: [] });
}

function auditOf({ rows, view, now }: EntryWorld) {
  const reader = auditReader({
    period: { from: START, to: now },
    now,
    currentStatus: view,
    checkedAt: now,
    abridged: false,
  });
  for (const row of rows) reader.read(row);
  return reader.end();
}

test('a stored twin that nothing serves joins its entry, and the audit of its past renewals is compliant', () => {
  const world = upgraded('idle');
  expect(world.view.certificates.map(({ name }) => name)).toEqual([SECRET, `${SECRET} (workloads)`]);
  world.run(10 * MINUTE);
  expect(world.view.certificates.map(({ name }) => name)).toEqual([SECRET]);
  expect(world.events).toMatchObject([{ type: 'merged', certificate: SECRET, from: `${SECRET} (workloads)` }]);
  expect(auditOf(world)).toMatchObject({
    verdict: 'compliant',
    rotations: [{ verdict: 'in-time' }, { verdict: 'in-time' }],
    timelines: [{ certificate: SECRET }],
  });
});

test("a stored twin's finding goes on under the entry's name, and its repair ends the rotation", () => {
  const world = upgraded('stale');
  const [{ id }] = world.view.findings;
  world.run(10 * MINUTE);
  expect(world.view.findings).toMatchObject([{ id, state: 'firing', certificate: SECRET, area: 'workloads' }]);
  expect([world.sent, world.events.map(({ type }) => type)]).toEqual([[], ['merged']]);

  world.serve(['app-1']).run(5 * MINUTE);
  expect(world.notices).toMatchObject([{ kind: 'resolved', finding: { id } }]);
  const { rotations, timelines } = auditOf(world);
  expect(rotations.filter(({ verdict }) => verdict === 'late')).toMatchObject([
    { certificate: SECRET, endedAt: world.now },
  ]);
  expect(timelines.map(({ lanes }) => lanes.length)).toEqual([4]);
});

test('a pod that a stored twin and its entry both blame is repaired for both, and no sooner', () => {
  const world = upgraded('sameSocket');
  const ids = world.view.findings.map(({ id }) => id).sort();
  expect(ids).toHaveLength(2);
  expect(world.run(HOUR).sent).toEqual([]);
  world.serve(['proxy-1']).run(10 * MINUTE);
  expect(world.notices.map(({ finding }) => finding.id).sort()).toEqual(ids);
  expect(world.notices.map(({ kind, unrepaired }) => [kind, unrepaired])).toEqual(
    ids.map(() => ['resolved', undefined]),
  );
});

test('a stored finding whose certificate leaves the check at once is closed, though its pod still answers', () => {
  const world = upgraded('stale');
  const { workloads } = world.groups;
  world.groups.workloads = { ...workloads, name: 'another', serves: { 'app-1': world.holds } };
  expect(world.run(5 * MINUTE).told).toEqual(['closed rotation-not-reflected']);
});
