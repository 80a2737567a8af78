import * as z from 'zod';
import type { ClusterClient } from '../../kube/connect.ts';
import { type Pod, podSchema, podsPath } from '../../kube/resources/pods.ts';
import { onlyMetadataSchema, versionFields, versionOf } from '../../kube/resources/versions.ts';
import type { ProbeContext } from '../context.ts';
import { readIfChanged } from './if-changed.ts';

const versionedPodSchema = podSchema.extend({ metadata: podSchema.shape.metadata.extend(versionFields) });
const metadataOrPodSchema = z.union([onlyMetadataSchema, versionedPodSchema]);

export interface PodQuestion<T> {
  /** Tells it from the other questions about the same pods. */
  name: string;
  namespace: string;
  selector: string;
  answer(pods: readonly Pod[]): T;
}

/** Answers a question about the control plane's pods. They are read whole only if one of them has changed. */
export function askOfPods<T>(
  context: ProbeContext,
  { api }: ClusterClient,
  { name, namespace, selector, answer }: PodQuestion<T>,
): Promise<T> {
  const path = podsPath(namespace, selector);
  let sentWhole: z.output<typeof versionedPodSchema>[] | undefined;
  return readIfChanged(context, {
    key: `pods/${namespace}/${selector}/${name}`,
    async readVersion() {
      const items = await api.listMetadata(path, metadataOrPodSchema);
      if (!items.every((item) => 'spec' in item)) return versionOf(items);
      sentWhole = items;
      return undefined;
    },
    async read() {
      const pods = sentWhole ?? (await api.list(path, versionedPodSchema));
      return { value: answer(pods), version: versionOf(pods) };
    },
  });
}
