import type { ClusterSpec } from '../model/cluster.ts';
import { SECOND } from '../model/time.ts';
import type { ClusterSize, Work } from '../model/work.ts';

/** Shares are in percent of one invocation. */
export const WHOLE_SHARE = 100;
export const LEAST_SHARE = 10;

/** What the checks of one batch may take together, if each of them reads everything at the same time. */
const BATCH_WORK: Work = {
  /** About 10 seconds of a CPU. */
  bytes: 128 * 2 ** 20,
  /** A function has 1,024 file descriptors, and a handshake that gets no answer holds one for seconds. */
  handshakes: 900,
  /** A process paces its calls to AWS. It makes this many reads in the time that a check has for them. */
  balancers: 45,
  acmCertificates: 100,
};
/** The timeout for which `BATCH_WORK` holds. */
const BATCH_TIMEOUT = 30 * SECOND;
/** So that a cluster which grows slowly is seldom measured anew. */
const HEADROOM = 1.25;

/** The part of an invocation that this work takes, by the measure that it uses most of. */
export function shareOf(work: Readonly<Work>, { timeout }: Pick<ClusterSpec, 'timeout'>): number {
  const measures = Object.keys(BATCH_WORK) as (keyof Work)[];
  const largest = Math.max(...measures.map((measure) => work[measure] / BATCH_WORK[measure]));
  return WHOLE_SHARE * largest * Math.max(1, BATCH_TIMEOUT / timeout);
}

export interface Measurement {
  share: number;
  /** The check read all that the cluster has. Any other shows only how large the cluster is at least. */
  sawEverything: boolean;
}

/** A size grows with any check. It shrinks only to half or less, so that a cluster near a boundary costs no writes. */
export function sizeAfter(earlier: ClusterSize | undefined, { share, sawEverything }: Measurement): ClusterSize {
  const needed = Math.min(WHOLE_SHARE, Math.max(LEAST_SHARE, Math.ceil(share * HEADROOM)));
  if (!earlier || share > earlier.share) return { share: needed };
  return { share: sawEverything && needed <= earlier.share / 2 ? needed : earlier.share };
}
