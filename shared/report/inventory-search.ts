import { hostIn, nameParts, type SearchText, serialKey } from '../input/search-text.ts';
import { nameMatches } from '../model/certificate.ts';
import type { InventoryItem } from './inventory.ts';

export interface Match {
  /** The value of `--find`. */
  text: string;
  by: 'serial' | 'fingerprint' | 'key' | 'host' | 'issuer';
}

/** The values that find this leaf. */
export function matchesOf(item: InventoryItem, searched: readonly SearchText[]): Match[] {
  const serial = serialKey(item.serial);
  const hosts = hostsOf(item);
  const issuer = nameParts(item.issuer ?? '');
  const bareIssuer = issuer.flatMap((part) => /^(?:cn|o)=(.*)/.exec(part)?.[1] ?? []);

  const matchedBy = ({ serials, hash, host, issuer: parts = [] }: SearchText): Match['by'] | undefined => {
    if (serials.includes(serial)) return 'serial';
    if (hash && item.sha256.startsWith(hash)) return 'fingerprint';
    if (hash && item.keySha256?.startsWith(hash)) return 'key';
    if (host && hosts.some((own) => nameMatches(own, host) || nameMatches(host, own))) return 'host';
    const isIssuer = parts.length > 0 && parts.every((part) => issuer.includes(part) || bareIssuer.includes(part));
    return isIssuer ? 'issuer' : undefined;
  };
  return searched.flatMap((each) => {
    const by = matchedBy(each);
    return by ? { text: each.text, by } : [];
  });
}

/** Its names, and the addresses that serve it, which may be given a certificate that lacks their name. */
function hostsOf({ names, subject, servedBy }: InventoryItem): string[] {
  const commonNames = nameParts(subject ?? '').flatMap((part) => /^cn=(.*)/.exec(part)?.[1] ?? []);
  return [...(names.length > 0 ? names : commonNames), ...servedBy.flatMap((replica) => hostIn(replica) ?? [])];
}
