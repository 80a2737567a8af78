import { setTimeout as pause } from 'node:timers/promises';
import { startBlackbox } from './blackbox.ts';
import { atMost, cpuOf, ensure, figure, interleaved, median, sum } from './measure.ts';
import { buildReleased } from './released.ts';
import type { Stand } from './stand.ts';
import { startWorker, type Worker } from './worker.ts';

const ROUNDS = 7;
const CHECKS = 5;
const WARM_UP = 100;

async function run(worker: Worker, times: number): Promise<{ cpu: number; wall: number }> {
  const { last, ...usage } = await worker.run(times);
  ensure(last === true || last === 'compliant', `a side gave ${last}`);
  return usage;
}

/** The median CPU of one run of each worker. */
async function cpuOfEach<K extends string>(workers: Record<K, Worker>): Promise<Record<K, number>> {
  const entries = Object.entries<Worker>(workers);
  try {
    await Promise.all(entries.map(([, worker]) => run(worker, worker.needsWarmUp ? WARM_UP : 3)));
    const sides = entries.map(([name, worker]) => [name, async () => (await run(worker, CHECKS)).cpu] as const);
    const runs = Object.entries(await interleaved(ROUNDS, Object.fromEntries(sides)));
    return Object.fromEntries(runs.map(([name, each]) => [name, median(each)])) as Record<K, number>;
  } finally {
    for (const [, worker] of entries) worker.stop();
  }
}

const against = (own: number, other: number): string =>
  `${(own / other).toFixed(2)}x: ${own.toFixed(1)} ms against ${other.toFixed(1)} ms`;

export async function warmCpu(stand: Stand): Promise<void> {
  const { lab, token, kubeconfig, server, paths, greetings } = stand;
  const cpu = await cpuOfEach({
    token: await startWorker('check', { kubeconfig, full: true }),
    tokenPlain: await startBlackbox(stand, { credential: 'token', gzip: false }),
    tokenGzip: await startBlackbox(stand, { credential: 'token', gzip: true }),
    certificate: await startWorker('check', { kubeconfig: lab.kubeconfigs.admin, full: true }),
    certificatePlain: await startBlackbox(stand, { credential: 'certificate', gzip: false }),
    certificateGzip: await startBlackbox(stand, { credential: 'certificate', gzip: true }),
    quiet: await startWorker('check', { kubeconfig }),
    bare: await startWorker('bare', { ca: lab.caBundle, token, server, paths, greetings }),
  });
  for (const credential of ['token', 'certificate'] as const) {
    const blackbox = Math.min(cpu[`${credential}Plain`], cpu[`${credential}Gzip`]);
    figure(
      `CPU of a full check with a ${credential}, against blackbox_exporter`,
      against(cpu[credential], blackbox),
      atMost(cpu[credential] / blackbox, 1, 'x'),
    );
  }
  figure('CPU of a full check, against a bare Node loop', against(cpu.token, cpu.bare));
  figure('CPU of a quiet check, against a full one', against(cpu.quiet, cpu.token));
}

/** What checks add to the CPU that the apiservers use anyway. Sums, since Go collects its garbage in bursts. */
export async function apiserverCpu({ lab, kubeconfig }: Stand): Promise<void> {
  const workers = {
    quiet: await startWorker('check', { kubeconfig }),
    full: await startWorker('check', { kubeconfig, full: true }),
    released: await startWorker('check', { kubeconfig, library: buildReleased(lab.folder).library }),
  };
  const used = (): number => sum(lab.apiservers.map(({ pid }) => cpuOf(pid as number)));
  const during = (work: () => Promise<unknown>) => async (): Promise<{ cpu: number; wall: number }> => {
    const [cpu, began] = [used(), performance.now()];
    await work();
    return { cpu: used() - cpu, wall: performance.now() - began };
  };
  try {
    for (const worker of Object.values(workers)) await run(worker, 3);
    const runs = await interleaved(ROUNDS, {
      quiet: during(() => run(workers.quiet, CHECKS)),
      full: during(() => run(workers.full, CHECKS)),
      released: during(() => run(workers.released, CHECKS)),
      idle: during(() => pause(2000)),
    });
    const total = (side: keyof typeof runs, what: 'cpu' | 'wall'): number => sum(runs[side].map((each) => each[what]));
    const idleRate = total('idle', 'cpu') / total('idle', 'wall');
    const added = (side: keyof typeof runs): number =>
      (total(side, 'cpu') - idleRate * total(side, 'wall')) / (ROUNDS * CHECKS);
    figure(
      "The apiservers' CPU for a quiet check, against the released build",
      against(added('quiet'), added('released')),
      atMost(added('quiet') / added('released'), 0.5, 'x'),
    );
    figure('The same for a full check', against(added('full'), added('released')));
  } finally {
    for (const worker of Object.values(workers)) worker.stop();
  }
}
