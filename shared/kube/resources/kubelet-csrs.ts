import type { Instant } from '../../model/time.ts';
import type { ClusterClient } from '../connect.ts';
import { listCsrs, NODE_USER } from './csrs.ts';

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

export type KubeletUsage = 'client' | 'serving';

/** Oldest first. */
export async function listKubeletCsrs(cluster: ClusterClient): Promise<KubeletCsr[]> {
  const all = await listCsrs(cluster);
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
