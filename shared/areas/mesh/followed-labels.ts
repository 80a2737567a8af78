import type { PodExtent, PodNarrowing } from '../../discover/chosen-pods.ts';
import { podLabelOf } from '../../kube/pod-queries.ts';
import { distinct } from '../../model/text.ts';
import type { MeshPod } from './pods.ts';

/** These show a mesh, or its ambient mode, that was installed since the last full read. */
const OF_INSTALLATIONS = ['app=istiod', 'app=ztunnel', 'linkerd.io/control-plane-component=identity'];
/** So that no tenant can fill the state. */
const MOST_LABELS = 16;

/** `labels` are those that found all pods of meshes at the last full read. */
export function narrowingOf(labels: readonly string[]): PodNarrowing<MeshPod> {
  return {
    labels: [...OF_INSTALLATIONS, ...labels].map(podLabelOf),
    namespaces: [],
    widen: (found) => (found.every(({ meshLabel = '' }) => labels.includes(meshLabel)) ? [] : 'all'),
  };
}

/** The labels for the next check, or nothing if it should read all pods. */
export function labelsAfter(
  earlier: string[] | undefined,
  pods: readonly MeshPod[],
  { isLarge, total }: PodExtent,
): string[] | undefined {
  if (total === undefined) return earlier;
  const labels = distinct(pods.map(({ meshLabel = '' }) => meshLabel));
  const areAllFound = !labels.includes('') && labels.length <= MOST_LABELS;
  // Several lists of most of the pods cost more than one list of all.
  return isLarge && areAllFound && pods.length < total / 2 ? labels : undefined;
}
