import { deepStrictEqual } from 'node:assert';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ClusterResult } from '../shared/model/result.ts';
import { atMost, CLI, ensure, figure, interleaved, measured, median, type Usage } from './measure.ts';
import { buildReleased } from './released.ts';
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

function againstReleased(what: string, ...sides: [own: Usage[], released: Usage[]]): void {
  const [own, other] = sides.map((runs) => median(runs.map(({ wall }) => wall)) / 1000) as [number, number];
  const value = `${(own / other).toFixed(2)}x: ${own.toFixed(2)} s against ${other.toFixed(2)} s`;
  figure(`${what}, against the released build`, value, atMost(own / other, 1, 'x'));
}

export async function fleet(folder: string, clusters: readonly Simulated[]): Promise<void> {
  const stateOf = (count: number, cli: string): string =>
    join(folder, `fleet-${count}${cli === CLI ? '' : '-released'}.db`);
  async function check(count: number, cli = CLI): Promise<Usage> {
    const chosen = clusters.slice(0, count);
    const config = join(folder, `fleet-${count}.yaml`);
    const listed = chosen.map((cluster) => ({ name: cluster.name, kubeconfig: kubeconfigFile(folder, cluster) }));
    // The first release has no areas, and refuses the key.
    const cover = cli === CLI ? 'none' : undefined;
    writeFileSync(config, JSON.stringify({ state: stateOf(count, cli), cover, clusters: listed }));
    const output = join(folder, 'fleet.json');
    const usage = await measured([cli, 'check', '--config', config, '--format', 'json', '--output', output]);
    const results: ClusterResult[] = JSON.parse(readFileSync(output, 'utf8')).clusters;
    const wrong = results.filter(({ status }, index) => status !== (chosen[index]?.silent ? 'unknown' : 'compliant'));
    ensure(
      results.length === count && wrong.length === 0,
      `${wrong.length} clusters were misjudged: ${JSON.stringify(wrong[0]?.unknown)}`,
    );
    return usage;
  }

  const [few, all] = [Math.floor(clusters.length / 10), clusters.length];
  const first = await check(all);
  await check(few);
  const [before, large, after] = [await check(few), await check(all), await check(few)];
  for (const what of ['wall', 'cpu'] as const) {
    const [small, big] = [(before[what] + after[what]) / 2 / few, large[what] / all];
    const value = `${(big / small).toFixed(2)}x: ${big.toFixed(0)} ms against ${small.toFixed(0)} ms`;
    figure(
      `${what === 'cpu' ? 'CPU' : 'Time'} for each cluster at ${all} clusters, against ${few}`,
      value,
      atMost(big / small, 1.2, 'x'),
    );
  }

  const { cli: released } = buildReleased(folder);
  againstReleased(`A first check of ${all} clusters`, [first], [await check(all, released)]);
  for (const command of ['status', 'report']) {
    const by = (cli: string) => () => measured([cli, command, '--state', stateOf(all, cli)]);
    const { own, other } = await interleaved(7, { own: by(CLI), other: by(released) });
    ensure(
      [...own, ...other].every(({ code, stdout }) => code !== 2 && stdout.includes(`${all} clusters`)),
      `${command} failed`,
    );
    againstReleased(`${command} of ${all} clusters`, own, other);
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
