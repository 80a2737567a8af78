import * as z from 'zod';
import { digestOf } from '../../input/digest.ts';
import type { SkipReason } from '../../model/probe.ts';
import type { Instant } from '../../model/time.ts';
import type { Address } from '../../net/address.ts';
import { instant, isIgnored, maybe, objectName, strings, text } from './fields.ts';

export interface Kubelet {
  node: string;
  /** When its Node was made. */
  joinedAt: Instant;
  /** EKS runs it, on Fargate or in Auto Mode. */
  isRunByProvider: boolean;
  /** Absent while its node is not ready, is being deleted, or names no address and port. */
  address?: Address;
  /** As in `v1.34.3`. */
  version: string;
  /** Changes when the node is replaced, reboots, is upgraded or becomes ready again. */
  life: string;
  /** Why it is not asked, although its node stays. */
  skipped?: SkipReason;
}

/** A provider that stands for a node, and is no kubelet. */
export interface VirtualNode {
  node: string;
  isVirtual: true;
}

/** A Node is tens of kilobytes, of which only this much outlives its page. */
export const kubeletSchema: z.ZodType<Kubelet | VirtualNode> = z
  .object({
    metadata: z.object({
      name: objectName,
      labels: strings,
      annotations: strings,
      creationTimestamp: instant,
      deletionTimestamp: instant,
    }),
    status: maybe(
      z.object({
        conditions: maybe(
          z.array(z.object({ type: z.string(), status: z.string(), lastTransitionTime: maybe(z.string()) })),
        ),
        addresses: maybe(z.array(z.object({ type: z.string(), address: text }))),
        daemonEndpoints: maybe(z.object({ kubeletEndpoint: maybe(z.object({ Port: maybe(z.number()) })) })),
        nodeInfo: maybe(z.object({ kubeletVersion: maybe(text), bootID: maybe(text) })),
      }),
    ),
  })
  .transform(({ metadata, status }): Kubelet | VirtualNode => {
    if (metadata.labels?.type === 'virtual-kubelet') return { node: metadata.name, isVirtual: true };
    const ready = status?.conditions?.find((each) => each.type === 'Ready' && each.status === 'True');
    const addressOfType = (wanted: string): string | undefined =>
      status?.addresses?.find(({ type }) => type === wanted)?.address;
    const host = addressOfType('InternalIP') ?? addressOfType('ExternalIP');
    const port = status?.daemonEndpoints?.kubeletEndpoint?.Port;
    const address = ready && host && port ? { host, port } : undefined;
    const unready = address || metadata.deletionTimestamp ? undefined : 'not-ready';
    return {
      node: metadata.name,
      joinedAt: metadata.creationTimestamp ?? 0,
      isRunByProvider: ['fargate', 'auto'].includes(metadata.labels?.['eks.amazonaws.com/compute-type'] ?? ''),
      address: metadata.deletionTimestamp ? undefined : address,
      skipped: isIgnored(metadata) ? 'annotation' : unready,
      version: status?.nodeInfo?.kubeletVersion ?? '',
      life: digestOf([metadata.creationTimestamp, status?.nodeInfo, ready?.lastTransitionTime]),
    };
  });
