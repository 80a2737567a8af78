import { sum } from 'es-toolkit/math/sum';
import type { Ownership } from '../../model/area.ts';
import type { Duration } from '../../model/time.ts';
import { areaOf, byArea, groupName } from '../areas.ts';
import { type Gap, ROTATION_VERDICTS, type RotationCounts, type Totals } from './audit.ts';

export const noRotations = (): RotationCounts =>
  Object.fromEntries(ROTATION_VERDICTS.map((verdict) => [verdict, 0])) as RotationCounts;

export const rotationCount = (counts: RotationCounts): number => sum(Object.values(counts));

export function addRotationCounts(all: readonly RotationCounts[]): RotationCounts {
  const total = noRotations();
  for (const counts of all) for (const verdict of ROTATION_VERDICTS) total[verdict] += counts[verdict];
  return total;
}

/** Counts rotations and violations by area and namespace. */
export function groupCounter() {
  const groups = new Map<string, Totals['groups'][number]>();
  return {
    of(item: Ownership): Totals['groups'][number] {
      const area = areaOf(item);
      const namespace = area === 'control-plane' ? undefined : item.namespace;
      const group = groups.get(groupName(item)) ?? { area, namespace, rotations: noRotations(), violations: 0 };
      groups.set(groupName(item), group);
      return group;
    },
    all: (): Totals['groups'] => [...groups.values()].sort(byArea),
  };
}

export function gapTimes(gaps: readonly Gap[]): Totals['gapTime'] {
  const times: Totals['gapTime'] = {};
  for (const { kind, from, to } of gaps) times[kind] = (times[kind] ?? 0) + to - from;
  return times;
}

/** How long nothing was checked. */
export const uncheckedTime = ({ gapTime }: Totals): Duration => sum(Object.values(gapTime)) - (gapTime.partial ?? 0);
