import type { ClusterView } from '../../shared/model/result.ts';
import { ensure } from '../measure.ts';

export type Health = Pick<ClusterView, 'status' | 'unknown' | 'findings'>;

export function ensureHealthy({ status, unknown, findings }: Health, when: string): void {
  const faults = [...unknown, ...findings];
  ensure(
    status === 'compliant' && faults.length === 0,
    `the large cluster was ${status} ${when}: ${JSON.stringify(faults.slice(0, 3))}`,
  );
}
