import type { AreaFacts } from '../../judge/condition.ts';
import type { ClusterSignals } from '../../model/observation.ts';
import type { ProbeId } from '../../model/probe.ts';
import type { Step } from '../../model/remedy.ts';
import type { Instant } from '../../model/time.ts';

/** A certificate that a Gateway or a Route refers to, and that its controller says it cannot use. */
export interface RefusedCertificate {
  /** For people, such as `Route shop/store`. */
  object: string;
  namespace: string;
  component: string;
  certificate: string;
  says: string;
  /** When its status began to say so. */
  since?: Instant;
  /** The command that shows the object's status. */
  describe: Step;
  dependsOn: ProbeId[];
}

export interface IngressSignals extends ClusterSignals {
  refusedCertificates?: RefusedCertificate[];
}

export type IngressFacts = AreaFacts<IngressSignals>;
