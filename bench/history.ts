import { statSync } from 'node:fs';
import { join } from 'node:path';
import { DAY, MINUTE } from '../shared/model/time.ts';
import { openStore } from '../shared/store/open.ts';
import { World } from '../test/shared/judge/world.ts';
import { busy, crowded, fill } from '../test/shared/report/records.ts';
import { atMost, CLI, ensure, figure, interleaved, measured, median } from './measure.ts';

const CLUSTERS = 20;

/** A database that the real judge filled: each rotation is one row when it is seen, and one when it lands. */
async function databaseOf(folder: string, rotations: number): Promise<string> {
  const file = join(folder, `history-${rotations}.db`);
  const store = await openStore({ file });
  const step = (80 * DAY) / rotations;
  for (let index = 0; index < CLUSTERS; index++) {
    const world = new World({ interval: step });
    Object.assign(world.spec, { key: `cluster-${index}`, name: `cluster-${index}` });
    world.now = Date.now() - 80 * DAY;
    for (const name of Object.keys(world.secrets))
      world.rotate(
        name,
        world.replicas.filter(({ serves }) => serves[name]),
      );
    const check = async (): Promise<void> => {
      const { head, state, history } = world.check().last;
      await store.commit({
        key: world.spec.key,
        head,
        state,
        history,
        entry: head.version === 1 ? state.identity : undefined,
      });
    };
    for (let each = 0; each < rotations; each++) {
      world.pass(step - 5 * MINUTE).rotate('named', world.apiservers.slice(1));
      await check();
      world.pass(5 * MINUTE).load('named', world.apiservers);
      await check();
    }
  }
  await store.close();
  return file;
}

/** Made-up fleets, each large in its own way. One cluster in ten had a late rotation. */
const FLEETS = [
  { what: '1,000 clusters with 100 rotations each', clusters: 1000, rotations: 100 },
  { what: '10,000 clusters with 2 rotations each', clusters: 10_000, rotations: 2 },
  { what: '20 clusters with 7,000 rotations each', clusters: 20, rotations: 7000 },
  { what: '50 clusters with 500 certificates and 2,000 kubelets each', clusters: 50 },
];

async function htmlReports(folder: string): Promise<void> {
  const now = Date.now();
  for (const { what, clusters, rotations } of FLEETS) {
    const [file, page] = ['db', 'html'].map((ending) => join(folder, `page-${clusters}.${ending}`)) as [string, string];
    const store = await openStore({ file });
    for (let index = 0; index < clusters; index++) {
      const name = `cluster-${index}`;
      await fill(store, [
        rotations ? busy(name, rotations, { now, late: index % 10 ? -1 : 1 }) : crowded(name, { now }),
      ]);
    }
    await store.close();
    const { code, megabytes, wall } = await measured([CLI, 'report', '--state', file, '--since', '299d', '-o', page]);
    ensure(code === 0, 'report failed');
    const size = statSync(page).size / 1e6;
    figure(`The HTML report of ${what}`, `${size.toFixed(1)} MB`, atMost(size, 10, ' MB'));
    figure(
      'Its peak memory',
      `${megabytes.toFixed(0)} MB, in ${(wall / 1000).toFixed(1)} s`,
      atMost(megabytes, 300, ' MB'),
    );
  }
}

export async function history(folder: string): Promise<void> {
  await htmlReports(folder);
  const [short, long] = [await databaseOf(folder, 50), await databaseOf(folder, 500)];
  for (const [command, limit, extra] of [
    ['status', 1.2, []],
    ['report', 10, ['--since', '90d']],
  ] as const) {
    const on = (file: string) => () => measured([CLI, command, '--state', file, ...extra]);
    const runs = await interleaved(7, { short: on(short), long: on(long) });
    ensure(
      [...runs.short, ...runs.long].every(({ code }) => code === 0),
      `${command} failed`,
    );
    const [less, more] = [runs.short, runs.long].map((each) => median(each.map(({ wall }) => wall))) as [
      number,
      number,
    ];
    const value = `${(more / less).toFixed(2)}x: ${more.toFixed(0)} ms for ${CLUSTERS * 1000} rows against ${less.toFixed(0)} ms`;
    figure(`${command} over ten times the history`, value, atMost(more / less, limit, 'x'));
  }
}
