import { suggestion } from '../../input/nearest.ts';
import { type Area, isOptional, type Ownership } from '../../model/area.ts';
import { InputError } from '../../model/errors.ts';
import type { ClusterView } from '../../model/result.ts';
import { fitsAny } from '../../model/selector.ts';
import { distinct, someOf } from '../../model/text.ts';
import { areaOf } from '../areas.ts';
import { describeScope, isInScope, type Scope } from './scope.ts';

/** What one cluster has, as far as a scope's names go. */
export interface ScopeCandidate extends Pick<ClusterView, 'areasOff' | 'areasDenied' | 'narrowedBy'> {
  title: string;
  /** Of its certificates, findings and gaps. */
  owners: readonly Partial<Ownership>[];
  /** Whether something that could not be seen may be in this scope. */
  mayHide(scope: Scope): boolean;
}

/** Why a cluster's checks do not look at a namespace or an area. Nothing if they do, or if only labels could tell. */
function whyUnchecked(cluster: ScopeCandidate, { namespace, area }: Partial<Ownership>): string | undefined {
  const { areasOff = [], areasDenied = [], narrowedBy } = cluster;
  if (area && isOptional(area) && areasDenied.includes(area))
    return `The area ${area} is off, since the credential may not list it (rotawatch doctor prints what to grant)`;
  if (area && isOptional(area) && areasOff.includes(area)) return `The area ${area} is off (see the setting cover)`;
  const { include, exclude = [] } = narrowedBy?.namespaces ?? {};
  const isLeftOut = namespace !== undefined && (!fitsAny(include, namespace) || fitsAny(exclude, namespace));
  return isLeftOut ? `The namespace ${namespace} is left out by the setting namespaces` : undefined;
}

const has = ({ owners }: ScopeCandidate, scope: Scope): boolean => owners.some((owner) => isInScope(scope, owner));

/** `outside`: the cluster's settings leave out all of the scope. `hidden`: none of it was seen, but it may be there. */
export function presenceOf(cluster: ScopeCandidate, scope: Scope): 'present' | 'outside' | 'hidden' | 'absent' {
  if (has(cluster, scope)) return 'present';
  const areasAreOff = scope.areas?.every((area) => whyUnchecked(cluster, { area }));
  const namespacesAreLeftOut = scope.namespaces?.every((namespace) => whyUnchecked(cluster, { namespace }));
  if (areasAreOff || namespacesAreLeftOut) return 'outside';
  return cluster.mayHide(scope) ? 'hidden' : 'absent';
}

function notFound(clusters: readonly ScopeCandidate[], { namespace, area }: Partial<Ownership>): string {
  const owners = clusters.flatMap((cluster) => cluster.owners);
  if (area)
    return `No certificate was found in the area ${area}; the areas that have some are ${someOf(distinct<Area>(owners.map(areaOf)), Infinity) || 'none'}.`;
  const known = distinct(owners.flatMap((owner) => owner.namespace ?? []));
  const byLabels = clusters.some(
    ({ narrowedBy }) => narrowedBy?.namespaces?.labels ?? narrowedBy?.namespaces?.excludeLabels,
  );
  const hint = byLabels ? 'the setting namespaces may leave it out by its labels, or ' : '';
  return `No certificate was found in a namespace named ${namespace}; ${hint}${suggestion(namespace ?? '', known, 'namespaces')}`;
}

/**
 * Throws if a name of the scope, or the scope as a whole, matches nothing in any cluster. Gives what else the user
 * should hear: where a name is not checked, and which name can only be in a cluster that was not fully seen.
 */
export function checkScope(clusters: readonly ScopeCandidate[], scope: Scope): string[] {
  const names: [Partial<Ownership>, Scope][] = [
    ...(scope.areas ?? []).map((area): [Partial<Ownership>, Scope] => [{ area }, { areas: [area] }]),
    ...(scope.namespaces ?? []).map((namespace): [Partial<Ownership>, Scope] => [
      { namespace },
      { namespaces: [namespace] },
    ]),
  ];
  const notes = names.flatMap(([name, alone]) => {
    const where = (presence: string): ScopeCandidate[] => clusters.filter((one) => presenceOf(one, alone) === presence);
    const outside = where('outside');
    const unchecked = distinct(outside.flatMap((one) => whyUnchecked(one, name) ?? [])).map((why) => {
      const titles = outside.filter((one) => whyUnchecked(one, name) === why).map(({ title }) => title);
      return `${someOf(titles, 3)}: ${why}.`;
    });
    if (where('present').length > 0) return unchecked;
    const missing = outside.length < clusters.length ? [...unchecked, notFound(clusters, name)] : unchecked;
    if (where('hidden').length > 0) return missing;
    throw new InputError(missing.join(' '));
  });
  if (!clusters.some((one) => ['present', 'hidden'].includes(presenceOf(one, scope))))
    throw new InputError(`No certificate matches both flags: ${describeScope(scope)}.`);
  return notes;
}
