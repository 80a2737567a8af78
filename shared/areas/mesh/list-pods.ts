import { readAllPods } from '../../discover/all-pods.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { listMemory } from '../../discover/list-memory.ts';
import { atMostOnce, listPodsIn, type TenantPods } from '../../discover/tenant-pods.ts';
import type { TenantObjects } from '../../discover/tenants.ts';
import { casIn } from '../../kube/resources/bundles.ts';
import type { Certificate } from '../../model/certificate.ts';
import { API_PROBE } from '../../model/probe.ts';
import { AREA } from './facts.ts';
import { labelsAfter, narrowingOf } from './followed-labels.ts';
import { type MeshPod, meshPodReader } from './pods.ts';

export interface MeshPods extends TenantObjects<MeshPod> {
  /** The anchors that some pods have in their spec. */
  anchorsAt(index: number): Certificate[];
}

/** A namespace has one text of anchors for each step of a rotation. Reading more would let a tenant hold up the check. */
export const MOST_ANCHOR_TEXTS = 16;
export const LONGEST_ANCHOR_TEXT = 32 * 1024;

export async function listMeshPods(context: ConnectedContext): Promise<MeshPods> {
  const indexes = new Map<string, number>();
  const texts: string[] = [];
  const byNamespace = new Map<string, Set<string>>();
  const keepAnchors = (namespace: string, pem: string): number | undefined => {
    const own = byNamespace.get(namespace) ?? new Set();
    if (pem.length > LONGEST_ANCHOR_TEXT || (own.size === MOST_ANCHOR_TEXTS && !own.has(pem))) return undefined;
    const index = indexes.get(pem) ?? texts.push(pem) - 1;
    indexes.set(pem, index);
    byNamespace.set(namespace, own.add(texts[index] ?? pem));
    return index;
  };
  const { earlier, keep } = listMemory<string[]>(context, 'meshLabels');
  const narrowing = earlier && narrowingOf(earlier);
  const { items, dependsOn, extent } = await readAllPods(context, { keep: meshPodReader(keepAnchors), narrowing });
  if (extent) keep(labelsAfter(earlier, items, extent));
  const parsed: Certificate[][] = [];
  return {
    items,
    dependsOn,
    anchorsAt(index) {
      parsed[index] ??= casIn(texts[index]);
      return parsed[index];
    },
  };
}

/** The pods that sign in one namespace. `selector` finds them again. */
export function signerPods(
  context: ConnectedContext,
  { dependsOn }: MeshPods,
  namespace: string,
  pods: readonly MeshPod[],
  selector: string,
): TenantPods & { value: NonNullable<TenantPods['value']> } {
  return {
    namespace,
    value: pods.flatMap(({ signer, metadata }) => (metadata.namespace === namespace && signer) || []),
    probe: dependsOn(namespace).at(-1) ?? API_PROBE,
    listAgain: atMostOnce(() => listPodsIn(context, AREA, namespace, selector)),
  };
}
