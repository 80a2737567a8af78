import type { Area, Ownership } from '../../model/area.ts';
import type { Blindspot, ClusterView } from '../../model/result.ts';
import { allows } from '../../model/silence.ts';
import { areaOf } from '../areas.ts';
import { isInScope, type Scope } from './scope.ts';

export interface OwnedComponent extends Ownership {
  component: string;
}

/** Their lists span all namespaces, so a list that fails can hide any namespace's certificates. */
const TENANT_AREAS: readonly Area[] = ['webhooks', 'ingress', 'mesh', 'workloads', 'balancers'];

/** They share the lists of pods and of cert-manager. The last that is on records the failures: see `areaOfSharedList`. */
const SHARING_AREAS: readonly Area[] = ['webhooks', 'ingress', 'mesh', 'workloads'];

/** The API, or the question of which areas may be listed. */
export const blindsEverything = ({ area, probe }: Blindspot): boolean =>
  area === undefined && (probe === undefined || probe === 'api' || probe === 'gap');

type Gap = Pick<Blindspot, 'area' | 'namespace' | 'component' | 'certificate' | 'probe' | 'code'>;

/** What bears on a scope although it may belong to another namespace, or to none. */
export interface Relevance {
  /** For a finding, a replica or an event. */
  owns(item: Partial<OwnedComponent>): boolean;
  /** Whether a gap hides something of the scope, or may. */
  isHiddenBy(gap: Gap): boolean;
}

/** `others` are components that the view may lack, such as those that the cluster's history names. */
export function relevanceTo(
  scope: Scope,
  view: Pick<ClusterView, 'certificates' | 'areasOff'>,
  others: readonly OwnedComponent[] = [],
): Relevance {
  const certificates = view.certificates.filter((each) => isInScope(scope, each));
  const owners = [...certificates, ...others.filter((each) => isInScope(scope, each))];
  const components = new Set(owners.map(({ component }) => component));
  const servers = [...owners, ...certificates.flatMap(({ served }) => served.flatMap(({ foundIn }) => foundIn ?? []))];
  const partlySeen = certificates.filter(({ proof }) => proof === 'sampled' || proof === 'unseen');
  const sharesLists = SHARING_AREAS.findLast((area) => !view.areasOff?.some((off) => off === area));

  /** Such as the pods of an ingress controller, which run in one namespace and serve the certificates of many. */
  function hidesServer(gap: Gap): boolean {
    const { component, namespace } = gap;
    const inArea = servers.filter(({ area }) => area === areaOf(gap));
    if (namespace === undefined) return inArea.some((server) => server.component === component);
    const named = inArea.filter((server) => server.component === (component ?? server.component));
    if (gap.probe !== 'port' && named.some((server) => server.component.startsWith(`${namespace}/`))) return true;
    // A server that was not found or not reached is not among `servers`.
    const mayHideController = gap.area === 'ingress' && gap.probe === 'list';
    return partlySeen.some(
      (each) =>
        each.namespace === namespace || (mayHideController && each.area === 'ingress' && each.proof === 'unseen'),
    );
  }

  function hidesObjects(gap: Gap): boolean {
    const area = areaOf(gap);
    const isOfOneServer = gap.component !== undefined || gap.probe === 'balancer';
    if (isOfOneServer || (gap.namespace !== undefined && !allows(scope.namespaces, gap.namespace))) return false;
    if (allows(scope.areas, area)) return TENANT_AREAS.includes(area) || owners.some((each) => each.area === area);
    const mayBeSharedList = area === sharesLists && (gap.probe ?? 'list') === 'list' && gap.code !== 'area-unfinished';
    return mayBeSharedList && SHARING_AREAS.some((each) => allows(scope.areas, each));
  }

  return {
    owns: (item) => isInScope(scope, item) || (item.namespace === undefined && components.has(item.component ?? '')),
    isHiddenBy: (gap) =>
      isInScope(scope, gap) || (gap.certificate === undefined && (hidesServer(gap) || hidesObjects(gap))),
  };
}

/** A finding of `not-observable` as a gap. One that is about no replica has `cluster` or its area as its component. */
export function gapOfFinding({ area, namespace, component }: OwnedComponent): Gap {
  return { area, namespace, component: component === 'cluster' || component === area ? undefined : component };
}
