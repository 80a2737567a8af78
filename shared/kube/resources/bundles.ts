import QuickLRU from 'quick-lru';
import * as z from 'zod';
import { readCertificates } from '../../input/certificates.ts';
import { sha256Of } from '../../input/x509.ts';
import type { Certificate } from '../../model/certificate.ts';
import type { Instant } from '../../model/time.ts';
import { managedFields, maybe, objectName, strings, text, writeTime } from './fields.ts';
import { versionFields } from './versions.ts';

/** Thousands of namespaces hold the same text. */
const parsed = new QuickLRU<string, Certificate[]>({ maxSize: 64 });

/** A bundle that is missing or damaged gives its readers no CA to trust. */
export function casIn(pem: string | undefined): Certificate[] {
  const key = sha256Of(pem ?? '');
  let cas = parsed.get(key);
  try {
    cas ??= readCertificates(pem ?? '');
  } catch {
    cas = [];
  }
  parsed.set(key, cas);
  return cas;
}

export function casInBase64(encoded: string | undefined): Certificate[] {
  return casIn(Buffer.from(encoded ?? '', 'base64').toString());
}

export const bundleMapSchema = z.object({
  metadata: z.object({
    name: objectName,
    namespace: objectName,
    labels: strings,
    annotations: strings,
    managedFields,
    ...versionFields,
  }),
  data: strings,
});

export type BundleMap = z.output<typeof bundleMapSchema>;

export interface BundleContents {
  cas: Certificate[];
  writtenAt?: Instant;
}

/** The CAs under some keys of a ConfigMap, each once. */
export function bundleIn({ metadata, data }: BundleMap, keys: readonly string[], minor: number): BundleContents {
  const cas = keys.flatMap((key) => casIn(data && Object.hasOwn(data, key) ? data[key] : undefined));
  const fields = keys.map((key) => ['data', key] as const);
  return {
    cas: [...new Map(cas.map((ca) => [ca.sha256, ca])).values()],
    writtenAt: writeTime(metadata.managedFields, fields, minor),
  };
}

const keyed = z.object({ name: maybe(objectName), key: maybe(text) });

/** trust-manager's kind `Bundle`. */
export const trustManagerBundleSchema = z.object({
  metadata: z.object({ name: objectName }),
  spec: z.object({
    sources: z.array(z.object({ configMap: maybe(keyed), inLine: maybe(z.string()) })),
    target: maybe(z.object({ configMap: maybe(z.object({ key: text })) })),
  }),
});

export type TrustManagerBundle = z.output<typeof trustManagerBundleSchema>;
