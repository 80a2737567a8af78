import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { readCertificates } from '../input/certificates.ts';
import { decodeText } from '../input/text.ts';
import type { Certificate } from '../model/certificate.ts';
import { InputError, messageOf } from '../model/errors.ts';
import type { Credential } from './access.ts';

/** Clean PEM for TLS, of a pair that belongs together. An error quotes neither. */
export function clientCertificate(
  cert: Buffer | string,
  key: Buffer | string,
): Required<Pick<Credential, 'client' | 'life'>> {
  let chain: Certificate[];
  try {
    chain = readCertificates(cert);
  } catch (error) {
    throw new InputError(`the client certificate cannot be read: ${messageOf(error)}`);
  }
  const privateKey = readKey(decodeText(key));
  const own = chain.find(({ pem }) => new X509Certificate(pem).checkPrivateKey(privateKey));
  if (!own) throw new InputError('the client key does not belong to the client certificate');
  const { notBefore, notAfter } = own;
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
    return createPrivateKey(pem.replace(/^[ \t]+|(?<![ \t])[ \t]+$/gm, ''));
  } catch {
    throw new InputError('the client key is not a private key in PEM');
  }
}
