import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { channelsFor } from '../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../shared/notify/drain.ts';
import type { Certificate } from '../../test/lab/pki.ts';
import { LOOPBACK, listen } from '../../test/lab/ports.ts';
import { CLI, ensure, figure, measured } from '../measure.ts';
import { bytesOf, type Checker } from './checker.ts';
import { CLUSTER_NAME, type MeshedCluster, SIZE } from './cluster.ts';
import { CHECKS_IN_HOUR, kB, seconds } from './quiet-hour.ts';

/** One poll of `ca`, as a whole process, while no pod has the new root. */
export async function pollOfCa({ controlPlane, folder, traffic }: MeshedCluster, checker: Checker, next: Certificate) {
  const flags = Object.entries({ old: controlPlane.root, new: next }).flatMap(([which, { cert }]) => {
    const file = join(folder, `${which}.crt`);
    writeFileSync(file, cert);
    return [`--${which}`, file];
  });
  const before = traffic.connections;
  const args = [CLI, 'ca', '--config', checker.config, ...flags, '--step', 'trust', '-o', 'json'];
  const { stdout, stderr, cpu, megabytes } = await measured(args);
  const named = new Set(stdout.match(/Deployment team-\d+\/app-\d+/g)).size;
  ensure(named === SIZE.workloads, `ca named ${named} of ${SIZE.workloads} workloads: ${stderr}`);
  figure(
    `${controlPlane.name}: one poll of ca that names every workload, as a whole process`,
    `${seconds(cpu)} of CPU, ${megabytes.toFixed(0)} MB, ${traffic.connections - before} connections`,
  );
}

/** The checks from a new anchor until it is reported of every workload. */
export async function anchorInNoPod(checker: Checker): Promise<void> {
  const noticing = await checker.check();
  const waiting = await checker.stored();
  const firing = await checker.check(CHECKS_IN_HOUR);
  const after = await checker.check();
  const { view, bytes } = await checker.stored();
  const fired = view.findings.filter(({ rule, state }) => rule === 'trust-not-reflected' && state === 'firing');
  const namespaces = new Set(fired.map(({ namespace }) => namespace).filter((name) => name?.startsWith('team-')));
  ensure(namespaces.size === SIZE.namespaces, `the new anchor was reported in only ${namespaces.size} namespaces`);

  const rows: number[] = [];
  await checker.withStore(async (store) => {
    for await (const row of store.history(CLUSTER_NAME, 0, Number.MAX_SAFE_INTEGER)) rows.push(bytesOf(row));
  });
  const about = 'Linkerd, with a new anchor that no pod has';
  figure(
    `${about}: CPU of the check that sees it, of the one that fires, and of the next`,
    `${[noticing, firing, after].map(({ cpu }) => seconds(cpu)).join(', ')}; ${after.megabytes.toFixed(0)} MB`,
  );
  figure(
    `${about}: stored JSON`,
    `${kB(waiting.bytes)} during the grace, and ${kB(bytes)} after it; the largest history row has ${kB(Math.max(...rows))}`,
  );
  figure(`${about}: the next check`, after.wroteState ? 'writes its state' : 'writes only the head');
  figure(`${about}: what one receiver gets`, `${fired.length} findings, in ${await postsToSlack(checker)} message(s)`);
}

async function postsToSlack(checker: Checker): Promise<number> {
  let posts = 0;
  const receiver = await listen(
    createServer((request, response) => {
      posts++;
      request.resume().on('end', () => response.end('ok'));
    }),
  );
  const webhooks = [{ format: 'slack' as const, url: `http://${LOOPBACK}:${receiver.port}/` }];
  const channels = channelsFor({ webhooks }, { slackInterval: 0 });
  const { errors } = await checker.withStore((store) => drainOutbox(store, channels)).finally(receiver.close);
  ensure(errors.length === 0 && posts > 0, `the notices were not delivered: ${errors}`);
  return posts;
}
