import * as z from 'zod';
import { requireAllowed } from '../kube/access-review.ts';
import type { Permission } from '../kube/permission.ts';
import { maybe } from '../kube/resources/fields.ts';
import { ignoreAbsent } from '../net/failure.ts';
import type { ConnectedContext } from './context.ts';
import { listingEverywhere } from './permissions.ts';
import { listTenantObjects, type TenantList, type TenantObjects } from './tenants.ts';

/** A custom kind that adds to an area. The area works without it, so a role that lacks it turns nothing off. */
export interface FurtherKind {
  /** As in `IngressRoute`, `traefik.io` and `ingressroutes`. */
  type: string;
  group: string;
  resource: string;
  /** Those that its schema can read, the preferred one first. */
  versions: readonly string[];
}

export function listingFurtherKind(
  { group, resource }: FurtherKind,
  use: Pick<Permission, 'purpose' | 'exposes' | 'rules'>,
): Permission {
  return { ...listingEverywhere(group, resource, use), tier: 'further-kinds' };
}

/** A cluster that lacks the kind has no objects of it. A role that never granted it leaves it not covered. */
export async function listFurtherKind<T>(
  context: ConnectedContext,
  kind: FurtherKind,
  list: Pick<TenantList<T>, 'area' | 'label' | 'schema' | 'rules' | 'unfiltered'>,
): Promise<TenantObjects<T> & { hasFailed: boolean }> {
  const { type, group, resource } = kind;
  const path = async (): Promise<string | undefined> => {
    const version = await servedVersion(context, kind);
    if (!version) return undefined;
    await requireAllowed(context, { verb: 'list', group, resource });
    return `/apis/${group}/${version}/${resource}`;
  };
  // Two groups can each have a kind of one name, as with Gateway.
  const own = { type: `${type}.${group}`, path, mayBeAbsent: true, grantedBy: `--cover ${list.area}` };
  const objects = await listTenantObjects(context, { ...list, ...own });
  const hasFailed = context.probes.some(
    ({ ref, failure }) => failure && ref.kind === 'list' && ref.type === own.type && !ref.namespace,
  );
  return { ...objects, hasFailed };
}

const groupsSchema = z.object({
  groups: maybe(z.array(z.object({ versions: z.array(z.object({ groupVersion: z.string() })) }))),
});
const resourcesSchema = z.object({ resources: maybe(z.array(z.object({ name: z.string() }))) });

/** RBAC refuses a list before the apiserver looks for its kind, so only discovery tells that a kind is absent. */
async function servedVersion(
  context: ConnectedContext,
  { group, resource, versions }: FurtherKind,
): Promise<string | undefined> {
  const read = <T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> =>
    context.cluster.api.get(path, schema).catch(ignoreAbsent);
  const { groups = [] } = (await read('/apis', groupsSchema)) ?? {};
  const served = groups.flatMap((each) => each.versions.map(({ groupVersion }) => groupVersion));
  for (const version of versions.filter((each) => served.includes(`${group}/${each}`))) {
    const listed = await read(`/apis/${group}/${version}`, resourcesSchema);
    if (listed?.resources?.some(({ name }) => name === resource)) return version;
  }
  return undefined;
}
