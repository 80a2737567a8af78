import { isAllowed } from '../kube/access-review.ts';
import { type Action, actionsOf, type Permission } from '../kube/permission.ts';
import { type BundleMap, bundleIn, bundleMapSchema } from '../kube/resources/bundles.ts';
import { qualifiedName } from '../kube/resources/secrets.ts';
import type { Area } from '../model/area.ts';
import { API_PROBE } from '../model/probe.ts';
import type { StoredBundle } from '../model/trust.ts';
import { outcomeOf } from '../net/failure.ts';
import { listChangedBundleMaps } from './changed-bundle-maps.ts';
import { FOLLOWING_BUNDLES, isSkipped } from './config-map-bundles.ts';
import { type ConnectedContext, recordGap, withoutOptIn } from './context.ts';
import { listTenantObjects, optOutProbe, type TenantObjects } from './tenants.ts';

/** Whether a list of the opt-in is granted. If the cluster does not say, the list is tried, and tells what is wrong. */
export async function mayList(
  context: ConnectedContext,
  area: Area,
  permission: Permission,
  label: string,
): Promise<boolean> {
  const skipped = isSkipped(context);
  if (!skipped && (await outcomeOf(isAllowed(context, actionsOf(permission)[0] as Action))).value !== false)
    return true;
  const { resource, rules } = permission;
  const why = withoutOptIn(skipped, '--trust-bundles');
  recordGap(context, { name: `bundles/${resource}`, label, ...why, area, rules });
  return false;
}

export interface MapQuery {
  area: Area;
  grantedBy?: string;
  selector?: Record<string, string>;
  /** Others are dropped as they are read. */
  keep?(map: BundleMap): boolean;
  /** The only key that is used, if `keep` needs no data. A ConfigMap is then read whole only when it has changed. */
  key?: string;
  unfiltered?: boolean;
}

export function listBundleMaps(
  context: ConnectedContext,
  { area, grantedBy, selector, keep = () => true, key, unfiltered }: MapQuery,
): Promise<TenantObjects<BundleMap>> {
  const schema = bundleMapSchema.transform((map) => (keep(map) ? map : null));
  return listTenantObjects(context, {
    area,
    grantedBy,
    type: 'ConfigMap',
    label: 'the ConfigMaps',
    path: `/api/v1/configmaps${selector ? `?${new URLSearchParams(selector)}` : ''}`,
    schema,
    read: key ? (path, options) => listChangedBundleMaps(context, { path, schema, key }, options) : undefined,
    rules: FOLLOWING_BUNDLES.rules,
    unfiltered,
  });
}

export function storedIn(
  { cluster }: ConnectedContext,
  { dependsOn }: TenantObjects<BundleMap>,
  map: BundleMap,
  keys: readonly string[],
): StoredBundle {
  const { namespace } = map.metadata;
  const { cas, writtenAt } = bundleIn(map, keys, cluster.minor);
  const probe = dependsOn(namespace).at(-1) ?? API_PROBE;
  return {
    location: qualifiedName(map.metadata),
    namespace,
    optOutProbe: optOutProbe('ConfigMap', map.metadata),
    certificates: { probe, value: cas },
    writtenAt,
  };
}
