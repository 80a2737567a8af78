import { renameSync, writeFileSync } from 'node:fs';
import { type Certificate, chain } from './pki.ts';

/** No reader sees half of the new text. */
export function replaceFile(path: string, text: string): void {
  writeFileSync(`${path}.new`, text, { mode: 0o600 });
  renameSync(`${path}.new`, path);
}

/** Certificate and key share a file, so that a reload never finds half a pair and logs an error. */
export function writeKeyPair(path: string, certificate: Certificate): void {
  replaceFile(path, chain(certificate) + certificate.key);
}
