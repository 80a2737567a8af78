import { chainIn } from '../../discover/stored.ts';
import type { ClientConfig } from '../../kube/resources/webhooks.ts';
import type { Certificate } from '../../model/certificate.ts';

/** Where the apiserver calls a server, and what it trusts there. */
export interface CalledAt extends Pick<ClientConfig, 'service'> {
  /** Without its path and query, which can hold a token. */
  url?: string;
  /** Those of its `caBundle`. */
  cas: Certificate[];
}

/** Nothing if it names no server. */
export function calledAt({ service, url = '', caBundle = '' }: Partial<ClientConfig> = {}): CalledAt | undefined {
  if (!service && !url) return undefined;
  return { service, url: URL.canParse(url) ? new URL(url).origin : undefined, cas: casIn(caBundle) };
}

const MOST_CAS = 256;

/** As Go reads a bundle: only PEM, and a damaged block is passed over. */
function casIn(base64: string): Certificate[] {
  const blocks = Buffer.from(base64, 'base64')
    .toString('latin1')
    .match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  return (blocks ?? []).slice(0, MOST_CAS).flatMap((block) => chainIn(block) ?? []);
}
