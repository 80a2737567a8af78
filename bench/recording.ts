import { gzipSync } from 'node:zlib';
import { type CertificateName, catalog } from '../test/lab/catalog.ts';
import { base64 } from '../test/lab/kubeconfig.ts';
import { type Certificate, createCa, createKey, issue } from '../test/lab/pki.ts';
import type { Stand } from './stand.ts';

export const CATALOG = catalog(['api.lab.test']);
export const LOOPBACK_NAME = 'apiserver-loopback-client';

/** What the real lab answered. */
export interface Recording {
  replies: Map<string, string>;
  balancerPort: number;
  replicas: { name: string; component: string; port: number; metrics: Record<string, Buffer>; startedAt?: string }[];
}

export async function record({ lab, allPaths }: Stand): Promise<Recording> {
  const replies = new Map<string, string>();
  for (const path of allPaths) replies.set(path, JSON.stringify(await lab.api('GET', path)));
  const replicas = await Promise.all(
    lab.replicas.map(async (replica) => {
      const text = await replica.metrics();
      const started = Math.floor(Number(/^process_start_time_seconds (\S+)/m.exec(text)?.[1]));
      const { name, component, port } = replica;
      return {
        name,
        component,
        port,
        metrics: { '/metrics': gzipSync(text), '/metrics/slis': gzipSync(await replica.api('GET', '/metrics/slis')) },
        startedAt: component === 'kube-apiserver' ? String(started) : undefined,
      };
    }),
  );
  return { replies, balancerPort: lab.balancerPort, replicas };
}

/** One simulated cluster's own CA and certificates. `former` is what a stuck replica serves for the named one. */
export interface Identity {
  host: string;
  ca: Certificate;
  certificates: Record<CertificateName | 'former' | 'loopback', Certificate>;
}

const key = createKey();

/** All share one private key, which saves time here and costs a check the same. */
export async function identityOf(index: number): Promise<Identity> {
  const ca = await createCa({ commonName: `signer-${index}`, key: await key });
  const subjects = Object.entries({
    ...CATALOG,
    former: CATALOG.named,
    loopback: { subject: { names: [LOOPBACK_NAME] } },
  });
  const issued = subjects.map(async ([name, { subject }]) => [name, await issue(ca, { ...subject, key: await key })]);
  return {
    host: `127.${1 + (index >> 8)}.${index & 255}.1`,
    ca,
    certificates: Object.fromEntries(await Promise.all(issued)),
  };
}

/** A recorded reply, with one cluster's address and certificates in it, and the lease renewed. */
export function replyFor(
  { replies }: Recording,
  { host, ca, certificates }: Identity,
  path: string,
): string | undefined {
  const recorded = replies.get(path);
  const secret = path.replace(/^\/api\/v1\/namespaces\/([^/]+)\/secrets/, '$1');
  const [name] =
    Object.entries(CATALOG).find(
      ([, entry]) => entry.source === secret || ('copy' in entry && entry.copy === secret),
    ) ?? [];
  if (name) {
    const { cert, key } = certificates[name as CertificateName];
    return recorded
      ?.replace(/"tls\.crt":"[^"]*"/, `"tls.crt":"${base64(cert + ca.cert)}"`)
      .replace(/"tls\.key":"[^"]*"/, `"tls.key":"${base64(key)}"`);
  }
  if (/(signing-cabundle|kube-root-ca\.crt)$/.test(path))
    return recorded?.replace(/("ca(?:-bundle)?\.crt"):"[^"]*"/, `$1:${JSON.stringify(ca.cert)}`);
  if (path.includes('/leases/'))
    return recorded?.replace(/"renewTime":"[^"]*"/, `"renewTime":"${new Date().toISOString()}"`);
  return recorded?.replaceAll('127.0.0.1', host);
}
