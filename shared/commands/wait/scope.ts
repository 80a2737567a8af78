import type { Tracking } from '../../judge/track.ts';
import { hasName, type ObservationParts, type WaitPlan } from '../../probe/plan.ts';
import { type Goal, isConcerned, type RotationProgress } from './progress.ts';

/**
 * All, unless each name of the goal is one that a discoverer gives. Other names come about only in a result, such as that
 * of the second key family on a socket.
 */
export function certificatesToAsk(
  { areas }: ObservationParts,
  { certificates: names }: Goal,
): WaitPlan['certificates'] {
  const found = [...areas.values()].flatMap(({ workloads }) => workloads.flatMap(({ certificates }) => certificates));
  return names?.every((name) => found.some(({ planned }) => hasName(planned, name))) ? names : 'all';
}

/** The discoverers that the next poll needs. All, unless this one found all that is waited for. */
export function discoverersWith(
  { areas }: ObservationParts,
  { certificates }: Tracking['facts'],
  goal: Goal,
  progress: RotationProgress,
): WaitPlan['discoverers'] {
  if ((!goal.certificates && goal.newerThan === undefined) || progress.obstacles.length > 0) return 'all';
  const awaited = certificates
    .filter((each) => isConcerned(each, goal, progress))
    .map(({ observation }) => observation);
  const owners = awaited.map(({ id, name }) =>
    // One that is shown under another name would lose it without the discoverer that has its own.
    [...areas].find(([, { workloads }]) =>
      workloads.some((each) => each.certificates.some((one) => one.id === id && one.planned.name === name)),
    ),
  );
  return owners.includes(undefined) ? 'all' : new Set(owners.flatMap((owner) => owner?.[0] ?? []));
}
