import { type Api, ignoring, type Json, upsert } from './api.ts';
import { base64 } from './kubeconfig.ts';
import { type Certificate, chain } from './pki.ts';

export interface Named {
  namespace: string;
  name: string;
}

export function corePath(plural: string, { namespace, name }: { namespace: string; name?: string }): string {
  return `/api/v1/namespaces/${namespace}/${plural}${name ? `/${name}` : ''}`;
}

export async function ensureNamespace(api: Api, name: string): Promise<void> {
  await api('POST', '/api/v1/namespaces', { metadata: { name } }).catch(ignoring(409));
}

/** Creates or changes a Secret of type `kubernetes.io/tls`. `data` is plain text. */
export function writeTlsSecret(
  api: Api,
  { namespace, name }: Named,
  certificate: Certificate,
  { data = {}, annotations }: { data?: Record<string, string>; annotations?: Record<string, string> } = {},
): Promise<Json> {
  const texts = { 'tls.crt': chain(certificate), 'tls.key': certificate.key, ...data };
  return upsert(api, corePath('secrets', { namespace }), {
    metadata: { name, annotations },
    type: 'kubernetes.io/tls',
    data: Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, base64(text)])),
  });
}
