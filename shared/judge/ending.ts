import type { CertificateRef } from '../model/certificate.ts';
import type { RuleSettings } from '../model/rules.ts';
import type { Duration, Instant } from '../model/time.ts';

/** The end of a certificate or a credential that is in use and overdue, by the cluster's clock. */
export interface Ending {
  notAfter: Instant;
  /** Absent where only the end is known. */
  life?: Duration;
}

/** For a short life, the default of `criticalWithin` shrinks to this share of it. */
const LAST_SHARE = 0.05;

export function endingOf({ notBefore, notAfter }: Pick<CertificateRef, 'notBefore' | 'notAfter'>): Ending {
  return { notAfter, life: notAfter - notBefore };
}

/** When its finding turns critical. A time that the user has set is exact. */
export function criticalFrom({ notAfter, life }: Ending, defaults: RuleSettings, set?: RuleSettings): Instant {
  const usual = Math.min(defaults.criticalWithin ?? 0, LAST_SHARE * (life ?? Number.POSITIVE_INFINITY));
  return notAfter - (set?.criticalWithin ?? usual);
}
