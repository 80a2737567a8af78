import type { FleetConfig } from '../shared/fleet/list.ts';
import { acceptanceOf, acceptancesInForce } from '../shared/judge/accept.ts';
import { OPTIONAL_AREAS, type OptionalArea } from '../shared/model/area.ts';
import { possibleAreas } from '../shared/model/cluster.ts';
import type { ClusterSettings } from '../shared/model/config.ts';
import { listed, printable, someOf } from '../shared/model/text.ts';

/** One warning for all of a stack's clusters and discoveries that have areas and are checked from outside any VPC. */
export function noRouteWarning({ clusters, discover }: Pick<FleetConfig, 'clusters' | 'discover'>): string | false {
  const unreached = [
    ...clusters
      .filter(({ network, inCluster }) => network === undefined && !inCluster)
      .map((cluster) => ({ name: cluster.name, areas: areasToReach(cluster, cluster.source.type === 'eks') })),
    ...discover
      .filter(({ network }) => network === undefined)
      .map(({ id, type, settings }) => ({
        name: `the discovery ${id}`,
        areas: areasToReach(settings, type === 'eks'),
      })),
  ].filter(({ areas }) => areas.length > 0);
  if (unreached.length === 0) return false;
  const names = unreached.map(({ name }) => printable(name));
  const areas = OPTIONAL_AREAS.filter((area) => unreached.some((each) => each.areas.includes(area)));
  return (
    `No function has a route to the pods and nodes of ${someOf(names, 30)}, so the status will be unknown for ` +
    `${listed(areas)}. Give each a \`network\` in its VPC, or list it with \`inCluster\` and install the chart. ` +
    'To do without those areas, use `accept` or `cover`. If port-forward or a proxy reaches them, give the account ' +
    '`acknowledge: no-route-to-pods`. See "Reaching pods" in docs/deploying.md.'
  );
}

/** A mesh is judged from its objects where no handshake reaches it, and a balancer is not in the cluster. */
const NEED_NO_POD: readonly OptionalArea[] = ['mesh', 'balancers'];

/** Those that are on, that the cluster can have, and that are not accepted as a whole. */
function areasToReach(settings: ClusterSettings, isEks: boolean): OptionalArea[] {
  const hidesEtcd = isEks || ['eks', 'managed', 'hosted-openshift'].includes(settings.profile);
  const accept = acceptancesInForce({ policy: settings.policy, now: Date.now() });
  return possibleAreas(settings)
    .filter((area) => !NEED_NO_POD.includes(area))
    .filter((area) => !(area === 'etcd' && hidesEtcd) && !acceptanceOf(accept, { area }));
}
