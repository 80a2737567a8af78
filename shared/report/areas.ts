import { AREAS, type Area, isOptional, type Ownership, WHOLE_CLUSTER_AREA } from '../model/area.ts';
import { groupBy } from '../model/group.ts';
import { byText } from '../model/text.ts';

/** What concerns the whole cluster, such as a gap in the checks or an unreadable API, is shown with the control plane. */
export const areaOf = ({ area }: Partial<Ownership>): Area => area ?? WHOLE_CLUSTER_AREA;

export const isOptionalArea = (item: Partial<Ownership>): boolean => isOptional(areaOf(item));

/** `ingress/shop`. The control plane is one group, whatever namespaces it is in. */
export function groupName(item: Partial<Ownership>): string {
  const area = areaOf(item);
  return item.namespace && area !== 'control-plane' ? `${area}/${item.namespace}` : area;
}

/** The same, or nothing for the control plane, which needs no label. */
export const areaLabel = (item: Partial<Ownership>): string | undefined =>
  areaOf(item) === 'control-plane' ? undefined : groupName(item);

export const byArea = (a: Partial<Ownership>, b: Partial<Ownership>): number =>
  AREAS.indexOf(areaOf(a)) - AREAS.indexOf(areaOf(b)) || byText(groupName(a), groupName(b));

/** Groups by area and namespace, in the order of the areas. If all is of the control plane, its group has no name. */
export function groupByArea<T extends Partial<Ownership>>(items: readonly T[]): { name?: string; items: T[] }[] {
  const named = items.some(areaLabel);
  const groups = groupBy(items.toSorted(byArea), groupName);
  return [...groups].map(([name, group]) => ({ name: named ? name : undefined, items: group }));
}

/** Who has to act: the namespace, or the area of what is in none. */
export const ownerName = (item: Partial<Ownership>): string => item.namespace ?? areaOf(item);
