import { X509Certificate } from 'node:crypto';
import QuickLRU from 'quick-lru';
import { toPem } from './pem.ts';

const LARGEST_CACHED = 1024;
const subjects = new QuickLRU<string, string>({ maxSize: 2048 });

function element(tag: number, ...parts: readonly Buffer[]): Buffer {
  const content = Buffer.concat(parts);
  const { length } = content;
  const size = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...size]), content]);
}

const sequence = (...parts: readonly Buffer[]): Buffer => element(0x30, ...parts);
const SERIAL = element(0x02, Buffer.from([1]));
const NO_ALGORITHM = sequence(element(0x06, Buffer.from([0])));
const NO_BITS = element(0x03, Buffer.from([0]));
const EPOCH = element(0x17, Buffer.from('700101000000Z'));

/**
 * A DER name, written as a certificate's `subject` is. Node reads a name only inside a certificate, so it is put in an
 * empty one. Throws whatever OpenSSL does.
 */
export function subjectOfName(der: Buffer): string {
  const key = der.toString('latin1');
  const known = subjects.get(key);
  if (known !== undefined) return known;
  const body = sequence(SERIAL, NO_ALGORITHM, sequence(), sequence(EPOCH, EPOCH), der, sequence(NO_ALGORITHM, NO_BITS));
  const { subject = '' } = new X509Certificate(toPem(sequence(body, NO_ALGORITHM, NO_BITS)));
  const line = subject.replaceAll('\n', ', ');
  if (der.length <= LARGEST_CACHED) subjects.set(key, line);
  return line;
}
