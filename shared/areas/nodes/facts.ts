import type { AreaFacts } from '../../judge/condition.ts';
import type { KubeletUsage } from '../../kube/resources/kubelet-csrs.ts';
import type { CertificateRef } from '../../model/certificate.ts';
import type { ClusterSignals } from '../../model/observation.ts';
import type { ObserverMemory } from '../../model/observer-memory.ts';
import type { ProbeId, ReplicaRef } from '../../model/probe.ts';
import type { Instant } from '../../model/time.ts';

export const KUBELET = 'kubelet';
export const KUBELET_SERVING = 'kubelet-serving';

export function kubeletRef(node: string): ReplicaRef {
  return { kind: 'on-node', component: KUBELET, node };
}

export const KUBELET_METRICS = { kind: 'list', type: 'KubeletMetrics', label: 'the metrics of kubelets' } as const;

/** A kubelet renews two certificates, each by CSRs of its own. */
export const KUBELET_USAGES: readonly KubeletUsage[] = ['client', 'serving'];

/** The latest serving certificate that was issued to a node. */
export interface IssuedCertificate extends CertificateRef {
  csr: string;
  /** By the cluster's clock. */
  requestedAt: Instant;
  /** By ours, and dated once, so that a clock which steps later cannot make it look recent. */
  issuedAt: Instant;
}

/** What a kubelet's metrics have shown of its failures to renew the certificate that it now has. */
export interface RenewalErrors {
  count: number;
  /** By the cluster's clock. Absent while it has no certificate. */
  notAfter?: Instant;
  /** The first and the last check that found a higher count than the look before, by our clock. */
  grew?: { first: Instant; last: Instant };
}

/** All by node name. */
export interface KubeletMemory {
  /** Kept because the cluster deletes a CSR an hour after it was issued. */
  issued: Record<string, IssuedCertificate>;
  /** Only of kubelets that have counted an error. */
  errors: Record<string, Partial<Record<KubeletUsage, RenewalErrors>>>;
  /** The last node whose metrics were read, where one check cannot read all. */
  readUpTo?: string;
}

export interface KubeletSignals extends Pick<KubeletMemory, 'issued' | 'errors'> {
  /** The certificates whose CSRs have been left waiting for approval. */
  awaitingApproval: { node: string; usage: KubeletUsage }[];
  /** The probe of the list of nodes. */
  listedBy: ProbeId;
}

export interface NodeSignals extends ClusterSignals {
  kubelets?: KubeletSignals;
}

export interface NodeObserverMemory extends ObserverMemory {
  kubelets?: KubeletMemory;
}

export type NodeFacts = AreaFacts<NodeSignals>;
