import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { resolve } from 'node:path';
import { readCertificates } from '../input/certificates.ts';
import { readBounded } from '../input/file.ts';
import { decodeBase64, decodeText } from '../input/text.ts';
import { InputError, messageOf } from '../model/errors.ts';
import type { Credential } from './access.ts';
import { entryError, type KubeconfigEntry } from './entries.ts';

export type ClientCertificate = NonNullable<Credential['client']>;
type Life = NonNullable<Credential['life']>;

/** What an entry gives either as a file, under `key`, or inline, under `key-data`. */
export function fileOrData<Key extends string>(
  entry: KubeconfigEntry,
  body: Partial<Record<Key | `${Key}-data`, string | undefined>>,
  key: Key,
): Buffer | undefined {
  const [file, data] = [body[key], body[`${key}-data`]];
  if (file && data) throw entryError(entry, key, `it has both ${key} and ${key}-data; remove one`);
  if (file) return entryFile(entry, key, file);
  if (!data) return undefined;
  const bytes = decodeBase64(data);
  if (bytes && !/^(REDACTED|DATA\+OMITTED)$/.test(data)) return bytes;
  throw entryError(entry, `${key}-data`, `${key}-data ${bytes ? REDACTED : 'is not base64'}`);
}

export const REDACTED = 'was blanked by "kubectl config view"; run that again with --raw';

export function entryFile(entry: KubeconfigEntry, key: string, file: string): Buffer {
  try {
    return readBounded(resolve(entry.folder, file), key);
  } catch (error) {
    throw entryError(entry, key, messageOf(error));
  }
}

/** Clean PEM for TLS, of a pair that belongs together. An error quotes neither. */
export function clientCertificate(
  cert: Buffer | string,
  key: Buffer | string,
): { client: ClientCertificate; life: Life } {
  let chain: ReturnType<typeof readCertificates>;
  try {
    chain = readCertificates(cert);
  } catch (error) {
    throw new InputError(`the client certificate cannot be read: ${messageOf(error)}`);
  }
  const privateKey = readKey(decodeText(key));
  const own = chain.find(({ pem }) => new X509Certificate(pem).checkPrivateKey(privateKey));
  if (!own) throw new InputError('the client key does not belong to the client certificate');
  const { notBefore, notAfter } = own.certificate;
  return {
    client: {
      cert: [...new Set([own, ...chain])].map(({ pem }) => pem).join(''),
      key: privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(),
    },
    life: { kind: 'client certificate', notBefore, notAfter },
  };
}

function readKey(pem: string): KeyObject {
  if (/BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED/.test(pem)) throw new InputError('the client key is encrypted');
  try {
    return createPrivateKey(
      pem
        .split('\n')
        .map((line) => line.trim())
        .join('\n'),
    );
  } catch {
    throw new InputError('the client key is not a private key in PEM');
  }
}

/** The dates that a JSON Web Token states. Other tokens have none. */
export function tokenDates(token: string): { notBefore?: number; notAfter?: number } {
  try {
    const { iat, nbf, exp } = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
    const instant = (seconds: unknown): number | undefined =>
      typeof seconds === 'number' && seconds > 0 && seconds < 1e12 ? seconds * 1000 : undefined;
    return { notBefore: instant(iat ?? nbf), notAfter: instant(exp) };
  } catch {
    return {};
  }
}
