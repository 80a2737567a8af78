import type { Ownership } from './area.ts';
import type { CertificateRef } from './certificate.ts';
import type { Arrival } from './cluster.ts';
import type { Status } from './result.ts';
import type { RuleId, Severity } from './rules.ts';
import { DAY, type Duration, type Instant } from './time.ts';
import type { TrustEvent } from './trust.ts';

export const HISTORY_LIFE: Duration = 400 * DAY;

/** Something happened in this period, and checks cannot tell when. */
export interface Between {
  earliest: Instant;
  latest: Instant;
}

export type RestartCause = 'rotation' | 'upgrade' | 'redeployment' | 'apiserver-outage' | 'unknown';

export interface CheckStatus {
  status: Status;
  /** The cluster's API could not be read, so nothing was checked. */
  unseen: boolean;
  asleep: boolean;
}

interface OfCertificate extends Ownership {
  /** Unique in the cluster. */
  certificate: string;
  component: string;
}

export interface Renewal extends OfCertificate {
  replica: string;
  from: CertificateRef;
  to: CertificateRef;
  when: Between;
}

export type HistoryEvent =
  /**
   * Another certificate became the current one: the Secret changed or, with no Secret, replicas that
   * share a certificate began to serve a new one. Without `from` it is the first sight, and is a rotation
   * only if `underWay`. The grace clock starts at `when.latest`.
   */
  | (OfCertificate & {
      type: 'rotation';
      from?: CertificateRef;
      to: CertificateRef;
      when: Between;
      grace: Duration;
      arrival: Arrival;
      underWay?: boolean;
      /** The leaf stayed, and its intermediates changed. */
      chainOnly?: boolean;
    })
  /**
   * Every copy and replica was seen to hold `sha256`, the certificate of the last `rotation`. `when.earliest`
   * is the last check that saw one stale, or else the rotation's earliest moment. `deadline` is the end
   * of grace with the time given to an advancing rollout or a node under update. A rotation that is
   * overtaken by the next one has no such event.
   */
  | (OfCertificate & { type: 'reflected'; sha256: string; when: Between; deadline: Instant })
  /**
   * What a copy or replica holds has changed since the check before. `from` is empty at first sight
   * and `to` when it is forgotten. Only a sampled balancer holds several at once.
   */
  | (OfCertificate & {
      type: 'held';
      holder: string;
      stage: 'copy' | 'replica';
      from: CertificateRef[];
      to: CertificateRef[];
    })
  /** The certificate that was shown as `from` has the same source, and is a part of this one from here on. */
  | (OfCertificate & { type: 'merged'; from: string })
  /** A replica that has a certificate of its own, which no Secret holds, began to serve a new one. */
  | (Renewal & { type: 'renewal' })
  /** A replica began to serve a newer certificate. That is a renewal if the certificate never had a `rotation`. */
  | (Renewal & { type: 'possible-renewal' })
  | {
      type: 'restart';
      component: string;
      replica: string;
      /** When the present process started. */
      at: Instant;
      /** How many restarts since the check before, and the restart count now. */
      count: number;
      restarts: number;
      cause: RestartCause;
      detail?: string;
    }
  /** `cleared` ended while pending; `absorbed` became evidence of another finding. */
  | (Ownership & {
      type: 'finding';
      change: 'pending' | 'firing' | 'resolved' | 'cleared' | 'absorbed' | 'silenced';
      id: string;
      rule: RuleId;
      severity: Severity;
      component: string;
      certificate?: string;
      replicas: string[];
      summary: string;
      since: Instant;
      silencedBy?: string;
      /** With `resolved`: it was closed, and not seen to be repaired. */
      unrepaired?: boolean;
    })
  | TrustEvent
  /** The status changed. `before` is absent on a first check, and where it was not recorded. */
  | (CheckStatus & { type: 'status'; before?: CheckStatus })
  /** No check ran. */
  | { type: 'gap'; from: Instant; to: Instant }
  | { type: 'retired' };

/** All that one check of one cluster found changed. */
export interface HistoryRow {
  /** The version of the head that was committed with it. */
  version: number;
  at: Instant;
  /** Absent on a cluster's first check. */
  previousCheckAt?: Instant;
  /** The windows then in force. A `rotation` has the one that it was given. */
  grace: Record<'reload' | 'rollout', Duration>;
  events: HistoryEvent[];
}
