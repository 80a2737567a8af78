import type { TlsOptions } from 'node:tls';
import { type Handler, startProxy } from '../lab/faults/proxy.ts';
import { API_ON_THIS_MACHINE, sendJson } from '../lab/faults/upstream.ts';
import { base64 } from '../lab/kubeconfig.ts';
import { createCa, issue } from '../lab/pki.ts';
import { kept, specFor } from './checker.ts';
import { marked } from './marks.ts';

export const ca = await createCa();
export const serving = await issue(ca, { names: ['localhost', '127.0.0.1', '::1', 'api.cluster.test'] });
export const token = marked('tiny-token-Qx7Lm2Vb9Kd4Rs8Tn1Wc5Yh3Zp6Fg0');

const client = await issue(ca, { commonName: 'watcher' });
export const USERS = {
  token: { token },
  certificate: { 'client-certificate-data': base64(client.cert), 'client-key-data': base64(marked(client.key)) },
};

export const secretWith = (data: Record<string, string | Buffer>) => ({
  data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value).toString('base64')])),
});

/** Has only the objects given, each for the paths that end in its key. */
export function answering(objects: Record<string, unknown> = {}): Handler {
  const all = Object.entries({ '/version': { gitVersion: 'v1.34.0' }, '/api': API_ON_THIS_MACHINE, ...objects });
  return (request, response) => {
    const [, found] = all.find(([ending]) => request.url.split('?')[0].endsWith(ending)) ?? [];
    sendJson(response, found ?? { kind: 'Status' }, found ? 200 : 404);
  };
}

/** Just enough of an API for what depends only on the wire. It asks for a client certificate, and takes any. */
export async function tinyCluster({ tls = {} as TlsOptions, objects = {}, http2 = true } = {}) {
  const { cert, key } = serving;
  const options = { cert, key, requestCert: true, rejectUnauthorized: false, ...tls };
  const front = kept(await startProxy({ tls: options, http2, handler: answering(objects) }));
  const spec = (cluster = {}, settings = {}, user: object = USERS.token) =>
    specFor({ server: `https://${front.address}`, 'certificate-authority-data': base64(ca.cert), ...cluster }, user, {
      profile: 'none',
      ...settings,
    });
  return { ...front, spec };
}

export function endpointAt(addresses: string[], more = {}) {
  return { endpoints: [{ name: 'front', component: 'kube-apiserver', addresses, ...more }] };
}
