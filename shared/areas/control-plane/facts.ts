import type { AreaFacts } from '../../judge/condition.ts';
import type { WaitingCsr } from '../../kube/resources/csrs.ts';
import type { CertificateRef } from '../../model/certificate.ts';
import type { Memory } from '../../model/memory.ts';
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

export interface ControlPlaneSignals extends ClusterSignals {
  /** Oldest first. */
  csrs?: Probed<WaitingCsr[]>;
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
