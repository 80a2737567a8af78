import type { PlannedCertificate } from '../../discover/workload.ts';
import type { Tracking } from '../../judge/track.ts';
import { declaredSource } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import { hasName, type ObservationParts, type WaitPlan } from '../../probe/plan.ts';
import { isInScope } from '../../report/scope/scope.ts';
import { awaitedGroups, type Goal, type RotationProgress } from './progress.ts';

/**
 * All, unless each name of the goal is one that a discoverer gives. Other names come about only in a result, such as that
 * of the second key family on a socket. Otherwise the goal's names, and the Secrets that other areas follow too.
 * With a scope, "all" is all of that scope.
 */
export function certificatesToAsk({ areas }: ObservationParts, goal: Goal): WaitPlan['certificates'] {
  const { certificates: names, scope } = goal;
  const found = [...areas.values()].flatMap(({ workloads }) =>
    workloads.flatMap(({ certificates, workload, component: { area } }) =>
      certificates.map(({ planned }) => ({ planned, area, namespace: planned.namespace ?? workload.namespace })),
    ),
  );
  const inScope = found.filter((each) => isInScope(scope ?? {}, each));
  const knowsNames = names?.every((name) => inScope.some(({ planned }) => hasName(planned, name)));
  if (!knowsNames && !scope) return 'all';
  const isNamed = (planned: PlannedCertificate): boolean => names?.some((name) => hasName(planned, name)) === true;
  const wanted = new Set(inScope.filter(({ planned }) => !knowsNames || isNamed(planned)));
  const sourcesOf = (isWanted: boolean): string[] =>
    found
      .filter((each) => wanted.has(each) === isWanted)
      .flatMap(({ planned }) => declaredSource(planned)?.location ?? []);
  const ofOthers = new Set(sourcesOf(false));
  // A Secret's bare name could also be that of another namespace's.
  const own = names && !scope ? names : [...wanted].map(({ planned }) => planned.name);
  return [...own, ...sourcesOf(true).filter((location) => ofOthers.has(location))];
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
