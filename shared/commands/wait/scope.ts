import type { Tracking } from '../../judge/track.ts';
import { declaredSource } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import { hasName, type ObservationParts, type WaitPlan } from '../../probe/plan.ts';
import { awaitedGroups, type Goal, type RotationProgress } from './progress.ts';

/**
 * All, unless each name of the goal is one that a discoverer gives. Other names come about only in a result, such as that
 * of the second key family on a socket. Otherwise the goal's names, and the Secrets that other areas follow too.
 */
export function certificatesToAsk(
  { areas }: ObservationParts,
  { certificates: names }: Goal,
): WaitPlan['certificates'] {
  const found = [...areas.values()].flatMap(({ workloads }) => workloads.flatMap(({ certificates }) => certificates));
  if (!names?.every((name) => found.some(({ planned }) => hasName(planned, name)))) return 'all';
  const sourcesOf = (named: boolean): string[] =>
    found
      .filter(({ planned }) => names.some((name) => hasName(planned, name)) === named)
      .flatMap(({ planned }) => declaredSource(planned)?.location ?? []);
  const ofOthers = new Set(sourcesOf(false));
  return [...names, ...sourcesOf(true).filter((location) => ofOthers.has(location))];
}

/** The discoverers that the next poll needs. All, unless this one found all that is waited for. */
export function discoverersWith(
  { areas }: ObservationParts,
  facts: Tracking['facts'],
  goal: Goal,
  progress: RotationProgress,
): WaitPlan['discoverers'] {
  if ((!goal.certificates && goal.newerThan === undefined) || progress.obstacles.length > 0) return 'all';
  const awaited = awaitedGroups(facts, goal, progress).map(({ observation }) => observation);
  // One that is shown under another name would lose it without the discoverer that has its own.
  const foundNames = new Set(awaited.map(({ foundAs }) => foundAs));
  if (awaited.some(({ name }) => !foundNames.has(name))) return 'all';
  const found = [...areas].flatMap(([discoverer, { workloads }]) =>
    workloads.flatMap(({ certificates }) => certificates.map(({ id }) => ({ id, discoverer }))),
  );
  const byId = groupBy(found, ({ id }) => id);
  const needed = awaited.map(({ id }) => byId.get(id)?.[0].discoverer);
  return needed.every((discoverer) => discoverer !== undefined) ? new Set(needed) : 'all';
}
