import type { Area } from './area.ts';
import type { ProbeId } from './probe.ts';
import type { Remedy } from './remedy.ts';
import type { Instant } from './time.ts';

/** The certificate that an object's status is about. */
interface About {
  area: Area;
  namespace: string;
  component: string;
  /** Its name for people. */
  certificate: string;
  dependsOn: ProbeId[];
}

/** What cert-manager says of the next renewal of one Secret. */
export interface Renewal extends About {
  /** `namespace/name`. */
  secret: string;
  /** Some pod has the Secret. */
  mounted: boolean;
  /** Of what the Secret holds. */
  notAfter?: Instant;
  dueAt?: Instant;
  failure?: { at?: Instant; attempts: number };
  /** cert-manager's own words for a failure, or for what it is waiting for. */
  reason?: string;
  remedy: Remedy;
}

/** What the areas read in the status of objects. Each area has keys of its own. */
export interface ReportedSignals {
  webhookRenewals?: Renewal[];
  workloadRenewals?: Renewal[];
}
