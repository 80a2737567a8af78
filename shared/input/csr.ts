import { childrenOf, parseDer } from './der.ts';

const COMMON_NAME = '\x55\x04\x03';

/** The common name that a PEM certificate request asks for. node-forge's own reader fails on all keys but RSA. */
export function requestedCommonName(pem: string): string | undefined {
  try {
    const [info] = childrenOf(parseDer(Buffer.from(pem.replace(/-----[^-]*-----/g, ''), 'base64')));
    const attributes = childrenOf(childrenOf(info)[1]).flatMap(childrenOf).map(childrenOf);
    const value = attributes.find(([type]) => type?.value === COMMON_NAME)?.[1]?.value;
    return typeof value === 'string' ? value : undefined;
  } catch {
    return undefined;
  }
}
