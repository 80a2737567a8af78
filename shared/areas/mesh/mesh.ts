import type { Workload } from '../../discover/workload.ts';
import type { BundleObservation } from '../../model/trust.ts';

/** What one control plane adds to a check. */
export interface Mesh {
  /** Its servers that sign, with the CA that they sign with and the root. */
  workload: Workload & { namespace: string };
  /** Its roots, from their source to their copies. */
  bundle: BundleObservation;
}
