import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { buildReport } from '../../../shared/report/build.ts';
import { renderHtml } from '../../../shared/report/html/index.ts';
import { renderSummary } from '../../../shared/report/summary.ts';
import { World } from '../judge/world.ts';
import {
  busy,
  finding,
  firstCheck,
  healthy,
  incidentC,
  NOW,
  openFinding,
  record,
  row,
  status,
  storeOf,
  view,
} from './records.ts';

const LAST_DAY = { from: NOW - DAY, to: NOW, now: NOW, boundedHistory: true };

/** One cluster's audit, and the times of the rows that were read for it. */
async function read(cluster, options = {}) {
  const store = storeOf([cluster]);
  const times = [];
  async function* history(...range) {
    for await (const one of store.history(...range)) {
      times.push(one.at);
      yield one;
    }
  }
  const { clusters } = await buildReport([{ ...store, history }], { ...LAST_DAY, ...options });
  return { audit: clusters[0], times };
}

const restart = (at) =>
  row(at, { type: 'restart', component: 'c', replica: 'r', at, count: 1, restarts: 1, cause: 'unknown' });
const noise = Array.from({ length: 2000 }, (_, index) => restart(NOW - 2 * DAY - (2000 - index) * HOUR));

describe('reading history', () => {
  test('stays within the period when nothing lasted into it', async () => {
    const { audit, times } = await read(busy('prod', 2000));
    expect(audit).toMatchObject({ verdict: 'compliant', totals: { rotations: { 'in-time': 24 } } });
    expect(times).toHaveLength(48);
  });

  test('takes the status at the start from the first change in the period', async () => {
    const before = { status: 'unknown', unseen: true, asleep: false };
    const { audit, times } = await read(
      record(view('prod'), [firstCheck(NOW - 300 * DAY), ...noise, row(NOW - HOUR, status('compliant', { before }))]),
    );
    expect(audit.gaps).toEqual([{ kind: 'unseen', from: NOW - DAY, to: NOW - HOUR }]);
    expect(times).toHaveLength(1);
  });

  test('gives up after 500 earlier rows, and then claims nothing that it did not read', async () => {
    const cluster = record(view('prod'), [firstCheck(NOW - 300 * DAY), ...noise, row(NOW - HOUR, status('compliant'))]);
    const { audit, times } = await read(cluster);
    expect(new Set(times).size).toBeLessThanOrEqual(502);
    expect(audit).toMatchObject({ verdict: 'unknown', gaps: [{ kind: 'unreadable', to: NOW - HOUR }] });
    expect((await read(cluster, { boundedHistory: false })).audit).toMatchObject({ verdict: 'compliant', gaps: [] });
  });

  test('still has a violation that fired before those rows', async () => {
    const since = NOW - 200 * DAY;
    const now = view('prod', { status: 'violation', findings: [openFinding('firing', since)] });
    const { audit } = await read(
      record(now, [firstCheck(NOW - 300 * DAY), row(since, finding('firing', since)), ...noise]),
    );
    expect(audit).toMatchObject({ verdict: 'violation', violations: [{ id: 'f1' }] });
  });

  test("gives a period what the whole of the real judge's history has in it", async () => {
    const step = fc.tuple(fc.constantFrom('rotate', 'rotate partly', 'load', 'wait'), fc.constantFrom(1, 4, 12, 300));
    const property = fc.asyncProperty(
      fc.array(step, { minLength: 5, maxLength: 20 }),
      fc.nat(99),
      async (steps, percent) => {
        const world = new World({ interval: HOUR });
        const checks = [world.check().last];
        for (const [action, minutes] of steps) {
          world.pass(minutes * MINUTE);
          if (action === 'load') world.load('named', world.apiservers);
          else if (action !== 'wait') world.rotate('named', world.apiservers.slice(action === 'rotate' ? 0 : 2));
          checks.push(world.check().last);
        }
        const { head, state } = checks.at(-1);
        const cluster = { entry: state.identity, head, state, rows: checks.flatMap(({ history }) => history ?? []) };
        const [start, now] = [checks[0].head.checkedAt, head.checkedAt];
        const from = start + Math.ceil(((now - start) * percent) / 100);
        const { audit: whole } = await read(cluster, { from: start, to: now, now });
        const { audit: part } = await read(cluster, { from, to: now, now });
        expect(part.rotations).toEqual(whole.rotations.filter(({ endedAt = now }) => endedAt >= from));
        expect(part.violations).toEqual(whole.violations.filter(({ ended }) => (ended?.at ?? now) >= from));
        expect(part.gaps).toEqual(
          whole.gaps.filter(({ to }) => to > from).map((gap) => ({ ...gap, from: Math.max(gap.from, from) })),
        );
      },
    );
    await fc.assert(property, { numRuns: 60 });
  });
});

test('at the deadline, a store that never answers leaves its clusters unknown and the others whole', async () => {
  const store = storeOf([incidentC('hung'), healthy('silent'), healthy('good')]);
  const deadline = new AbortController();
  const never = new Promise(() => {});
  async function* history(key, ...range) {
    if (key === 'hung') await never;
    yield* store.history(key, ...range);
    setImmediate(() => deadline.abort());
  }
  const load = (key) => (key === 'silent' ? never : store.load(key));
  const report = await buildReport([{ ...store, load, history }], { ...LAST_DAY, signal: deadline.signal });
  expect(report.clusters.map(({ currentStatus, verdict }) => [currentStatus.name, verdict])).toEqual([
    ['hung', 'violation'],
    ['silent', 'unknown'],
    ['good', 'compliant'],
  ]);
  expect(report.unread).toBe(2);
  expect(renderSummary(report).body).toContain('The report ran out of time');
});

describe('an abridged report', () => {
  const options = { from: NOW - 200 * DAY, to: NOW, now: NOW, abridged: true };

  test('of a long history counts every rotation, and keeps an old late one', async () => {
    const report = await buildReport([storeOf([busy('prod', 4000, { late: 3 })])], options);
    const [audit] = report.clusters;
    expect(audit.totals.rotations).toMatchObject({ late: 1, 'in-time': 3999 });
    expect(audit.rotations).toHaveLength(1000);
    expect(audit.rotations[0].verdict).toBe('late');
    expect(audit.timelines[0].current.length).toBeLessThan(3000);
    expect(renderHtml(report)).toContain('3000 of 4000 left out');
    expect(renderSummary(report).body).toContain('- and 3970 more');
  });

  test('of a large fleet keeps the detail of the worst, and says what it left out', async () => {
    const { rows, ...first } = busy('edge', 500);
    const fleet = Array.from({ length: 60 }, (_, index) => ({
      ...first,
      rows,
      entry: { ...first.entry, key: `e${index}`, name: `e${index}` },
    }));
    const report = await buildReport([storeOf([...fleet, incidentC('worst')])], options);
    const brief = report.clusters.filter((audit) => audit.brief).length;
    expect(brief).toBeGreaterThan(10);
    expect(report.clusters[0].timelines).toHaveLength(1);
    const html = renderHtml(report);
    expect(html).toContain(`Left out to keep the page small: the detail of ${brief} clusters.`);
    expect(html).toContain('30000 of 30001');
  });
});

test('the page stays under 10 MB whatever the names, and counts the clusters that it has no room for', async () => {
  const fleet = Array.from({ length: 1500 }, (_, index) =>
    incidentC('"'.repeat(500) + index, { summary: '<'.repeat(20_000) }),
  );
  const html = renderHtml(await buildReport([storeOf(fleet)], LAST_DAY));
  expect(Buffer.byteLength(html)).toBeLessThan(10_000_000);
  const listed = html.match(/<details class="cluster"/g).length;
  expect(html).toContain(`all of ${1500 - listed} clusters: ${1500 - listed} in violation`);
});
