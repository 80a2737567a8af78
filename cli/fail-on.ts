import type { ClusterView, FindingResult } from '../shared/model/result.ts';
import { CANNOT_TELL } from './exit-code.ts';

/** The findings that make `check` exit 1, for each value of `--fail-on`. */
export const FAIL_ON = {
  critical: ({ state, severity }) => state === 'firing' && severity === 'critical',
  warning: ({ state }) => state === 'firing',
  pending: () => true,
} satisfies Record<string, (finding: FindingResult) => boolean>;

export type FailOn = keyof typeof FAIL_ON;

export function checkExitCode(clusters: readonly ClusterView[], failOn: FailOn): number {
  const faults = clusters.flatMap(({ findings }) => findings).filter(({ rule }) => rule !== 'not-observable');
  if (faults.some(FAIL_ON[failOn])) return 1;
  // The status of a cluster with a violation does not say whether it was all seen.
  return clusters.some(({ unknown }) => unknown.length > 0) ? CANNOT_TELL : 0;
}
