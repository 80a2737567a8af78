import type { Certificate, Chain } from './certificate.ts';
import type { ProbeId } from './probe.ts';
import type { Remedy } from './remedy.ts';
import type { Duration, Instant } from './time.ts';

/** A pod that has a short-lived leaf of its own, and renews it by itself. */
export interface LeafHolder {
  /** For the `dependsOn` of a finding about its leaf, which has it asked in every check. It is never recorded. */
  probe: ProbeId;
  namespace: string;
  name: string;
  /** The probes that found it. */
  dependsOn: ProbeId[];
  /** The roots that it trusts, or `with-leaf` if it gets the current ones with each new leaf. */
  roots: Certificate[] | 'with-leaf' | 'unknown';
  /** The process that keeps its leaf. */
  keeper: {
    /** For people, as in `Deployment shop/web`. */
    workload: string;
    /** The leaf is no older. Absent while the process does not run. */
    startedAt: Instant | undefined;
    readLog(): Remedy;
    restart(): Remedy;
  };
}

/** The leaves that a `signing` certificate has issued. They are too many to follow, so none of this is remembered. */
export interface IssuedLeaves {
  /** How long a leaf lasts. */
  life: Duration;
  holders: LeafHolder[];
  /** By a holder's probe, what the few that this check asked have shown. */
  chains: ReadonlyMap<ProbeId, Chain>;
}
