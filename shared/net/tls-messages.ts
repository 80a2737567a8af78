import { type CipherGCMTypes, createDecipheriv, createHmac } from 'node:crypto';
import { subjectOfName } from '../input/distinguished-name.ts';

/** What a server sent in a handshake. */
export interface ServerMessages {
  /** DER, in the order in which they came. Empty if they could not be read. */
  certificates: Buffer[];
  /** The subjects of the CAs whose clients it accepts. Absent if it asked for no client certificate. */
  clientCas?: string[] | 'unreadable';
}

const RECORD = { changeCipherSpec: 20, handshake: 22, encrypted: 23 };
const MESSAGE = { serverHello: 2, certificate: 11, certificateRequest: 13 };
const CERTIFICATE_AUTHORITIES = 47;
/** More than a system's whole store of CAs. Each name that is new costs a parse. */
const MOST_CLIENT_CAS = 512;

/** The suites of TLS 1.3 that Node offers, by their number. */
const SUITES: Record<number, { cipher: string; hash: string; keyLength: number }> = {
  4865: { cipher: 'aes-128-gcm', hash: 'sha256', keyLength: 16 },
  4866: { cipher: 'aes-256-gcm', hash: 'sha384', keyLength: 32 },
  4867: { cipher: 'chacha20-poly1305', hash: 'sha256', keyLength: 32 },
};
const TAG_LENGTH = 16;

/**
 * Reads the server's side of a handshake. TLS 1.2 sends it in clear. TLS 1.3 encrypts it with the server's
 * handshake traffic secret. Whatever is cut off or damaged is left out, so this never throws.
 */
export function readServerMessages(received: Buffer, tls13Secret: Buffer | undefined): ServerMessages {
  const records = framesIn(received, 3, 2);
  const encryptedFrom = records.findIndex(
    ({ type }) => type === (tls13Secret ? RECORD.encrypted : RECORD.changeCipherSpec),
  );
  const clear = (encryptedFrom < 0 ? records : records.slice(0, encryptedFrom)).filter(
    ({ type }) => type === RECORD.handshake,
  );
  let messages = framesIn(Buffer.concat(clear.map(({ body }) => body)), 1, 3);
  const find = (wanted: number): Buffer | undefined => messages.findLast(({ type }) => type === wanted)?.body;
  if (tls13Secret) {
    const encrypted = records.filter(({ type }) => type === RECORD.encrypted);
    messages = framesIn(decrypt(encrypted, tls13Secret, find(MESSAGE.serverHello)), 1, 3);
  }
  const certificate = find(MESSAGE.certificate);
  const request = find(MESSAGE.certificateRequest);
  return {
    certificates: certificate ? certificatesIn(certificate, tls13Secret !== undefined) : [],
    clientCas: request && clientCasIn(request, tls13Secret !== undefined),
  };
}

interface Frame {
  type: number;
  header: Buffer;
  body: Buffer;
}

/** Records and messages both start with a type, and give their length at the end of a short header. */
function framesIn(bytes: Buffer, lengthAt: number, lengthSize: number): Frame[] {
  const frames: Frame[] = [];
  for (let at = 0; ; ) {
    const { value: body, end } = vectorAt(bytes, at + lengthAt, lengthSize) ?? {};
    if (!body || !end) return frames;
    frames.push({ type: bytes.readUInt8(at), header: bytes.subarray(at, end - body.length), body });
    at = end;
  }
}

/** Bytes that are preceded by their length. */
function vectorAt(bytes: Buffer, at: number, lengthSize: number): { value: Buffer; end: number } | undefined {
  const start = at + lengthSize;
  const end = start <= bytes.length ? start + bytes.readUIntBE(at, lengthSize) : Number.POSITIVE_INFINITY;
  return end <= bytes.length ? { value: bytes.subarray(start, end), end } : undefined;
}

/** RFC 8446, sections 5.2, 5.3 and 7.3. It stops at the first record that another key encrypted. */
function decrypt(records: readonly Frame[], secret: Buffer, serverHello: Buffer | undefined): Buffer {
  const sessionId = serverHello && vectorAt(serverHello, 34, 1);
  const suite = sessionId && sessionId.end + 2 <= serverHello.length && SUITES[serverHello.readUInt16BE(sessionId.end)];
  if (!suite) return Buffer.alloc(0);
  const expand = (name: string, length: number): Buffer => {
    const label = Buffer.from(`tls13 ${name}`);
    const info = Buffer.from([0, length, label.length, ...label, 0, 1]);
    return createHmac(suite.hash, secret).update(info).digest().subarray(0, length);
  };
  const [key, iv] = [expand('key', suite.keyLength), expand('iv', 12)];
  const parts: Buffer[] = [];
  try {
    for (const [sequence, { header, body }] of records.entries()) {
      const nonce = Buffer.from(iv);
      nonce.writeInt32BE(iv.readInt32BE(8) ^ sequence, 8);
      const decipher = createDecipheriv(suite.cipher as CipherGCMTypes, key, nonce, { authTagLength: TAG_LENGTH });
      decipher.setAAD(header).setAuthTag(body.subarray(-TAG_LENGTH));
      const padded = Buffer.concat([decipher.update(body.subarray(0, -TAG_LENGTH)), decipher.final()]);
      const typeAt = padded.findLastIndex((byte) => byte !== 0);
      if (padded[typeAt] === RECORD.handshake) parts.push(padded.subarray(0, typeAt));
    }
  } catch {
    // The handshake ended with the record before.
  }
  return Buffer.concat(parts);
}

/** In TLS 1.3 the list follows a context, and each certificate is followed by its extensions. */
function certificatesIn(message: Buffer, tls13: boolean): Buffer[] {
  const listAt = tls13 ? vectorAt(message, 0, 1)?.end : 0;
  const list = listAt === undefined ? undefined : vectorAt(message, listAt, 3)?.value;
  const certificates: Buffer[] = [];
  for (let at: number | undefined = 0; list && at !== undefined; ) {
    const entry = vectorAt(list, at, 3);
    if (entry) certificates.push(entry.value);
    at = entry && tls13 ? vectorAt(list, entry.end, 2)?.end : entry?.end;
  }
  return certificates;
}

/** A list that is damaged anywhere is not used at all, since a part of it would say that a CA is missing. */
function clientCasIn(request: Buffer, tls13: boolean): string[] | 'unreadable' {
  const list = tls13 ? authoritiesInExtensions(request) : authoritiesAfterAlgorithms(request);
  if (!list) return 'unreadable';
  const names: Buffer[] = [];
  for (let at = 0; at < list.length; ) {
    const name = vectorAt(list, at, 2);
    if (!name || names.push(name.value) > MOST_CLIENT_CAS) return 'unreadable';
    at = name.end;
  }
  try {
    return names.map(subjectOfName);
  } catch {
    return 'unreadable';
  }
}

/** The bytes of a vector with a length of two bytes, if nothing follows it. */
function lastVectorAt(bytes: Buffer, at: number | undefined): Buffer | undefined {
  const vector = at === undefined ? undefined : vectorAt(bytes, at, 2);
  return vector?.end === bytes.length ? vector.value : undefined;
}

/** RFC 5246, section 7.4.4: the types of certificate, the signature algorithms, then the CAs. */
function authoritiesAfterAlgorithms(request: Buffer): Buffer | undefined {
  const types = vectorAt(request, 0, 1);
  return lastVectorAt(request, types && vectorAt(request, types.end, 2)?.end);
}

/** RFC 8446, sections 4.3.2 and 4.2.4: a context, then extensions, of which one may hold the CAs. */
function authoritiesInExtensions(request: Buffer): Buffer | undefined {
  const extensions = lastVectorAt(request, vectorAt(request, 0, 1)?.end);
  if (!extensions) return undefined;
  for (let at = 0; at < extensions.length; ) {
    const extension = vectorAt(extensions, at + 2, 2);
    if (!extension) return undefined;
    if (extensions.readUInt16BE(at) === CERTIFICATE_AUTHORITIES) return lastVectorAt(extension.value, 0);
    at = extension.end;
  }
  return Buffer.alloc(0);
}
