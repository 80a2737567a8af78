import type { Ownership } from './area.ts';
import type { CertificateRef, TlsUsage } from './certificate.ts';
import type { Between } from './history.ts';
import type { Remedy } from './remedy.ts';
import type { Duration, Instant } from './time.ts';

/** A leaf whose end a forecast may tell of. */
export interface EndingLeaf extends Pick<CertificateRef, 'notBefore' | 'notAfter'> {
  /** These two are absent where only its dates are known. */
  sha256?: string;
  serial?: string;
  /** A public CA issued it, so the limits on the lifetime of public certificates apply. */
  isPublic?: true;
  /** For people: the first few replicas that serve it, or else where it is stored. */
  heldBy: string;
}

/** A renewal that a check saw, and that came before the old certificate ended. */
export interface SeenRenewal {
  at: Instant;
  /** How old the replaced certificate was. */
  age: Duration;
}

export function seenRenewal(from: CertificateRef, to: CertificateRef, when: Between): SeenRenewal | undefined {
  const isRenewal = to.sha256 !== from.sha256 && to.notAfter >= from.notAfter && when.earliest <= from.notAfter;
  return isRenewal ? { at: when.latest, age: when.latest - from.notBefore } : undefined;
}

export interface EndingCa extends CertificateRef {
  subject: string;
}

/**
 * A way in which a certificate can break. It holds for any period: a forecast decides whether it falls in the one that
 * is asked for. Its owner is whoever has to act.
 */
export type Hazard = Ownership & { certificate: string; component: string; evidence: string[]; cure: Remedy } & (
    | {
        risk: 'no-known-renewer';
        /** The first to end, where each replica has its own. `more` counts the others. */
        leaves: (EndingLeaf & Pick<LeafMemory, 'renewal'>)[];
        more?: number;
      }
    | { risk: 'restart-only'; leaf: EndingLeaf }
    /** `ca` is the first of its CAs to end. `leaf` is absent if none was seen. */
    | { risk: 'ca-ends-first'; leaf?: EndingLeaf; ca: EndingCa }
    /** With `isOldInUse` some replica or copy still has the predecessor. */
    | { risk: 'usage-lost'; loss: Loss; isOldInUse: boolean }
    /** `at` is the first moment at which the change can come by itself. `successor` is the new CA's SHA-256. */
    | { risk: 'ca-change'; summary: string; at: Instant; successor?: string }
  );

export type RiskId = Hazard['risk'];
export type HazardOf<R extends RiskId> = Extract<Hazard, { risk: R }>;

/** What clients can use a leaf for. */
export interface Purposes {
  usages?: TlsUsage[];
  /** DNS names and IP addresses. */
  names: string[];
}

/** What a leaf lacks of its predecessor's purposes. */
export interface Loss extends Required<Purposes> {
  at: Instant;
  /** The predecessor. */
  from: CertificateRef;
}

/** What is known of a leaf that is in use, and of how it came. */
export interface LeafMemory extends Partial<Purposes> {
  renewal?: SeenRenewal;
  loss?: Loss;
}

/** How one workload takes up a rotation. Absent once a running replica has reloaded, or new pods came in time. */
export interface Uptake {
  /**
   * Present while no running replica has been seen to load the present certificate. By the key of each replica that lacks
   * it, what identifies its process.
   */
  awaited?: Record<string, string>;
  /** The last rotation that outlasted its grace in that way, and when new pods ended it. */
  late?: { since: Instant; deadline: Instant; replacedAt?: Instant };
}

/** What is carried from one check to the next for one entry. */
export interface EntryOutlook {
  certificate: string;
  hazards?: Hazard[];
  /** By short fingerprint. */
  leaves?: Record<string, LeafMemory>;
  /** By the id of a server group. */
  uptake?: Record<string, Uptake>;
}

/** What a forecast is made from. Like the memory, it does not change in a check that finds nothing new. */
export interface Outlook {
  entries: EntryOutlook[];
  /** Those that an area knows of, and that belong to no entry. */
  hazards: Hazard[];
  /** The cluster's URL. */
  server?: string;
  /** Present if the way into the cluster is a kubeconfig. `cas` has the SHA-256 of each CA that it trusts. */
  kubeconfig?: { storedIn: string; cas: string[] };
}
