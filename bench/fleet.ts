import { deepStrictEqual } from 'node:assert';
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ClusterResult } from '../shared/model/result.ts';
import {
  atMost,
  CLI,
  ensure,
  figure,
  interleaved,
  measured,
  median,
  milliseconds,
  type Pair,
  ratioFigure,
  seconds,
  type Usage,
} from './measure.ts';
import { buildReleased, RELEASES } from './released.ts';
import type { Simulated } from './simulator.ts';
import { checkTwice, type Stand } from './stand.ts';

const DEADLINE = 30;

function kubeconfigFile(folder: string, { name, kubeconfig }: Simulated): string {
  const path = join(folder, `${name}.kubeconfig`);
  writeFileSync(path, kubeconfig);
  return path;
}

/** All of a result but what must differ: serials, dates and addresses. */
function verdictOf({ status, profile, replicas, certificates, findings, unknown, notCovered }: ClusterResult): unknown {
  const served = certificates.map(({ name, served }) => [name, served.map(({ replica, stale }) => [replica, stale])]);
  const found = findings.map(({ rule, state, stage, replicas, summary }) => ({
    rule,
    state,
    stage,
    replicas,
    summary,
  }));
  return { status, profile, replicas, served, found, unknown, notCovered };
}

export async function sameVerdicts({ lab, kubeconfig }: Stand, cluster: Simulated): Promise<void> {
  const compare = async (): Promise<string> => {
    const [real, simulated] = [
      (await checkTwice(kubeconfig)).result,
      (await checkTwice(kubeconfigFile(lab.folder, cluster))).result,
    ];
    deepStrictEqual(verdictOf(simulated), verdictOf(real));
    return real.status;
  };
  const healthy = await compare();
  lab.hold(lab.apiserver(1));
  await lab.rotate('named');
  cluster.stuck = lab.apiserver(1).name;
  const stuck = await compare();
  cluster.stuck = undefined;
  await lab.release();
  figure(
    'The simulator against the lab',
    `the same verdicts: ${healthy} when healthy, ${stuck} with one apiserver stuck`,
  );
}

/** Checks these clusters with one command line, into a database that only it has written. */
async function checkFleet(
  folder: string,
  clusters: readonly Simulated[],
  cli: string,
): Promise<Usage & { state: string }> {
  const stem = join(folder, `fleet-${clusters.length}-${cli === CLI ? 'own' : 'released'}`);
  const [config, state, output] = [`${stem}.yaml`, `${stem}.db`, `${stem}.json`];
  const listed = clusters.map((cluster) => ({ name: cluster.name, kubeconfig: kubeconfigFile(folder, cluster) }));
  // The release refuses `none`, and has no area on by default.
  const cover = cli === CLI ? 'none' : undefined;
  writeFileSync(config, JSON.stringify({ state, cover, clusters: listed }));
  const usage = await measured([cli, 'check', '--config', config, '--format', 'json', '--output', output]);
  ensure(existsSync(output), `the check of the fleet failed: ${usage.stderr}`);
  const results: ClusterResult[] = JSON.parse(readFileSync(output, 'utf8')).clusters;
  const wrong = results.filter(({ status }, index) => status !== (clusters[index]?.silent ? 'unknown' : 'compliant'));
  ensure(
    results.length === clusters.length && wrong.length === 0,
    `${wrong.length} clusters were misjudged: ${JSON.stringify(wrong[0]?.unknown)}`,
  );
  return { ...usage, state };
}

export async function statusAndReport(parent: string, clusters: readonly Simulated[]): Promise<void> {
  const folder = mkdtempSync(join(parent, 'status-'));
  const { cli: released } = buildReleased(2);
  const [ownCheck, releasedCheck] = [
    await checkFleet(folder, clusters, CLI),
    await checkFleet(folder, clusters, released),
  ];
  ratioFigure(
    `CPU of a first check of ${clusters.length} clusters, against ${RELEASES[2]}`,
    [ownCheck.cpu, releasedCheck.cpu],
    seconds,
  );
  for (const command of ['status', 'report']) {
    const { own, other } = await interleaved(7, {
      own: () => measured([CLI, command, '--state', ownCheck.state]),
      other: () => measured([released, command, '--state', releasedCheck.state]),
    });
    for (const { code, stdout, stderr } of [...own, ...other]) {
      ensure(
        code !== 2 && stdout.includes(`${clusters.length} clusters`),
        `${command} failed: ${stdout.slice(0, 500)}${stderr}`,
      );
    }
    const medians = (what: 'wall' | 'cpu'): Pair => [
      median(own.map((run) => run[what])),
      median(other.map((run) => run[what])),
    ];
    ratioFigure(
      `Time of ${command} of ${clusters.length} clusters, against ${RELEASES[2]}`,
      medians('wall'),
      seconds,
      0.5,
    );
    ratioFigure('Its CPU', medians('cpu'), seconds);
  }
}

export async function fleet(parent: string, clusters: readonly Simulated[]): Promise<void> {
  const folder = mkdtempSync(join(parent, 'fleet-'));
  const check = (count: number): Promise<Usage> => checkFleet(folder, clusters.slice(0, count), CLI);
  const [few, all] = [Math.floor(clusters.length / 10), clusters.length];
  const first = await check(all);
  await check(few);
  const [before, large, after] = [await check(few), await check(all), await check(few)];
  for (const what of ['wall', 'cpu'] as const) {
    ratioFigure(
      `${what === 'cpu' ? 'CPU' : 'Time'} for each cluster at ${all} clusters, against ${few}`,
      [large[what] / all, (before[what] + after[what]) / 2 / few],
      milliseconds,
      1.2,
    );
  }

  for (const [index, cluster] of clusters.entries()) cluster.silent = index % 20 === 19;
  const silent = await check(all);
  for (const cluster of clusters) cluster.silent = false;
  const longer = (silent.wall - large.wall) / 1000;
  figure(
    'With 5% of them silent',
    `${longer.toFixed(0)} s longer: ${(silent.wall / 1000).toFixed(0)} s against ${(large.wall / 1000).toFixed(0)} s`,
    atMost(longer, 2 * DEADLINE, ' s longer'),
  );
  const megabytes = Math.max(first.megabytes, large.megabytes, silent.megabytes);
  figure(
    `Peak memory of the command line at ${all} clusters`,
    `${megabytes.toFixed(0)} MB`,
    atMost(megabytes, 400, ' MB'),
  );
}
