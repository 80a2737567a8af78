import pLimit from 'p-limit';
import * as z from 'zod';
import type { NodeObservation } from '../../model/observation.ts';
import { ignoreAbsent, probeError } from '../../net/failure.ts';
import type { ClusterClient } from '../connect.ts';
import { instant, isObjectName, maybe, strings } from './fields.ts';

const nodeSchema = z.object({
  metadata: maybe(z.object({ annotations: strings })),
  spec: maybe(z.object({ unschedulable: maybe(z.boolean()) })),
  status: maybe(
    z.object({
      conditions: maybe(z.array(z.object({ type: z.string(), status: z.string(), lastTransitionTime: instant }))),
    }),
  ),
});

/** A node that no longer exists is left out. `updateAnnotation` is how a distribution marks one that it is updating. */
export async function readNodes(
  { api }: ClusterClient,
  names: readonly string[],
  updateAnnotation?: readonly [key: string, value: string],
): Promise<Record<string, NodeObservation>> {
  const read = async (name: string): Promise<[string, NodeObservation][]> => {
    const node = await api.get(`/api/v1/nodes/${name}`, nodeSchema).catch(ignoreAbsent);
    if (!node) return [];
    const { metadata, spec, status } = node;
    const condition = status?.conditions?.find(({ type }) => type === 'Ready');
    const ready = condition === undefined || condition.status === 'True';
    const marked =
      updateAnnotation !== undefined && metadata?.annotations?.[updateAnnotation[0]] === updateAnnotation[1];
    const updating = !ready || spec?.unschedulable === true || marked;
    return [[name, { updating, ready, changedAt: condition?.lastTransitionTime }]];
  };
  return Object.fromEntries((await Promise.all(names.map(read))).flat());
}

const MOST_ASKED = 500;
const ASKED_AT_ONCE = 8;

/** Those of these nodes that the API says do not exist. One that cannot be asked about is taken to exist. */
export async function deletedNodes({ api }: ClusterClient, names: readonly string[]): Promise<Set<string>> {
  const deleted = new Set<string>();
  const asked = [...new Set(names)].filter(isObjectName).slice(0, MOST_ASKED);
  let mayAsk = true;
  await pLimit(ASKED_AT_ONCE).map(asked, async (name) => {
    try {
      if (mayAsk) await api.get(`/api/v1/nodes/${name}`, z.object({}));
    } catch (error) {
      const { kind } = probeError(error);
      if (kind === 'absent') deleted.add(name);
      else if (kind === 'forbidden') mayAsk = false;
      // A passing failure would otherwise raise an alarm for a node that is gone.
      else throw error;
    }
  });
  return deleted;
}
