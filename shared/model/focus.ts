import type { Area } from './area.ts';
import type { ProbeId } from './probe.ts';
import type { Instant } from './time.ts';

/** What a check asks of an observation beyond the usual. With no focus, an observation looks at everything. */
export interface Focus {
  previousCheckAt: Instant;
  /** Those that open findings rest on. */
  probes: ReadonlySet<ProbeId>;
  /** The ids of those whose replicas do not all have the current one. */
  certificates: ReadonlySet<string>;
  /** A replaced client certificate may still be in use. */
  clientCertificateInDoubt: boolean;
}

/** What some findings rest on. */
export interface Grounds {
  areas: ReadonlySet<Area>;
  components: ReadonlySet<string>;
  probes: ReadonlySet<ProbeId>;
}
