import * as z from 'zod';
import type { Instant } from '../../model/time.ts';
import type { ClusterClient } from '../connect.ts';
import { instant, maybe, text } from './fields.ts';

/** A request that a kubelet made as its own node. */
export interface KubeletCsr {
  name: string;
  node: string;
  usage: KubeletUsage;
  requestedAt: Instant;
  /** Nobody has approved or denied it. */
  pending: boolean;
  approvedAt?: Instant;
  /** Base64 of PEM, once it is issued. */
  certificate?: string;
}

const csrSchema = z.object({
  metadata: z.object({ name: text, creationTimestamp: instant, resourceVersion: maybe(z.string()) }),
  spec: z.object({ username: maybe(text), usages: maybe(z.array(z.string())) }),
  status: maybe(
    z.object({
      conditions: maybe(z.array(z.object({ type: z.string(), lastUpdateTime: instant }))),
      certificate: maybe(z.string()),
    }),
  ),
});

export type KubeletUsage = 'client' | 'serving';

export const NODE_USER = 'system:node:';
const V1_FROM = 19;

/** Oldest first. */
export async function listKubeletCsrs({ api, minor }: ClusterClient): Promise<KubeletCsr[]> {
  const version = minor > 0 && minor < V1_FROM ? 'v1beta1' : 'v1';
  const all = await api.list(`/apis/certificates.k8s.io/${version}/certificatesigningrequests`, csrSchema);
  return all
    .filter(({ spec }) => spec.username?.startsWith(NODE_USER))
    .sort(
      // A creation time counts whole seconds, so the order of writes decides within one.
      ({ metadata: a }, { metadata: b }) =>
        (a.creationTimestamp ?? 0) - (b.creationTimestamp ?? 0) ||
        Number(a.resourceVersion) - Number(b.resourceVersion),
    )
    .map(({ metadata, spec, status }) => ({
      name: metadata.name,
      node: spec.username?.slice(NODE_USER.length) ?? '',
      usage: spec.usages?.includes('server auth') ? 'serving' : 'client',
      requestedAt: metadata.creationTimestamp ?? 0,
      pending: !status?.conditions?.length,
      approvedAt: status?.conditions?.find(({ type }) => type === 'Approved')?.lastUpdateTime,
      certificate: status?.certificate,
    }));
}
