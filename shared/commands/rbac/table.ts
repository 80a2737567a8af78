import { discoverersFor } from '../../areas/index.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import type { Profile } from '../../discover/distributions/profile.ts';
import { namespacePermissions } from '../../discover/tenants.ts';
import { type Permission, TIERS } from '../../kube/permission.ts';
import type { ClusterSpec } from '../../model/cluster.ts';

/** Every request that a check of a cluster with this profile can make. Entries may overlap. */
export function permissionsFor(spec: ClusterSpec, profile: Profile): Permission[] {
  const declared = discoverersFor(spec).map((discoverer) => discoverer.permissions(spec, profile));
  return inOrder(spec, declared);
}

/** The same for one cluster, limited to its own names. A read that failed is among the context's probes. */
export async function permissionsIn(context: ConnectedContext): Promise<Permission[]> {
  const { spec, profile } = context;
  const declared = discoverersFor(spec).map(
    (discoverer) => discoverer.permissionsIn?.(context) ?? discoverer.permissions(spec, profile),
  );
  return inOrder(spec, await Promise.all(declared));
}

function inOrder(spec: ClusterSpec, declared: readonly Permission[][]): Permission[] {
  return [...new Set(declared.flat()), ...namespacePermissions(spec)].sort(
    (a, b) => TIERS.indexOf(a.tier) - TIERS.indexOf(b.tier),
  );
}
