import * as z from 'zod';
import { compiledIfFrequent } from '../kube/compiled.ts';
import type { ListedObject } from '../kube/pages.ts';
import { objectName } from '../kube/resources/fields.ts';
import { podSchema, podState } from '../kube/resources/pods.ts';
import { qualifiedName } from '../kube/resources/secrets.ts';
import type { Area } from '../model/area.ts';
import { groupBy } from '../model/group.ts';
import { probeId } from '../model/probe.ts';
import { byText } from '../model/text.ts';
import { listChosenPods, type PodExtent, type PodNarrowing } from './chosen-pods.ts';
import { type ConnectedContext, failuresSoFar } from './context.ts';
import { atMostOnce, listingAllPods, listPodsIn, POD_RULES, podListName, type TenantPods } from './tenant-pods.ts';
import { allOfKind, areaOfSharedList, listTenantObjects, type TenantList, type TenantObjects } from './tenants.ts';

/** A discoverer that calls `readAllPods` declares this. */
export const READING_ALL_PODS = listingAllPods('find the pods that serve or mount a certificate, or are in a mesh');

/** What one discoverer wants of the pods. */
export interface PodReader<T> {
  /** What it keeps of a pod. Null keeps nothing, and undefined says that the pod is not what Kubernetes sends. */
  keep(pod: ListedObject): T | null | undefined;
  /** Absent if it needs to see all pods. */
  narrowing?: PodNarrowing<T>;
}

/** A pod that some reader keeps, with what each of them keeps. */
interface KeptPod {
  key: string;
  kept: unknown[];
}

interface SharedList {
  readers: Promise<PodReader<unknown>>[];
  pods: Promise<ListedPods<KeptPod>>;
}

/** It has no extent if the list failed. */
export type ListedPods<T> = TenantObjects<T> & { extent?: PodExtent };

const gathering = new WeakMap<ConnectedContext, SharedList>();

/**
 * The pods of all namespaces, as `reader` keeps them. The discoverers that call this before their first `await` share
 * one list, since it is the largest that a check reads.
 */
export async function readAllPods<T>(
  context: ConnectedContext,
  reader: PodReader<T> | Promise<PodReader<T>>,
): Promise<ListedPods<T>> {
  const { readers, pods } = gathering.get(context) ?? startList(context);
  const index = readers.push(Promise.resolve(reader)) - 1;
  const listed = await pods;
  return { ...listed, items: keptBy(index, listed.items) as T[] };
}

function keptBy(reader: number, pods: readonly KeptPod[]): unknown[] {
  return pods.map(({ kept }) => kept[reader]).filter((each) => each !== null);
}

function startList(context: ConnectedContext): SharedList {
  const readers: SharedList['readers'] = [];
  const pods = Promise.resolve().then(async () => {
    gathering.delete(context);
    return listFor(context, await Promise.all(readers));
  });
  gathering.set(context, { readers, pods });
  return { readers, pods };
}

async function listFor(context: ConnectedContext, readers: PodReader<unknown>[]): Promise<ListedPods<KeptPod>> {
  const schema = z.custom<ListedObject>().transform((pod): KeptPod | null => {
    const kept = readers.map((each) => each.keep(pod));
    // The list takes undefined to mean that the pod is not what Kubernetes sends.
    if (kept.includes(undefined)) return undefined as never;
    return kept.some((each) => each !== null) ? { key: qualifiedName(pod.metadata), kept } : null;
  });
  let extent: PodExtent | undefined;
  const read: TenantList<KeptPod>['read'] = async (_, options) => {
    const chosen = await listChosenPods(context, schema, narrowingFor(readers), options);
    extent = chosen;
    return chosen.found.sort((a, b) => byText(`${a.namespace}/`, `${b.namespace}/`));
  };
  const area = areaOfSharedList(context, READING_ALL_PODS);
  const list = { ...allOfKind('Pod'), label: 'the pods', area, name: podListName(area), rules: POD_RULES };
  const { items, dependsOn } = await listTenantObjects(context, { ...list, schema, read });
  // As one list of all pods has them, however they were read.
  return { items: items.sort((a, b) => byText(a.key, b.key)), dependsOn, extent };
}

function narrowingFor(readers: readonly PodReader<unknown>[]): PodNarrowing<KeptPod> | undefined {
  const all = readers.flatMap(({ narrowing }) => narrowing ?? []);
  if (all.length < readers.length) return undefined;
  return {
    labels: all.flatMap(({ labels }) => labels),
    namespaces: all.flatMap(({ namespaces }) => namespaces),
    widen(found) {
      const wider = all.map((each, index) => each.widen(keptBy(index, found)));
      return wider.includes('all') ? 'all' : wider.flat();
    },
  };
}

const namespacedPodSchema = podSchema.extend({
  metadata: podSchema.shape.metadata.extend({ namespace: objectName }),
});
export type NamespacedPod = z.output<typeof namespacedPodSchema>;

export interface AllTenantPods extends Pick<ListedPods<unknown>, 'extent'> {
  /** Those in which a pod was kept. */
  namespaces: string[];
  podsIn(namespace: string): TenantPods;
  /** The same without a probe. Nothing if they could not be read. */
  keptIn(namespace: string): NamespacedPod[] | undefined;
}

interface WantedPods extends Pick<PodReader<NamespacedPod>, 'narrowing'> {
  matters(pod: NamespacedPod): boolean;
}

/** The pods of all namespaces in one list. Those that do not matter are dropped as they are read. */
export async function listAllTenantPods(
  context: ConnectedContext,
  area: Area,
  wanted: Promise<WantedPods>,
): Promise<AllTenantPods> {
  const reader = wanted.then(
    ({ matters, narrowing }): PodReader<NamespacedPod> => ({
      keep(listed) {
        const pod = compiledIfFrequent(namespacedPodSchema).safeParse(listed).data;
        return pod && (podState(pod) !== 'ending' && matters(pod) ? pod : null);
      },
      narrowing,
    }),
  );
  const { items, dependsOn, extent } = await readAllPods(context, reader);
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
  const keptIn = (namespace: string): NamespacedPod[] | undefined =>
    dependsOn(namespace).some((probe) => failures.has(probe)) ? undefined : (byNamespace.get(namespace) ?? []);
  return { namespaces: [...byNamespace.keys()], podsIn, keptIn, extent };
}
