import type { Chain } from './certificate.ts';
import type { Outcome } from './failure.ts';
import type { Instant } from './time.ts';

/** A load balancer as AWS describes it. */
export interface LoadBalancer {
  type: 'application' | 'network' | 'classic';
  name: string;
  /** A classic one has none. */
  arn?: string;
  /** In lower case. */
  dnsName: string;
  region: string;
  /** Only those that end TLS. */
  listeners: Outcome<Listener[]>;
}

export interface Listener {
  port: number;
  /** A classic balancer's has none. */
  arn?: string;
  /** The ARNs of its certificates, each once. The first is the default. */
  certificates: string[];
}

/** A certificate in ACM. */
export interface AcmCertificate {
  arn: string;
  type: 'public' | 'private' | 'imported';
  /** What a listener should serve. */
  chain: Chain;
  /** Such as `ISSUED`, `EXPIRED` or `REVOKED`. */
  status: string;
  /** When that chain was issued or imported. */
  changedAt?: Instant;
  /** ACM will renew it. */
  isRenewed: boolean;
  /** ACM's last attempt to renew it. */
  renewal?: {
    status: 'PENDING_AUTO_RENEWAL' | 'PENDING_VALIDATION' | 'SUCCESS' | 'FAILED';
    /** ACM's code, such as `CAA_ERROR`. */
    reason?: string;
    updatedAt?: Instant;
    /** The names that are not validated, each with the DNS record that ACM looks for, if it looks for one. */
    unvalidated: { name: string; record?: { name: string; value: string } }[];
  };
}
