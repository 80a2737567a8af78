/**
 * `npm run bench` measures the targets of docs/performance.md. `npm run bench -- NAME...` runs those groups or parts, and
 * `all` runs every part. It needs Linux, for /proc.
 */
import '../test/environment.ts';
import { cpus, totalmem } from 'node:os';
import { scratchFolder } from '../test/lab/process.ts';
import { controlPlane } from './control-plane.ts';
import { costTable } from './cost.ts';
import { history } from './history.ts';
import { holdLarge, large, medium } from './large/index.ts';
import { mesh } from './mesh/index.ts';
import { group, reported, summarize } from './parts.ts';
import { starter } from './starter.ts';
import { startup } from './startup.ts';

const GROUPS = [
  starter,
  controlPlane,
  medium,
  large,
  group({
    name: 'others',
    start: async () => scratchFolder(),
    stop: ({ remove }) => remove(),
    parts: { startup, history: ({ path }) => history(path), mesh },
    onlyByName: ['startup', 'history', 'mesh'],
  }),
];

const asked = process.argv.slice(2);
const known = ['all', ...GROUPS.flatMap(({ names }) => names)];
if (asked.some((name) => !known.includes(name))) {
  console.error(`The names are: ${known.join(', ')}.`);
  process.exit(2);
}

console.log(`${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB\n`);
if (process.env.BENCH_HOLD) {
  await holdLarge();
  process.exit();
}

const failed: string[] = [];
// What a failed part left running must not end the parts after it.
process.on('uncaughtException', (error) => failed.push(reported('work in the background', error)));
for (const each of GROUPS) failed.push(...(await each.run(asked)));
costTable();
summarize(failed);
process.exit(failed.length > 0 ? 1 : 0);
