import type * as z from 'zod';
import { withoutManagedFields } from '../kube/managed-fields.ts';
import { type ListOptions, listByNamespace, type NamespaceItems } from '../kube/namespaced-list.ts';
import { type PodChoice, podQueries } from '../kube/pod-queries.ts';
import { podsPath } from '../kube/resources/pods.ts';
import { LIMITS } from '../model/limits.ts';
import { distinct } from '../model/text.ts';
import type { ConnectedContext } from './context.ts';
import { listMemory } from './list-memory.ts';

/** The pods that can matter, as far as is known before they are listed. */
export interface PodNarrowing<T> extends PodChoice {
  /** The namespaces of which all pods must be read, now that these have been found. */
  widen(found: readonly T[]): readonly string[] | 'all';
}

/** How much of the cluster's pods was read. */
export interface PodExtent {
  /** The cluster has so many pods that the next check may read only some. */
  isLarge: boolean;
  isWhole(namespace: string): boolean;
  /** Present if all pods were read: how many there are. */
  total?: number;
}

/** Present for a cluster with many pods. */
interface ManyPods {
  /** The namespaces that the setting `namespaces` left out. */
  leftOut: string[];
}

/** No more pods than this are all read in every check. */
const FEW = 200;
/** Pods of a usual size then give a page that cannot hold an oversized one, so none has to be measured. */
const IN_A_PAGE = 250;

/** Lists the pods of a narrowing where that is allowed and worth it, and otherwise all. */
export async function listChosenPods<T>(
  context: ConnectedContext,
  schema: z.ZodType<T | null>,
  narrowing: PodNarrowing<T> | undefined,
  { excluded = [], wantsNamespace = () => true }: ListOptions,
): Promise<PodExtent & { found: NamespaceItems<T>[] }> {
  const { earlier, keep } = listMemory<ManyPods>(context, 'pods');
  const leftOut = new Set(excluded);
  const isWanted = (namespace: string): boolean => {
    if (!wantsNamespace(namespace)) leftOut.add(namespace);
    return !leftOut.has(namespace);
  };
  let count = 0;
  const list = (paths: string[]): Promise<NamespaceItems<T>[]> => {
    count = 0;
    const wantsObject = (): boolean => {
      count++;
      return true;
    };
    const options = {
      excluded,
      wantsNamespace: isWanted,
      wantsObject,
      largestPage: IN_A_PAGE,
      shorten: withoutManagedFields,
    };
    return listByNamespace(context.cluster.api, paths, schema, options);
  };

  if (earlier && narrowing) {
    const whole = new Set([...narrowing.namespaces, ...earlier.leftOut].filter(isWanted));
    const labels = narrowing.labels.filter(({ namespace }) => !namespace || isWanted(namespace));
    const isWhole = (namespace: string): boolean => whole.has(namespace) || leftOut.has(namespace);
    const found = await listNarrowly(list, { labels, namespaces: [...whole] }, (pods) => {
      const wider = narrowing.widen(pods);
      if (wider === 'all') return wider;
      const added = distinct(wider).filter((namespace) => !isWhole(namespace) && isWanted(namespace));
      for (const namespace of added) whole.add(namespace);
      return added;
    });
    if (found) {
      keep({ leftOut: distinct(leftOut) });
      return { found, isLarge: true, isWhole };
    }
  }
  const found = await list([podsPath(undefined, undefined)]);
  const isLarge = count > FEW;
  keep(isLarge ? { leftOut: distinct(leftOut) } : undefined);
  return { found, isLarge, isWhole: () => true, total: count };
}

/** The chosen pods, and then all of each namespace that `widen` adds. Nothing if all pods should be read instead. */
async function listNarrowly<T>(
  list: (paths: string[]) => Promise<NamespaceItems<T>[]>,
  choice: PodChoice,
  widen: PodNarrowing<T>['widen'],
): Promise<NamespaceItems<T>[] | undefined> {
  let found: NamespaceItems<T>[] = [];
  for (let next = choice; ; ) {
    const paths = podQueries(next);
    if (!paths) return undefined;
    const replaced = new Set(next.namespaces);
    found = [...found.filter(({ namespace }) => !replaced.has(namespace)), ...(await list(paths))];
    const pods = found.flatMap(({ items }) => items);
    const added = pods.length > LIMITS.listItems ? 'all' : widen(pods);
    if (added === 'all') return undefined;
    if (added.length === 0) return found;
    next = { labels: [], namespaces: added };
  }
}
