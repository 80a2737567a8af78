import { readCertificates } from '../../input/certificates.ts';
import { readBounded } from '../../input/file.ts';
import { InputError, messageOf } from '../../model/errors.ts';
import { printable } from '../../model/text.ts';

/** Takes what `openssl x509 -fingerprint -sha256` prints, with or without its label and colons. */
export function parseFingerprint(text: string): string {
  const hex = text
    .trim()
    .toLowerCase()
    .replace(/^sha-?256( fingerprint)?[=:]/, '')
    .replace(/[:\s]/g, '');
  if (/^[0-9a-f]{64}$/.test(hex)) return hex;
  const sha1 = /^(sha1fingerprint=)?[0-9a-f]{40}$/.test(hex) ? ' This looks like SHA-1: add -sha256 to openssl.' : '';
  throw new InputError(`--fingerprint takes the 64 hex digits of a SHA-256 fingerprint.${sha1}`);
}

/** Of the leaf, where the file holds a chain. */
export function fingerprintOfFile(path: string): string | undefined {
  const bytes = readBounded(path, 'the certificate file');
  try {
    return readCertificates(bytes)[0]?.sha256;
  } catch (error) {
    throw new InputError(`${printable(path)} holds no certificate: ${messageOf(error)}`);
  }
}
