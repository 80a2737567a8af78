import { hash, type KeyObject, X509Certificate } from 'node:crypto';
import { type Certificate, canonicalIp, type TlsUsage } from '../model/certificate.ts';
import type { Instant } from '../model/time.ts';
import { describeSigning } from './x509-fields.ts';

const IP_PREFIX = 'IP Address:';
const MONTHS = 'JanFebMarAprMayJunJulAugSepOctNovDec';

export function sha256Of(bytes: Buffer | string): string {
  return hash('sha256', bytes);
}

/** Throws whatever OpenSSL does. Takes PEM, because in DER Node would first look for a PEM block inside it. */
export function describeCertificate(pem: string): Certificate {
  const x509 = new X509Certificate(pem);
  const subject = attributes(x509.subject);
  const commonName = subject.flatMap((part) => part.split(' + ')).findLast((part) => part.startsWith('CN='));
  const altNames = x509.subjectAltName?.split(', ') ?? [];
  return {
    sha256: sha256Of(x509.raw),
    serial: x509.serialNumber === '0' ? '00' : x509.serialNumber.toUpperCase(),
    notBefore: instantOf(x509.validFrom),
    notAfter: instantOf(x509.validTo),
    subject: subject.join(', '),
    issuer: attributes(x509.issuer).join(', '),
    commonName: commonName && unescaped(commonName.slice(3)),
    dnsNames: dnsNamesOf(altNames),
    ipAddresses: altNames.flatMap(
      (entry) => (entry.startsWith(IP_PREFIX) && canonicalIp(entry.slice(IP_PREFIX.length))) || [],
    ),
    isCa: x509.ca,
    ...describeKey(x509),
    usages: usagesOf(x509.keyUsage),
    ...describeSigning(x509.raw),
    pem,
  };
}

const EXTENDED_KEY_USAGES = { server: '1.3.6.1.5.5.7.3.1', client: '1.3.6.1.5.5.7.3.2', any: '2.5.29.37.0' };

/** What Node calls `keyUsage` is the extended one. */
function usagesOf(extended: readonly string[] = [EXTENDED_KEY_USAGES.any]): TlsUsage[] {
  const allowsAny = extended.includes(EXTENDED_KEY_USAGES.any);
  return (['server', 'client'] as const).filter((usage) => allowsAny || extended.includes(EXTENDED_KEY_USAGES[usage]));
}

/** The same for a certificate's public key and for the one that is derived from its private key. */
export function keyIdOf(publicKey: KeyObject): string {
  return sha256Of(publicKey.export({ type: 'spki', format: 'der' }));
}

export const UNKNOWN_KEY_TYPE = 'unknown';
const CURVE_NAMES: Record<string, string> = { prime256v1: 'P-256', secp384r1: 'P-384', secp521r1: 'P-521' };

function describeKey(x509: X509Certificate): Pick<Certificate, 'keyId' | 'keyType' | 'keyFamily'> {
  let key: KeyObject;
  try {
    key = x509.publicKey;
  } catch {
    // A bundle may hold a CA whose algorithm this OpenSSL lacks. Its dates and names can still be read.
    return { keyId: sha256Of(x509.raw), keyFamily: 'other', keyType: UNKNOWN_KEY_TYPE };
  }
  const keyId = keyIdOf(key);
  const { asymmetricKeyType: type = UNKNOWN_KEY_TYPE, asymmetricKeyDetails: { modulusLength, namedCurve = '' } = {} } =
    key;
  if (type === 'rsa' || type === 'rsa-pss')
    return { keyId, keyFamily: 'RSA', keyType: `${type.toUpperCase()} ${modulusLength}` };
  if (type === 'ec') return { keyId, keyFamily: 'ECDSA', keyType: `ECDSA ${CURVE_NAMES[namedCurve] ?? namedCurve}` };
  return { keyId, keyFamily: 'other', keyType: type.replace(/^ed/, 'Ed') };
}

function attributes(name: string | undefined): string[] {
  return name ? name.split('\n') : [];
}

function unescaped(value: string): string {
  return value.replace(/\\([0-9A-F]{2}|.)/g, (_, code: string) =>
    code.length === 2 ? String.fromCharCode(Number.parseInt(code, 16)) : code,
  );
}

/** Node writes an entry that holds a comma or a quote as a JSON string, with its commas escaped. */
function dnsNamesOf(altNames: readonly string[]): string[] {
  return altNames
    .filter((entry) => entry.startsWith('DNS:'))
    .map((entry) => (entry[4] === '"' ? (JSON.parse(entry.slice(4)) as string) : entry.slice(4)).toLowerCase());
}

/** `Date.parse` would read the year 1, which is Go's zero time, as 2001. */
function instantOf(text: string): Instant {
  const [, month = '', day = '', time, year = ''] = /^(\w{3}) +(\d+) (\d\d:\d\d:\d\d)\S* (\d+)/.exec(text) ?? [];
  const number = String(MONTHS.indexOf(month) / 3 + 1);
  const instant = Date.parse(`${year.padStart(4, '0')}-${number.padStart(2, '0')}-${day.padStart(2, '0')}T${time}Z`);
  if (Number.isNaN(instant)) throw new RangeError('not a date');
  return instant;
}
