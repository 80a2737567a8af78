import type { Area, Ownership } from '../../model/area.ts';
import { allows } from '../../model/silence.ts';
import { areaOf } from '../areas.ts';

/** What `--namespace` and `--area` ask for. A list that is absent takes in everything. */
export interface Scope {
  namespaces?: string[];
  areas?: Area[];
}

/** Whether a certificate, a finding or an event belongs to the scope. What has no namespace is in no namespace's. */
export function isInScope({ namespaces, areas }: Scope, owner: Partial<Ownership>): boolean {
  return allows(areas, areaOf(owner)) && allows(namespaces, owner.namespace);
}

/** Such as `namespace shop or blog, area ingress`. */
export function describeScope({ namespaces, areas }: Scope): string {
  const parts = [namespaces && `namespace ${namespaces.join(' or ')}`, areas && `area ${areas.join(' or ')}`];
  return parts.filter(Boolean).join(', ');
}
