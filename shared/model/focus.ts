import type { ProbeId } from './probe.ts';
import type { Instant } from './time.ts';

/** What a check asks of an observation beyond the usual. With no focus, an observation looks at everything. */
export interface Focus {
  previousCheckAt: Instant;
  /** Those that open findings rest on. */
  probes: ReadonlySet<ProbeId>;
  /** A replaced client certificate may still be in use. */
  clientCertificateInDoubt: boolean;
}
