import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { bytesOfQuietCheck, CHECKS_IN_HOUR } from './against-release.ts';
import { checkFiles } from './check-files.ts';
import { processChecker } from './checker.ts';
import { startDelay } from './delay.ts';
import { atMost, CLI, ensure, figure, interleaved, kilobytes, measured, median, ratioFigure } from './measure.ts';
import { buildReleased, RELEASES } from './released.ts';
import type { Stand } from './stand.ts';
import { startWorker } from './worker.ts';

export const ROUND_TRIP = 50;
/** At a check every 5 minutes, one in five reads the apiservers' whole metrics. */
const FULL_SHARE = 1 / 5;

export async function wholeProcess({ lab, kubeconfig }: Stand): Promise<void> {
  const args = [CLI, 'check', '--kubeconfig', kubeconfig, '--state', join(lab.folder, 'whole.db')];
  const nodes = { deployed: () => measured(args), own: () => measured(args, {}, process.execPath) };
  for (const [which, runs] of Object.entries(await interleaved(7, nodes))) {
    ensure(
      runs.every(({ code }) => code === 0),
      'the lab was not compliant',
    );
    const [seconds, megabytes] = [
      median(runs.map(({ wall }) => wall)) / 1000,
      Math.max(...runs.map((run) => run.megabytes)),
    ];
    const target = { text: 'under 1.5 s and 150 MB', met: seconds < 1.5 && megabytes < 150 };
    figure(
      `rotawatch check as a whole process, on Node ${which === 'own' ? process.versions.node : 24}`,
      `${seconds.toFixed(2)} s, ${megabytes.toFixed(0)} MB`,
      target,
    );
  }
}

/** Of one check at the round trip above. */
export interface Traffic {
  wall: number;
  connections: number;
  sent: number;
  received: number;
}

async function trafficOf(folder: string, kubeconfig: string, full: boolean): Promise<Traffic> {
  const delay = await startDelay(ROUND_TRIP);
  const proxied = parse(readFileSync(kubeconfig, 'utf8'));
  proxied.clusters[0].cluster['proxy-url'] = delay.url;
  const path = join(folder, 'distant.kubeconfig');
  writeFileSync(path, JSON.stringify(proxied));
  const worker = await startWorker('check', { kubeconfig: path, full });
  const once = async (): Promise<Traffic> => {
    Object.assign(delay.counts, { connections: 0, sent: 0, received: 0 });
    const { wall, last } = await worker.run(1);
    ensure(last === 'compliant', 'the distant lab was not compliant');
    return { wall, ...delay.counts };
  };
  try {
    await worker.run(5);
    const { runs } = await interleaved(9, { runs: once });
    return eachFigure((name) => median(runs.map((run) => run[name])));
  } finally {
    worker.stop();
    delay.close();
  }
}

function eachFigure(of: (name: keyof Traffic) => number): Traffic {
  return { wall: of('wall'), connections: of('connections'), sent: of('sent'), received: of('received') };
}

/** Whole processes. Both sides make every check of the hour. */
export async function bytesOfQuietHour({ lab, kubeconfig }: Stand): Promise<void> {
  const checkerOf = (cli: string, cover?: 'none') =>
    processChecker(cli, checkFiles(lab.folder, { name: 'bench', kubeconfig, cover }));
  const checkers = { own: checkerOf(CLI, 'none'), released: checkerOf(buildReleased(2).cli) };
  for (const checker of Object.values(checkers)) await checker.check(1);
  ratioFigure(
    `Bytes received for a control-plane check over a quiet hour, against ${RELEASES[2]}`,
    await bytesOfQuietCheck(checkers, CHECKS_IN_HOUR),
    kilobytes,
    0.5,
  );
}

/** Gives the average of a quiet hour. */
export async function traffic({ lab, kubeconfig, paths, greetings }: Stand): Promise<Traffic> {
  const quiet = await trafficOf(lab.folder, kubeconfig, false);
  const full = await trafficOf(lab.folder, kubeconfig, true);
  const certificate = await trafficOf(lab.folder, lab.kubeconfigs.admin, false);
  const requests = `${paths.length} API requests and ${greetings.filter(({ scrape }) => scrape).length} scrapes`;
  const kinds = {
    'A quiet check': quiet,
    'A full check': full,
    'A quiet check with a client certificate': certificate,
  };
  for (const [kind, { wall, connections, sent, received }] of Object.entries(kinds)) {
    figure(kind, `${connections} connections, ${requests}; ${kilobytes(sent)} sent, ${kilobytes(received)} received`);
    figure(
      `Its time at a round trip of ${ROUND_TRIP} ms`,
      `${(wall / ROUND_TRIP).toFixed(1)} round trips: ${wall.toFixed(0)} ms`,
      atMost(wall / ROUND_TRIP, 15, ''),
    );
  }
  const average = eachFigure((name) => FULL_SHARE * full[name] + (1 - FULL_SHARE) * quiet[name]);
  figure('Bytes received for a check, averaged over a quiet hour', kilobytes(average.received));
  return average;
}
