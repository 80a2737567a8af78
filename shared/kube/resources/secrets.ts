import { sumBy } from 'es-toolkit/math/sumBy';
import * as z from 'zod';
import { readCertificates } from '../../input/certificates.ts';
import { keyFaultOf } from '../../input/private-key.ts';
import type { Certificate, Chain } from '../../model/certificate.ts';
import { messageOf } from '../../model/errors.ts';
import { LIMITS } from '../../model/limits.ts';
import type { KeyFault, TrustBundle } from '../../model/observation.ts';
import { clip, listed } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import { ProbeError } from '../../net/failure.ts';
import type { ClusterClient } from '../connect.ts';
import { type BundleMap, bundleMapSchema, casInBase64 } from './bundles.ts';
import { isObjectName, managedFields, maybe, namespaceName, strings, writeTime } from './fields.ts';
import { type Versioned, versionFields, versionOf } from './versions.ts';

/** A Secret or a ConfigMap, and one of its keys. */
export interface ObjectKey {
  namespace: string;
  name: string;
  key?: string;
}

export const USUAL_CERTIFICATE_KEY = 'tls.crt';
export const CA_KEY = 'ca.crt';

export function qualifiedName({ namespace, name }: ObjectKey): string {
  return `${namespace}/${name}`;
}

/** The Secret that an object refers to. Nothing if no Secret can have these names, which are whatever a tenant wrote. */
export function secretReference(namespace: string, name: string): ObjectKey | undefined {
  const isValid = namespaceName.safeParse(namespace).success && isObjectName(name);
  return isValid ? { namespace, name } : undefined;
}

export function objectPath(resource: string, { namespace, name }: ObjectKey): string {
  return `/api/v1/namespaces/${encodeURIComponent(namespace)}/${resource}/${encodeURIComponent(name)}`;
}

/** Annotations are not named here, so they are dropped: one of them can hold the whole key. */
const secretSchema = z.object({
  metadata: maybe(z.object({ labels: strings, managedFields, ...versionFields })),
  data: strings,
});

export interface SecretContents {
  chain: Chain;
  cas: Certificate[];
  keyFault?: KeyFault;
  labelKeys: string[];
  writtenAt?: Instant;
}

export async function readSecret(cluster: ClusterClient, secret: ObjectKey): Promise<SecretContents> {
  return (await readVersionedSecret(cluster, secret)).value;
}

/** The private key is compared with the certificate here, and only the answer leaves this function. */
export async function readVersionedSecret(
  { api, minor }: ClusterClient,
  secret: ObjectKey,
): Promise<Versioned<SecretContents>> {
  const { metadata, data = {} } = await api.get(objectPath('secrets', secret), secretSchema);
  checkSize(sumBy(Object.values(data), (value) => Buffer.byteLength(value, 'base64')));
  const bytesOf = (key: string): Buffer => Buffer.from(data[key] ?? '', 'base64');
  const key = certificateKeyIn(data, secret.key ?? USUAL_CERTIFICATE_KEY);
  const chain = certificatesUnder(key, bytesOf(key)).slice(0, LIMITS.chainLength) as Chain;
  const isPrivateKey = (name: string): boolean => bytesOf(name).includes('PRIVATE KEY');
  // One that is not named like the certificate, as MinIO's `private.key`, may as well be another certificate's.
  const isItsKey = (name: string): boolean => isPrivateKey(name) && keyFaultOf(chain[0], bytesOf(name)) === undefined;
  const privateKey =
    privateKeyNames(key).find((name) => Object.hasOwn(data, name)) ??
    (isPrivateKey(key) ? key : Object.keys(data).slice(0, MOST_NAMED).find(isItsKey));
  const fields = ['data', 'stringData'].map((field) => [field, key] as const);
  const value: SecretContents = {
    chain,
    cas: casInBase64(data[CA_KEY]),
    labelKeys: Object.keys(metadata?.labels ?? {}),
    keyFault: privateKey === undefined ? 'absent' : keyFaultOf(chain[0], bytesOf(privateKey)),
    writtenAt: writeTime(metadata?.managedFields, fields, minor),
  };
  return { value, version: versionOf([{ metadata }]) };
}

/** As in `tls.crt` and `tls.key`, `cert` and `key`, `cert.pem` and `key.pem`, or `web.pem` and `web-key.pem`. */
function privateKeyNames(certificateKey: string): string[] {
  const names = [
    certificateKey.replace(/(crt|cert|pem)$/, 'key'),
    certificateKey.replace(/ce?rt\.pem$/, 'key.pem'),
    certificateKey.replace(/\.pem$/, '-key.pem'),
  ];
  return names.filter((name) => name !== certificateKey);
}

/** Parsing certificates holds up every other cluster's check. */
function checkSize(bytes: number): void {
  if (bytes > LIMITS.secretBytes)
    throw new ProbeError('broken', `it is larger than the limit of ${LIMITS.secretBytes / 2 ** 20} MiB`);
}

function certificatesUnder(key: string, bytes: Buffer | string): Certificate[] {
  try {
    return readCertificates(bytes);
  } catch (error) {
    throw new ProbeError('broken', `its key ${clip(key, 60)} holds no certificate: ${messageOf(error)}`, {
      code: 'secret-holds-no-certificate',
    });
  }
}

const MOST_KEYS = 256;
const MOST_NAMED = 16;

/** Without `tls.crt`, the one key that holds a leaf certificate will do. */
function certificateKeyIn(data: Record<string, string>, wanted: string): string {
  if (Object.hasOwn(data, wanted)) return wanted;
  const keys = Object.keys(data).slice(0, MOST_KEYS);
  const leaves = keys.flatMap((key) => {
    try {
      const [first] = readCertificates(Buffer.from(data[key] ?? '', 'base64'));
      return first ? [{ key, ...first }] : [];
    } catch {
      return [];
    }
  });
  const candidates = leaves.some(({ isCa }) => !isCa)
    ? leaves.filter(({ isCa }) => !isCa)
    : leaves.filter(({ key }) => !/^ca\b/i.test(key));
  const [only] = candidates;
  if (wanted === USUAL_CERTIFICATE_KEY && only && candidates.every(({ sha256 }) => sha256 === only.sha256))
    return only.key;
  const has =
    keys.length > 0 ? `only ${listed(keys.slice(0, MOST_NAMED).map((key) => clip(key, 60)))}` : 'nor any other';
  throw new ProbeError('broken', `it has no key ${wanted}, ${has}`, { code: 'secret-lacks-key' });
}

const configMapSchema = z.object({ metadata: maybe(z.object({ managedFields })), data: strings });

/** The CAs in a ConfigMap. */
export async function readCaBundle(
  { api, minor }: ClusterClient,
  configMap: Required<ObjectKey>,
): Promise<TrustBundle> {
  const { metadata, data } = await api.get(objectPath('configmaps', configMap), configMapSchema);
  const text = data?.[configMap.key] ?? '';
  checkSize(text.length);
  return {
    location: qualifiedName(configMap),
    certificates: certificatesUnder(configMap.key, text),
    writtenAt: writeTime(metadata?.managedFields, [['data', configMap.key]], minor),
  };
}

export function readBundleMap({ api }: ClusterClient, configMap: ObjectKey): Promise<BundleMap> {
  return api.get(objectPath('configmaps', configMap), bundleMapSchema);
}
