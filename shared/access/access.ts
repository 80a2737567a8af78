import type { ClusterSource } from '../model/cluster.ts';
import type { Instant } from '../model/time.ts';
import type { ClientKeyPair } from '../net/handshake.ts';

/** The way into one cluster. It holds secrets: never log or store it. */
export interface Access {
  /** An https URL without a trailing slash. It may have a path prefix. */
  server: string;
  /** `tls-server-name`. */
  serverName?: string;
  /** PEM. Without it the system's CAs are trusted. */
  ca?: string;
  insecure: boolean;
  /** The http, https or socks5 proxy through which a host is reached, from `proxy-url` or the environment. */
  proxyFor(host: string, port: number): string | undefined;
  /** Fails with a message that is fit to show. May run an exec plugin, which the signal ends. */
  credential(signal: AbortSignal): Promise<Credential>;
  /** For the user, such as that verification is skipped. */
  warnings: string[];
}

export interface Credential {
  /** `authorization` and impersonation headers, with names in lower case. */
  headers: Record<string, string | string[]>;
  client?: ClientKeyPair;
  /** Present only where someone has to renew it: a stored certificate, or a stored token that has an expiry. */
  life?: { kind: 'client certificate' | 'token'; notBefore: Instant; notAfter: Instant };
}

/** Fails with a message that is fit to show. */
export type OpenAccess = (source: ClusterSource, signal: AbortSignal) => Promise<Access>;
