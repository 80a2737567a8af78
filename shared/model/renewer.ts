import type { TlsUsage } from './certificate.ts';
import type { ProbeId } from './probe.ts';
import type { Remedy } from './remedy.ts';
import { type Duration, HOUR, type Instant } from './time.ts';

/** Who issues the next certificate. */
export type Renewer =
  { kind: 'distribution' } | { kind: 'unknown' } | AddOnRenewer | CertManagerRenewer | ProviderRenewer;

/** A program that renews its own certificates, later than most. */
export interface AddOnRenewer {
  kind: 'add-on';
  name: string;
  /** The longest that it gives. */
  life: Duration;
  leftAtRenewal: Duration;
}

/** A cloud's service that renews the certificates it has issued, and says how that goes. */
export interface ProviderRenewer {
  kind: 'provider';
  name: string;
  /** Absent where its schedule is not known. */
  leftAtRenewal?: Duration;
  /** Why it does not renew the present certificate. `says` follows the certificate's name in a sentence. */
  obstacle?: { state: 'failed' | 'waiting'; says: string; since?: Instant };
}

/** An ACME order takes minutes. */
export const TIME_TO_ISSUE = HOUR;

/** What a Certificate's status says. Its dates are those of what the Secret holds. */
export interface CertManagerRenewer {
  kind: 'cert-manager';
  /** `namespace/name`. */
  secret: string;
  /** The Certificate, which is in the Secret's namespace. */
  certificate: { namespace: string; name: string };
  /** A pod mounts the Secret, or an object refers to it. */
  inUse: boolean;
  notBefore?: Instant;
  notAfter?: Instant;
  dueAt?: Instant;
  /** Its renewal policy is `Disabled`. */
  renewalIsOff?: boolean;
  state: SecretState;
  /** A new certificate has been asked for, and these dates are not yet its dates. */
  issuing?: { since?: Instant };
  /** Where nothing was ever issued, `at` is when the Certificate was made. */
  failure?: { at?: Instant; attempts: number };
  /** cert-manager's own words for a failure, or for what it is waiting for. */
  reason?: string;
  asksFor: Requested;
  remedy: Remedy;
  dependsOn: ProbeId[];
}

/**
 * What a Certificate's Secret holds. `temporary` is cert-manager's placeholder before the first issuance. With `missing`
 * and `replaced-by-temporary`, a certificate was issued and has been lost.
 */
export type SecretState = 'issued' | 'never-issued' | 'temporary' | 'missing' | 'replaced-by-temporary';

export function isFirstIssuance(state: SecretState): boolean {
  return state === 'never-issued' || state === 'temporary';
}

/** What a Certificate's spec asks its issuer for. */
export interface Requested {
  usages: TlsUsage[];
  /** DNS names and IP addresses. */
  names: string[];
}

/** Whether its Secret is in another namespace than the entry that refers to it. */
export function isOfOtherNamespace({ certificate }: CertManagerRenewer, entry: { namespace?: string }): boolean {
  return entry.namespace !== undefined && entry.namespace !== certificate.namespace;
}
