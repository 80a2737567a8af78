import { describe, expect, test } from '@jest/globals';
import { StoreError } from '../../../shared/model/errors.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { buildReport } from '../../../shared/report/build.ts';
import {
  finding,
  firstCheck,
  GRACE,
  healthy,
  held,
  incidentC,
  NEW,
  NEWER,
  NOW,
  OLD,
  openFinding,
  REPLICAS,
  record,
  reflected,
  reportOf,
  rotation,
  row,
  status,
  storeOf,
  view,
} from './records.ts';

const T = NOW - DAY;
const minutes = (count) => count * MINUTE;
const audit = async (rows, { now = {}, entry = {}, ...options } = {}) =>
  (
    await reportOf(
      [record(view('prod', { expected: NEW, ...now }), [firstCheck(NOW - 100 * DAY), ...rows], entry)],
      options,
    )
  ).clusters[0];

describe("a rotation's verdict", () => {
  test.each([
    ['in-time', 'seen everywhere before the deadline', [0, 0], [2, 7], [2, 7]],
    ['in-time', 'seen everywhere exactly at the deadline', [0, 0], [5, 10], [5, 10]],
    ['late', 'seen stale after the deadline', [0, 0], [12, 17], [12, 17]],
    ['undetermined', 'last seen stale before the deadline and first seen whole after it', [0, 0], [7, 12], [7, 12]],
    ['undetermined', 'made and finished while no check ran for hours', [-600, 0], [-600, 0], [0, 600]],
    ['undetermined', 'within the grace clock, but perhaps begun too long before it', [-5, 0], [4, 9], [4, 14]],
  ])('is %s when %s', async (verdict, _when, began, ended, took) => {
    const [start, end] = [began, ended].map((pair) => pair.map((offset) => T + minutes(offset)));
    const { rotations } = await audit([
      row(T, rotation(OLD, NEW, ...start)),
      row(end[1], reflected(NEW, ...end, T + GRACE)),
    ]);
    expect(rotations).toMatchObject([
      { verdict, grace: GRACE, took: { least: minutes(took[0]), most: minutes(took[1]) } },
    ]);
  });

  test('allows the time that an advancing rollout was given', async () => {
    const { rotations } = await audit([
      row(T, rotation(OLD, NEW, T)),
      row(T + HOUR, reflected(NEW, T + minutes(55), T + HOUR, T + minutes(70))),
    ]);
    expect(rotations).toMatchObject([{ verdict: 'in-time', deadline: T + minutes(70) }]);
  });

  test('cannot be told for one that was under way at the first check', async () => {
    const rows = [
      { at: T, events: [rotation(undefined, NEW, T, T, { underWay: true }), ...held(REPLICAS, undefined, OLD)] },
      row(T + MINUTE, reflected(NEW, T, T + MINUTE, T + GRACE)),
    ];
    const { clusters } = await reportOf([record(view('prod', { expected: NEW }), rows)]);
    expect(clusters[0].rotations).toMatchObject([{ verdict: 'undetermined', took: { most: undefined } }]);
  });

  test('is overtaken if the next came within grace, and late if its finding had fired', async () => {
    const { rotations } = await audit([
      row(T, rotation(OLD, NEWER, T)),
      row(T + minutes(5), rotation(NEWER, OLD, T + minutes(5))),
      row(T + minutes(20), finding('firing', T + minutes(5))),
      row(T + HOUR, rotation(OLD, NEW, T + HOUR), reflected(NEW, T + HOUR, T + HOUR, T + HOUR + GRACE)),
    ]);
    expect(rotations.map(({ verdict }) => verdict)).toEqual(['overtaken', 'late', 'in-time']);
  });

  test('is under way within grace, late past it, and cannot be told once checks have stopped', async () => {
    const at = NOW - minutes(3);
    const pending = (since) => ({
      serving: [NEW, OLD, OLD],
      status: 'pending',
      findings: [openFinding('pending', since)],
    });
    expect((await audit([row(at, rotation(OLD, NEW, at))], { now: pending(at) })).rotations).toMatchObject([
      { verdict: 'under-way' },
    ]);
    expect((await reportOf([incidentC('prod')])).clusters[0].rotations).toMatchObject([
      { verdict: 'late', took: { least: HOUR }, takenUp: [{ holder: REPLICAS[0] }] },
    ]);
    const stopped = await audit([row(T, rotation(OLD, NEW, T))], { now: pending(T), entry: { checkedAt: T } });
    expect(stopped.rotations).toMatchObject([{ verdict: 'undetermined' }]);
  });
});

describe('the period', () => {
  const rows = [
    row(T, rotation(OLD, NEW, T)),
    row(T + minutes(15), finding('firing', T)),
    row(T + 5 * HOUR, reflected(NEW, T + 4 * HOUR, T + 5 * HOUR, T + GRACE), finding('resolved', T)),
  ];

  test('holds what began before it and lasted into it, with how that ended afterwards', async () => {
    const { rotations, violations } = await audit(rows, { from: T + HOUR, to: T + 2 * HOUR });
    expect(rotations).toMatchObject([{ verdict: 'late' }]);
    expect(violations).toMatchObject([{ firedAt: T + minutes(15), ended: { at: T + 5 * HOUR, as: 'resolved' } }]);
  });

  test.each([
    ['ended before it', { from: T + 6 * HOUR }],
    ['began after it', { to: T - HOUR }],
  ])('leaves out what %s', async (_what, period) => {
    expect(await audit(rows, period)).toMatchObject({ rotations: [], violations: [] });
  });

  test('holds a violation whose history has expired', async () => {
    const stuck = incidentC('prod');
    const { clusters } = await reportOf([{ ...stuck, rows: [] }]);
    expect(clusters[0].violations).toMatchObject([{ id: 'f1', ended: undefined }]);
    expect(clusters[0].timelines[0].lanes.map(({ spans }) => spans[0].held[0].serial)).toEqual([
      NEW.serial,
      OLD.serial,
      OLD.serial,
    ]);
  });
});

describe('gaps', () => {
  test('include the time before the first check and since the last', async () => {
    const { clusters } = await reportOf([healthy('prod', { now: T })], { from: NOW - 90 * DAY });
    expect(clusters[0].gaps).toEqual([
      { kind: 'before-first-check', from: NOW - 90 * DAY, to: T - 30 * DAY },
      { kind: 'since-last-check', from: T, to: NOW },
    ]);
  });

  test('include the time unseen, from before the period too, and count no moment twice', async () => {
    const { gaps } = await audit(
      [
        row(T - DAY, status('unknown', { unseen: true })),
        row(T + 2 * HOUR, { type: 'gap', from: T + HOUR, to: T + 2 * HOUR }),
        row(T + 3 * HOUR, status('compliant')),
      ],
      { from: T },
    );
    expect(gaps).toEqual([
      { kind: 'unseen', from: T, to: T + HOUR },
      { kind: 'no-check', from: T + HOUR, to: T + 2 * HOUR },
      { kind: 'unseen', from: T + 2 * HOUR, to: T + 3 * HOUR },
    ]);
  });

  test('end when a cluster leaves the fleet, which closes its violations', async () => {
    const left = await audit([row(T - HOUR, finding('firing', T)), row(T, { type: 'retired' })], {
      entry: { checkedAt: T, retiredAt: T },
    });
    expect(left).toMatchObject({ gaps: [], violations: [{ ended: { at: T, as: 'retired' } }] });
  });
});

test('the same name in two tables stays two clusters, worst first', async () => {
  const sources = [
    { name: 'east', store: storeOf([healthy('prod'), healthy('dev')]) },
    { name: 'west', store: storeOf([incidentC('prod')]) },
  ];
  const { clusters } = await buildReport(sources, { from: T, to: NOW, now: NOW });
  expect(clusters.map(({ currentStatus }) => currentStatus.title)).toEqual(['prod (west)', 'dev', 'prod (east)']);
});

test('a cluster whose history cannot be read is unknown, and stops no other', async () => {
  const store = storeOf([healthy('bad'), healthy('good')]);
  const history = (key, ...period) => {
    if (key === 'bad') throw new StoreError('A page is damaged.');
    return store.history(key, ...period);
  };
  const { clusters } = await buildReport([{ ...store, history }], { from: NOW - 20 * DAY, to: NOW, now: NOW });
  expect(clusters).toMatchObject([
    {
      currentStatus: { status: 'unknown', unknown: [{ cause: 'A page is damaged.' }] },
      gaps: [{ kind: 'unreadable' }],
    },
    { currentStatus: { status: 'compliant' }, rotations: [{ verdict: 'in-time' }] },
  ]);
});
