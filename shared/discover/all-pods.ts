import * as z from 'zod';
import { objectName } from '../kube/resources/fields.ts';
import { type Pod, podSchema, podState } from '../kube/resources/pods.ts';
import type { Area } from '../model/area.ts';
import { groupBy } from '../model/group.ts';
import { probeId } from '../model/probe.ts';
import { type ConnectedContext, failuresSoFar } from './context.ts';
import { atMostOnce, listingAllPods, listPodsIn, POD_RULES, podListName, type TenantPods } from './tenant-pods.ts';
import { allOfKind, areaOfSharedList, listTenantObjects, type TenantObjects } from './tenants.ts';

/** A discoverer that calls `readAllPods` declares this. */
export const READING_ALL_PODS = listingAllPods('find the pods that serve or mount a certificate, or are in a mesh');

/** What one discoverer keeps of a pod. Null keeps nothing. */
type PodReader<T> = z.ZodType<T | null>;

interface SharedList {
  readers: Promise<PodReader<unknown>>[];
  /** For each pod that some reader keeps, what each of them keeps. */
  pods: Promise<TenantObjects<unknown[]>>;
}

const gathering = new WeakMap<ConnectedContext, SharedList>();

/**
 * The pods of all namespaces, as `reader` keeps them. The discoverers that call this before their first `await` share
 * one list, since it is the largest that a check reads.
 */
export async function readAllPods<T>(
  context: ConnectedContext,
  reader: PodReader<T> | Promise<PodReader<T>>,
): Promise<TenantObjects<T>> {
  const { readers, pods } = gathering.get(context) ?? startList(context);
  const index = readers.push(Promise.resolve(reader)) - 1;
  const { items, dependsOn } = await pods;
  return { items: items.flatMap((kept) => (kept[index] === null ? [] : [kept[index] as T])), dependsOn };
}

function startList(context: ConnectedContext): SharedList {
  const readers: SharedList['readers'] = [];
  const pods = Promise.resolve().then(async () => {
    gathering.delete(context);
    const all = await Promise.all(readers);
    const schema = z.unknown().transform((pod) => {
      const kept = all.map((each) => each.safeParse(pod).data);
      // The list takes undefined to mean that the pod is not what Kubernetes sends.
      if (kept.includes(undefined)) return undefined as never;
      return kept.some((each) => each !== null) ? kept : null;
    });
    const area = areaOfSharedList(context, READING_ALL_PODS);
    const list = { ...allOfKind('Pod'), label: 'the pods', area, name: podListName(area), rules: POD_RULES };
    return listTenantObjects(context, { ...list, schema, keepsIgnored: true });
  });
  gathering.set(context, { readers, pods });
  return { readers, pods };
}

const namespacedPodSchema = podSchema.extend({
  metadata: podSchema.shape.metadata.extend({ namespace: objectName }),
});

export interface AllTenantPods {
  /** Those in which a pod was kept. */
  namespaces: string[];
  podsIn(namespace: string): TenantPods;
}

/** The pods of all namespaces in one list. Those that do not matter are dropped as they are read. */
export async function listAllTenantPods(
  context: ConnectedContext,
  area: Area,
  whichMatter: Promise<(pod: Pod, namespace: string) => boolean>,
): Promise<AllTenantPods> {
  const reader = whichMatter.then((matters) =>
    namespacedPodSchema.transform((pod) =>
      podState(pod) !== 'ending' && matters(pod, pod.metadata.namespace) ? pod : null,
    ),
  );
  const { items, dependsOn } = await readAllPods(context, reader);
  const name = podListName(area);
  const byNamespace = groupBy(items, ({ metadata }) => metadata.namespace);
  const failures = failuresSoFar(context);
  const podsIn = (namespace: string): TenantPods => {
    const listAgain = atMostOnce(() => listPodsIn(context, area, namespace));
    const [failed] = dependsOn(namespace).flatMap((probe) => {
      const failure = failures.get(probe);
      return failure ? { probe, failure } : [];
    });
    if (failed) return { ...failed, namespace, listAgain };
    const ref = { kind: 'list', type: 'Pod', namespace, name, label: `the pods in ${namespace}` } as const;
    const value = byNamespace.get(namespace);
    // That a namespace has none has been seen too.
    if (!value) context.probes.push({ ref, area, namespace, rules: POD_RULES, parents: dependsOn() });
    return { value: value ?? [], probe: probeId(ref), namespace, listAgain };
  };
  return { namespaces: [...byNamespace.keys()], podsIn };
}
