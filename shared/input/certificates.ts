import QuickLRU from 'quick-lru';
import type { Certificate } from '../model/certificate.ts';
import { InputError } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import type { Described } from './described.ts';
import { TOO_LARGE } from './file.ts';
import { pemBlocks, toPem } from './pem.ts';
import { isPkcs7, unpackPkcs7 } from './pkcs7.ts';
import { decodeText } from './text.ts';
import { describeCertificate, sha256Of } from './x509.ts';

const CERTIFICATE_LABEL = /^((X509 |TRUSTED )?CERTIFICATE|PKCS7|PKCS #7 SIGNED DATA|CMS)$/;
const LARGEST_CACHED = 16 * 1024;
const LARGEST_PKCS7 = 1024 * 1024;
/** Its certificates are shared between callers, so none may be changed. */
const cache = new QuickLRU<string, Certificate>({ maxSize: 4096 });

export function fromDer(der: Buffer, described?: Described): Certificate {
  const key = sha256Of(der);
  const known = cache.get(key);
  if (known) return known;
  // What one cluster's state says of a certificate is not kept for the others.
  const facts = described?.(key);
  if (facts) return { ...facts, pem: toPem(der) };
  const parsed = parse(der);
  if (der.length <= LARGEST_CACHED) cache.set(key, parsed);
  return parsed;
}

/**
 * Every certificate in PEM, DER or PKCS#7, once each, the leaf first. There is at least one.
 * An error never quotes the input, which may be a private key.
 */
export function readCertificates(bytes: Uint8Array | string, described?: Described): Certificate[] {
  if (bytes.length > LIMITS.fileBytes) throw new InputError(`it is ${TOO_LARGE}`);
  const values = typeof bytes !== 'string' && isDer(bytes) ? splitDer(Buffer.from(bytes)) : fromText(decodeText(bytes));
  const distinct = new Map<string, Certificate>();
  for (const der of values.flatMap(unpacked)) {
    const parsed = fromDer(der, described);
    distinct.set(parsed.sha256, parsed);
  }
  if (distinct.size === 0) throw new InputError('it is a PKCS#7 bundle with no certificate');
  return leafFirst([...distinct.values()]);
}

function parse(der: Buffer): Certificate {
  const length = derLength(der);
  if (length > der.length) throw new InputError('a certificate in it is cut off');
  try {
    return describeCertificate(toPem(der.subarray(0, length)));
  } catch {
    throw new InputError('it is damaged, or is not an X.509 certificate');
  }
}

/** A SEQUENCE with a long or open length. No text starts that way. */
function isDer([tag, length = 0]: Uint8Array): boolean {
  return tag === 0x30 && length >= 0x80 && length <= 0x84;
}

function derLength(der: Buffer): number {
  const size = isDer(der) ? der.readUInt8(1) - 0x80 : 0;
  if (size === 0) return der.length;
  return der.length < 2 + size ? Number.POSITIVE_INFINITY : 2 + size + der.readUIntBE(2, size);
}

function splitDer(bytes: Buffer): Buffer[] {
  const values: Buffer[] = [];
  let rest = bytes;
  while (isDer(rest) && values.length <= LIMITS.listItems) {
    values.push(rest.subarray(0, derLength(rest)));
    rest = rest.subarray(derLength(rest));
  }
  if (!/^[\s\0]*$/.test(rest.toString('latin1'))) throw new InputError('it is damaged or cut off after its first part');
  return values;
}

function fromText(text: string): Buffer[] {
  const blocks = pemBlocks(text);
  const values = blocks.filter(({ label }) => CERTIFICATE_LABEL.test(label)).map((block) => block.der());
  if (values.length > 0) return values;
  const holds = (kind: string): boolean => blocks.some(({ label }) => label.endsWith(kind));
  if (holds('PRIVATE KEY')) throw new InputError('it holds a private key and no certificate');
  if (holds('REQUEST')) throw new InputError('it holds a signing request and no certificate');
  if (text.trim() === '') throw new InputError('it is empty');
  if (text.startsWith('LS0tLS1')) throw new InputError('it is PEM that was encoded as base64 once too often');
  throw new InputError('it holds no certificate in PEM, DER or PKCS#7');
}

function unpacked(der: Buffer): Buffer[] {
  if (!isPkcs7(der)) return [der];
  if (der.length > LARGEST_PKCS7) throw new InputError('it is a PKCS#7 bundle larger than the limit of 1 MiB');
  try {
    return unpackPkcs7(der);
  } catch {
    throw new InputError('it is a PKCS#7 bundle that is damaged or cut off');
  }
}

/** The leaf, then its issuers in turn, then the rest. Of several leaves the first in the file is the leaf. */
function leafFirst(all: Certificate[]): Certificate[] {
  const issuers = new Set(all.map(({ subject, issuer }) => (subject === issuer ? undefined : issuer)));
  const height = ({ isCa, subject, issuer }: Certificate): number =>
    (isCa ? 4 : 0) + (issuers.has(subject) ? 2 : 0) + (isCa && subject === issuer ? 1 : 0);
  const bySubject = new Map(all.toReversed().map((parsed) => [parsed.subject, parsed]));
  const chain = new Set<Certificate>();
  let next = all.toSorted((a, b) => height(a) - height(b))[0];
  while (next && !chain.has(next)) {
    chain.add(next);
    next = bySubject.get(next.issuer);
  }
  return [...new Set([...chain, ...all])];
}
