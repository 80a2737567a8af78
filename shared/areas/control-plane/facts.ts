import type { AreaFacts } from '../../judge/condition.ts';
import type { WaitingCsr } from '../../kube/resources/csrs.ts';
import type { Certificate, CertificateRef } from '../../model/certificate.ts';
import type { Memory } from '../../model/memory.ts';
import type { NextCa } from '../../model/next-ca.ts';
import type { ClusterSignals } from '../../model/observation.ts';
import type { Probed } from '../../model/probe.ts';
import type { Duration, Instant } from '../../model/time.ts';

/** A replaced client certificate that is not yet known to be out of use. */
export interface SupersededClientCertificate {
  /** The certificate's id. */
  certificate: string;
  old: CertificateRef;
  since: Instant;
  grace: Duration;
  /** Absent until the copy has followed the source. */
  deadline?: Instant;
  quietFor: Duration;
  /** The histogram bucket that it enters next, and whether other clients keep that one busy. */
  next?: { le: number; busy: boolean };
  /** A bucket that other clients use, so that its rise says nothing about this certificate. */
  crowded?: number;
  certainty?: 'likely' | 'possible';
}

export interface ClientMemory {
  superseded: SupersededClientCertificate[];
  /** Each apiserver's histogram at the check before, kept only while it can tell something. */
  histograms?: Record<string, { processStart?: Instant; counts: number[] }>;
}

/** What EKS says of a cluster's CAs. */
export interface EksCas {
  cluster: string;
  region?: string;
  bundle: Certificate[];
  /** A process keeps the bundle for a while. By our clock. */
  bundleReadAfter: Instant;
  next: Probed<NextCa | undefined>;
}

export interface ControlPlaneSignals extends ClusterSignals {
  /** Oldest first. */
  csrs?: Probed<WaitingCsr[]>;
  eksCas?: EksCas;
}

export interface ControlPlaneMemory extends Memory {
  clients?: ClientMemory;
  /** The names of unanswered CSRs that a later, issued one has replaced. */
  replacedCsrs?: string[];
}

export type ControlPlaneFacts = AreaFacts<ControlPlaneSignals, ControlPlaneMemory>;

/** A replaced client certificate may still be in use, and only the apiservers' whole metrics can show that. */
export function needsClientExpiry({ clients }: ControlPlaneMemory): boolean {
  return clients !== undefined && clients.superseded.length > 0;
}
