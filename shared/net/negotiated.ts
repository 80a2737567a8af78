import type { EphemeralKeyInfo, TLSSocket } from 'node:tls';
import type { Negotiated } from '../model/negotiated.ts';

/** Where OpenSSL's name of a group, in lower case, is not IANA's. */
const IANA_GROUPS: Record<string, string> = { prime256v1: 'secp256r1' };

/** Undefined until OpenSSL has taken up a cipher, and once the socket is closed. */
export function negotiatedOn(socket: TLSSocket): Negotiated[] | undefined {
  const [protocol, cipher] = [socket.getProtocol(), socket.getCipher()?.standardName];
  if (!protocol || !cipher) return undefined;
  return [{ protocol, cipher, keyExchange: keyExchangeOf(socket.getEphemeralKeyInfo() ?? {}) }];
}

function keyExchangeOf({ type, name, size }: Partial<EphemeralKeyInfo>): string {
  if (type === 'DH') return `DH-${size}`;
  // With no ephemeral key, the client sends the secret under the server's RSA key.
  if (name === undefined) return 'RSA';
  return IANA_GROUPS[name] ?? name.toLowerCase();
}
