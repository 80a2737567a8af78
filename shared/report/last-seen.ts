import { memoize } from 'es-toolkit/function/memoize';
import { isOptional } from '../model/area.ts';
import type { Head } from '../model/head.ts';
import { lastAskedAt } from '../model/probe-schedule.ts';
import type { ClusterView, ServedResult } from '../model/result.ts';
import { formatInstant } from '../model/time.ts';

/** The public form of a stored view, which says when each replica of an area was last asked. */
export function withLastSeen(view: ClusterView, { checkedAt, earlierChecks }: Head): ClusterView {
  // Thousands of replicas were asked in a dozen checks.
  const format = memoize(formatInstant);
  const withTime = ({ schedule, ...served }: ServedResult): ServedResult => {
    served.lastSeenAt = format(schedule ? lastAskedAt(schedule, checkedAt, earlierChecks) : checkedAt);
    return served;
  };
  // An entry of the control plane or of an endpoint may also have replicas that an area found.
  const certificates = view.certificates.map((each) => ({
    ...each,
    served: each.served.map((one) => (isOptional(each.area) || one.schedule ? withTime(one) : one)),
  }));
  return { ...view, certificates };
}
