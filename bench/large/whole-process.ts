import { bytesOfQuietCheck, cpuOfQuietCheck } from '../against-release.ts';
import { processChecker } from '../checker.ts';
import { CLI, kilobytes, ratioFigure, seconds } from '../measure.ts';
import { buildReleased, RELEASES } from '../released.ts';
import type { LargeCluster } from './cluster.ts';

interface Comparison {
  /** Names the cluster in the figures. */
  of: string;
  rounds: number;
  limits: { cpu: number; bytes: number };
}

/** Quiet checks by the command line, against the release. */
export async function wholeProcess(cluster: LargeCluster, { of, rounds, limits }: Comparison): Promise<void> {
  const checkers = {
    own: processChecker(CLI, cluster.newConfig()),
    released: processChecker(buildReleased(2).cli, cluster.newConfig()),
  };
  for (const checker of Object.values(checkers)) await checker.check(1);
  const about = `a quiet check of ${of}, as a whole process, against ${RELEASES[2]}`;
  ratioFigure(`CPU of ${about}`, await cpuOfQuietCheck(checkers, rounds), seconds, limits.cpu);
  ratioFigure(`Bytes received in ${about}`, await bytesOfQuietCheck(checkers, rounds), kilobytes, limits.bytes);
}
