import type { Tracking } from '../../judge/track.ts';
import type { Scope } from '../../probe/scope.ts';
import type { Look } from '../../probe/second-look.ts';
import { type Goal, isConcerned, type RotationProgress } from './progress.ts';

/** The discoverers that the next poll needs. Nothing, which means all, unless this one found all that is waited for. */
export function discoverersWith(
  { areas }: Look,
  { certificates }: Tracking['facts'],
  goal: Goal,
  progress: RotationProgress,
): Scope['discoverers'] {
  if ((!goal.certificates && goal.newerThan === undefined) || progress.obstacles.length > 0) return undefined;
  const awaited = certificates
    .filter((each) => isConcerned(each, goal, progress))
    .map(({ observation }) => observation);
  const owners = awaited.map(({ id, name }) =>
    // One that is shown under another name would lose it without the discoverer that has its own.
    [...areas].find(([, { workloads }]) =>
      workloads.some((each) => each.certificates.some((one) => one.id === id && one.planned.name === name)),
    ),
  );
  return owners.includes(undefined) ? undefined : new Set(owners.flatMap((owner) => owner?.[0] ?? []));
}
