import * as z from 'zod';
import { type ListOptions, listAll, listByNamespace, type NamespaceItems } from '../kube/namespaced-list.ts';
import type { Permission } from '../kube/permission.ts';
import { isIgnored, objectName, strings } from '../kube/resources/fields.ts';
import { publishedServiceSchema } from '../kube/resources/ingresses.ts';
import { type Area, WHOLE_CLUSTER_AREA } from '../model/area.ts';
import { type ClusterSpec, possibleAreas } from '../model/cluster.ts';
import { API_PROBE, type ProbeId, type ProbeRef, type ProbeResult, probeId } from '../model/probe.ts';
import type { RuleId } from '../model/rules.ts';
import { fitsAny } from '../model/selector.ts';
import { hasLabels } from '../model/silence.ts';
import { probeError } from '../net/failure.ts';
import { type ConnectedContext, recordProbe } from './context.ts';
import { listingEverywhere } from './permissions.ts';

export interface TenantList<T> {
  area: Area;
  /** The Kubernetes kind, and the words for the list, as in `Ingress` and `the Ingresses`. */
  type: string;
  label: string;
  /** Part of its probes' ids, on which stored findings rest. The default is the area. */
  name?: string;
  /** Of the list over all namespaces. It may have a label selector. A function gives none if the cluster lacks the kind. */
  path: string | (() => Promise<string | undefined>);
  /** An object for which it gives null is not kept. */
  schema: z.ZodType<T | null>;
  rules: RuleId[];
  /** A cluster that lacks this kind simply has none. */
  mayBeAbsent?: boolean;
  /** The flag of `rotawatch rbac` without which a refusal is to be expected. */
  grantedBy?: string;
  /** It is read to find something else, so the user's choice of namespaces and objects does not apply. */
  unfiltered?: boolean;
  /** An object that has opted out is kept, and the caller leaves out what belongs to it. */
  keepsIgnored?: boolean;
  /** Its objects have no namespace. */
  clusterScoped?: boolean;
  /** In place of one list of all objects. */
  read?(path: string, options: ListOptions): Promise<NamespaceItems<T>[]>;
  /** Lists with one key must keep the same objects of a namespace. They are downloaded once, and each has its own probes. */
  sharedAs?: string;
}

/** The list of one kind over all namespaces, in version v1 of its API group. */
export function allOfKind(type: string, group = ''): Record<'type' | 'label' | 'path', string> {
  const plural = type.endsWith('s') ? `${type}es` : `${type}s`;
  return { type, label: `the ${plural}`, path: `${group ? `/apis/${group}` : '/api'}/v1/${plural.toLowerCase()}` };
}

export const ALL_SERVICES = { ...allOfKind('Service'), schema: publishedServiceSchema, sharedAs: 'Services' };

/** A probe belongs to one area, which must be the same at each check. It is the last that declares this permission. */
export function areaOfSharedList({ discoverers, spec, profile }: ConnectedContext, listing: Permission): Area {
  return discoverers.findLast((each) => each.permissions(spec, profile).includes(listing))?.area ?? WHOLE_CLUSTER_AREA;
}

export interface TenantObjects<T> {
  items: T[];
  /** The probes on which anything found in a namespace, or in none, depends. */
  dependsOn(namespace?: string): ProbeId[];
}

interface ObjectName {
  namespace?: string;
  name: string;
}

function optOutRef(type: string, { namespace, name }: ObjectName): ProbeRef {
  return { kind: 'object', type, namespace, name, key: 'opt-out' };
}

/** For the `dependsOn` of whatever is checked because of this object. This probe is recorded only when the object opts out. */
export function optOutProbe(type: string, object: ObjectName): ProbeId {
  return probeId(optOutRef(type, object));
}

/** Whether an object has the annotation `rotawatch.io/ignore`. That is recorded, so that its findings end with the reason. */
export function optsOut(
  { probes }: ConnectedContext,
  type: string,
  metadata: ObjectName & { annotations?: Record<string, string> },
): boolean {
  if (!isIgnored(metadata)) return false;
  probes.push({ ref: optOutRef(type, metadata), skipped: 'annotation' });
  return true;
}

/** Like `optsOut`, for a namespace that is not read through `listTenantObjects`. Its probe has the type `Namespace`. */
export function isExcluded({ probes }: ConnectedContext, isWanted: (name: string) => boolean, name: string): boolean {
  if (isWanted(name)) return false;
  probes.push({ ref: optOutRef('Namespace', { name }), skipped: 'namespace' });
  return true;
}

/** Lists objects that tenants can write. A namespace with too much, or with one that cannot be read, is unknown by itself. */
export async function listTenantObjects<T>(context: ConnectedContext, list: TenantList<T>): Promise<TenantObjects<T>> {
  const { area, name = area, type, label, schema, rules, mayBeAbsent, grantedBy, unfiltered } = list;
  const refIn = (namespace?: string): ProbeRef => ({
    kind: 'list',
    type,
    namespace,
    name,
    label: namespace ? `${label} in ${namespace}` : label,
  });
  const excludedByName = (context.spec.namespaces?.exclude ?? []).filter((name) => !name.includes('*'));
  const scope = context.spec.namespaces && !unfiltered ? 'chosen' : 'all';
  const shared = <R>(part: string, make: () => Promise<R>): Promise<R> =>
    list.sharedAs ? context.once(`list/${list.sharedAs}/${scope}/${part}`, make) : make();
  const excluded = await shared('excluded', async () => new Set(excludedByName));
  const read = async (): Promise<NamespaceItems<T>[]> => {
    const path = typeof list.path === 'string' ? list.path : await list.path();
    if (path === undefined) return [];
    const isWanted = await (unfiltered ? namespaceFilter(context).catch(() => () => true) : namespaceFilter(context));
    const filters: ListOptions = {
      excluded: list.clusterScoped ? [] : excludedByName,
      wantsObject: (metadata) => list.keepsIgnored || !optsOut(context, type, metadata),
    };
    const wantsNamespace = (namespace: string): boolean => {
      if (!isWanted(namespace)) excluded.add(namespace);
      return unfiltered || !excluded.has(namespace);
    };
    const options = { ...(!unfiltered && filters), wantsNamespace };
    const reading = list.read?.(path, options) ?? listByNamespace(context.cluster.api, path, schema, options);
    return reading.catch((error: unknown) => {
      if (mayBeAbsent && probeError(error).kind === 'absent') return [];
      throw error;
    });
  };
  const { value: namespaces = [], probe } = await recordProbe(
    context,
    { ref: refIn(), area, rules, grantedBy },
    shared('items', read),
  );

  /** An excluded namespace of an unfiltered list matters only once something is found there, such as a controller. */
  const unused = new Map<string | undefined, ProbeResult>();
  for (const { namespace, failure } of namespaces) {
    const result = { ref: refIn(namespace), failure, area, namespace, rules, parents: [probe] };
    if (!namespace) context.probes.push({ ref: refIn(), failure, area, rules, parents: [API_PROBE] });
    else if (!excluded.has(namespace)) context.probes.push(result);
    else if (failure) context.probes.push({ ...result, failure: { kind: 'absent', cause: failure.cause } });
    else unused.set(namespace, result);
  }
  if (!unfiltered && !list.clusterScoped)
    for (const namespace of excluded) context.probes.push({ ref: refIn(namespace), skipped: 'namespace' });
  return {
    items: namespaces.flatMap(({ items }) => items),
    dependsOn(namespace) {
      const result = unused.get(namespace);
      if (result && unused.delete(namespace)) context.probes.push(result);
      return namespace ? [probe, probeId(refIn(namespace))] : [probe];
    },
  };
}

const namespaceSchema = z.object({ metadata: z.object({ name: objectName, labels: strings }) });

/** Needs `listingEverywhere` of namespaces. */
export function listNamespaces(context: ConnectedContext): Promise<z.output<typeof namespaceSchema>[]> {
  return context.once('namespaces', () => listAll(context.cluster.api, '/api/v1/namespaces', namespaceSchema));
}

/** Gives the test of whether the setting `namespaces` takes a namespace in. */
export async function namespaceFilter(context: ConnectedContext): Promise<(namespace: string) => boolean> {
  const { include, exclude = [], labels, excludeLabels } = context.spec.namespaces ?? {};
  const labelsOf = new Map(
    labels || excludeLabels
      ? (await listNamespaces(context)).map(({ metadata }) => [metadata.name, metadata.labels])
      : [],
  );
  return (namespace) => {
    const own = labelsOf.get(namespace) ?? {};
    const hasExcludedLabel = Object.entries(excludeLabels ?? {}).some(([key, value]) => own[key] === value);
    return fitsAny(include, namespace) && !fitsAny(exclude, namespace) && hasLabels(own, labels) && !hasExcludedLabel;
  };
}

/** What `namespaceFilter` needs. */
export function namespacePermissions(spec: ClusterSpec): Permission[] {
  const { namespaces } = spec;
  if (possibleAreas(spec).length === 0 || !(namespaces?.labels || namespaces?.excludeLabels)) return [];
  return [
    listingEverywhere('', 'namespaces', {
      purpose: 'choose namespaces by their labels',
      exposes: 'the names and labels of all namespaces',
      rules: [],
    }),
  ];
}
