import { KEPT_FOR } from '../aws/source-cache.ts';
import type { ClusterSource } from '../model/cluster.ts';
import type { NextCa } from '../model/next-ca.ts';
import type { Duration } from '../model/time.ts';

export type EksSource = Extract<ClusterSource, { type: 'eks' }>;

/** How old the `ca` of an EKS cluster's access can be. */
export const EKS_BUNDLE_KEPT_FOR: Duration = KEPT_FOR;

/** The client of EKS is loaded only by a fleet that uses it. Fails with a message that is fit to show. */
export async function nextCaOf(source: EksSource, signal: AbortSignal): Promise<NextCa | undefined> {
  return (await import('../aws/eks-ca.ts')).readNextCa(source.name, source, signal);
}
