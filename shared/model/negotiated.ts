import { byText } from './text.ts';

/** What one handshake agreed on. It depends on what rotawatch offered, and does not show all that a server supports. */
export interface Negotiated {
  /** Such as `TLSv1.3`. */
  protocol: string;
  /** IANA's name of the cipher suite. */
  cipher: string;
  /** IANA's name of the group, such as `x25519`. `RSA` for key transport, and `DH-2048` for a server's own group. */
  keyExchange: string;
}

export function negotiatedText({ protocol, cipher, keyExchange }: Negotiated): string {
  return `${protocol} ${cipher} ${keyExchange}`;
}

export function negotiatedFromText(text: string): Negotiated {
  const [protocol = '', cipher = '', keyExchange = ''] = text.split(' ');
  return { protocol, cipher, keyExchange };
}

/** In a fixed order, so that two checks that see the same store the same. Undefined if there is none. */
export function distinctNegotiated(all: readonly Negotiated[]): Negotiated[] | undefined {
  if (all.length < 2) return all.length > 0 ? [...all] : undefined;
  const byKey = new Map(all.map((each) => [negotiatedText(each), each]));
  return [...byKey].sort(([a], [b]) => byText(a, b)).map(([, each]) => each);
}
