import { sumBy } from 'es-toolkit/math/sumBy';
import { PROOF_METRICS } from '../shared/aws/metrics.ts';
import type { Head } from '../shared/model/head.ts';
import { PROOFS } from '../shared/model/result.ts';
import { measure } from './runtime.ts';

/** Counts one result of each of some clusters. */
export function measureResults(results: readonly Pick<Head, 'status' | 'proofs'>[]): void {
  measure('ClustersChecked', results.length);
  measure('ClustersInViolation', results.filter(({ status }) => status === 'violation').length);
  measure('ClustersUnknown', results.filter(({ status }) => status === 'unknown').length);
  for (const proof of PROOFS) {
    const certificates = sumBy(results, ({ proofs }) => proofs?.[proof] ?? 0);
    measure(PROOF_METRICS[proof], certificates);
  }
}
