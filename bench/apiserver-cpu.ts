import { setTimeout as pause } from 'node:timers/promises';
import { checkFiles } from './check-files.ts';
import { compliantCheck } from './checker.ts';
import { CLI, cpuOf, figure, interleaved, milliseconds, ratioFigure, sum } from './measure.ts';
import { buildReleased, RELEASES } from './released.ts';
import type { Stand } from './stand.ts';

const ROUNDS = 24;
const IDLE_TIME = 1000;

/**
 * What a whole process of `check` adds to the CPU that the apiservers use anyway. Sums, since Go collects its garbage in
 * bursts. The clock is the real one, so every check is quiet.
 */
export async function apiserverCpu({ lab, kubeconfig }: Stand): Promise<void> {
  const used = (): number => sum(lab.apiservers.map(({ pid }) => cpuOf(pid as number)));
  const during = (work: () => Promise<unknown>) => async (): Promise<{ cpu: number; wall: number }> => {
    const [cpu, began] = [used(), performance.now()];
    await work();
    return { cpu: used() - cpu, wall: performance.now() - began };
  };
  async function afterFirstCheck(cli: string, cover?: 'none') {
    const { config } = checkFiles(lab.folder, { name: 'bench', kubeconfig, cover });
    await compliantCheck(cli, config);
    return during(() => compliantCheck(cli, config));
  }
  const runs = await interleaved(ROUNDS, {
    own: await afterFirstCheck(CLI, 'none'),
    released: await afterFirstCheck(buildReleased(1).cli),
    idle: during(() => pause(IDLE_TIME)),
  });

  type Side = keyof typeof runs;
  const average = (side: Side, what: 'cpu' | 'wall'): number => sum(runs[side].map((each) => each[what])) / ROUNDS;
  const idleRate = average('idle', 'cpu') / average('idle', 'wall');
  const added = (side: Side): number => average(side, 'cpu') - idleRate * average(side, 'wall');
  ratioFigure(
    `The apiservers' CPU for a quiet check as a whole process, against ${RELEASES[1]}`,
    [added('own'), added('released')],
    milliseconds,
    0.5,
  );
  ratioFigure(
    'The same, with what they use anyway while that process runs',
    [average('own', 'cpu'), average('released', 'cpu')],
    milliseconds,
  );
  figure('What they use anyway', `${milliseconds(1000 * idleRate)} in a second`);
}
