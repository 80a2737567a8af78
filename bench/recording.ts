import { once } from 'node:events';
import type { IncomingHttpHeaders } from 'node:http';
import { get } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { type CertificateName, catalog } from '../test/lab/catalog.ts';
import { base64 } from '../test/lab/kubeconfig.ts';
import { type Certificate, createCa, createKey, issue } from '../test/lab/pki.ts';
import { LOOPBACK } from '../test/lab/ports.ts';
import type { Stand } from './stand.ts';

export const CATALOG = catalog(['api.lab.test']);
export const LOOPBACK_NAME = 'apiserver-loopback-client';

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** What the real lab answers. Each request is put to the lab once, so a build may ask for whatever it likes. */
export interface Recording {
  balancerPort: number;
  replicas: { name: string; port: number }[];
  replyTo(port: number, path: string, headers: IncomingHttpHeaders): Promise<Reply>;
}

const ASKED_HEADERS = ['accept', 'accept-encoding'];
const KEPT_HEADERS = ['content-type', 'content-encoding', 'process-start-time-unix'];

const only = (headers: IncomingHttpHeaders, names: string[]): IncomingHttpHeaders =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => names.includes(name)));

export function recordingOf({ lab, token }: Stand): Recording {
  const replies = new Map<string, Promise<Reply>>();
  async function ask(port: number, path: string, asked: IncomingHttpHeaders): Promise<Reply> {
    const headers = { ...asked, authorization: `Bearer ${token}` };
    const [reply] = await once(
      get({ host: LOOPBACK, port, path, headers, agent: false, rejectUnauthorized: false }),
      'response',
    );
    return { status: reply.statusCode, headers: only(reply.headers, KEPT_HEADERS), body: await buffer(reply) };
  }
  return {
    balancerPort: lab.balancerPort,
    replicas: lab.replicas.map(({ name, port }) => ({ name, port })),
    replyTo(port, path, headers) {
      const asked = only(headers, ASKED_HEADERS);
      const key = JSON.stringify([port, path, asked.accept, asked['accept-encoding']]);
      const reply = replies.get(key) ?? ask(port, path, asked);
      replies.set(key, reply);
      return reply;
    },
  };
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
export function replyFor(recorded: string, { host, ca, certificates }: Identity, path: string): string {
  const secret = path.replace(/^\/api\/v1\/namespaces\/([^/]+)\/secrets/, '$1');
  const [name] =
    Object.entries(CATALOG).find(
      ([, entry]) => entry.source === secret || ('copy' in entry && entry.copy === secret),
    ) ?? [];
  if (name) {
    const { cert, key } = certificates[name as CertificateName];
    return recorded
      .replace(/"tls\.crt":"[^"]*"/, `"tls.crt":"${base64(cert + ca.cert)}"`)
      .replace(/"tls\.key":"[^"]*"/, `"tls.key":"${base64(key)}"`);
  }
  if (/(signing-cabundle|kube-root-ca\.crt)$/.test(path))
    return recorded.replace(/("ca(?:-bundle)?\.crt"):"[^"]*"/, `$1:${JSON.stringify(ca.cert)}`);
  if (path.includes('/leases/'))
    return recorded.replace(/"renewTime":"[^"]*"/, `"renewTime":"${new Date().toISOString()}"`);
  return recorded.replaceAll('127.0.0.1', host);
}
