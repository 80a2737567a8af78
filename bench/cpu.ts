import { startBlackbox } from './blackbox.ts';
import { ensure, interleaved, median, milliseconds, ratioFigure } from './measure.ts';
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

export async function againstBlackbox(stand: Stand, credential: 'token' | 'certificate'): Promise<void> {
  const kubeconfig = credential === 'token' ? stand.kubeconfig : stand.lab.kubeconfigs.admin;
  const { own, plain, gzip } = await cpuOfEach({
    own: await startWorker('check', { kubeconfig, full: true }),
    plain: await startBlackbox(stand, { credential, gzip: false }),
    gzip: await startBlackbox(stand, { credential, gzip: true }),
  });
  const name = `CPU of a full check with a ${credential}, against blackbox_exporter`;
  ratioFigure(name, [own, Math.min(plain, gzip)], milliseconds, 1);
}

export async function againstBareNode({ lab, token, kubeconfig, server, paths, greetings }: Stand): Promise<void> {
  const { full, quiet, bare } = await cpuOfEach({
    full: await startWorker('check', { kubeconfig, full: true }),
    quiet: await startWorker('check', { kubeconfig }),
    bare: await startWorker('bare', { ca: lab.caBundle, token, server, paths, greetings }),
  });
  ratioFigure('CPU of a full check, against a bare Node loop', [full, bare], milliseconds);
  ratioFigure('CPU of a quiet check, against a full one', [quiet, full], milliseconds);
}
