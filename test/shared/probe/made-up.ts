import { once } from 'node:events';
import { createServer } from 'node:https';
import { createSecureContext } from 'node:tls';
import { afterEach } from '@jest/globals';
import { checkCluster } from '../../../shared/check.ts';
import { clusterSpec } from '../../../shared/model/cluster.ts';
import { withRemedyTexts } from '../../../shared/model/remedy-text.ts';
import { API_ON_THIS_MACHINE } from '../../lab/faults/upstream.ts';
import { createCa, issue } from '../../lab/pki.ts';

export const ca = await createCa();
export const leaf = await issue(ca, { names: ['127.0.0.1', 'kubernetes.default.svc'] });
export const METRICS = 'process_start_time_seconds 1.7e+09\nrest_client_requests_total{code="401"} ';
export const NO_REPLY = Symbol('no reply');

const servers = [];
afterEach(() => Promise.all(servers.splice(0).map((server) => once(server.close(), 'close'))));

const contexts = new WeakMap();
function contextOf(certificate) {
  if (!contexts.has(certificate)) contexts.set(certificate, createSecureContext(certificate));
  return contexts.get(certificate);
}

export const secretOf = ({ cert }) => ({ data: { 'tls.crt': btoa(cert) } });

export const podsOf = (container: string, labels: object, ...ports: number[]) => ({
  items: ports.map((port, index) => ({
    metadata: { name: `${container}-${index}`, labels },
    spec: { nodeName: `node-${index}`, containers: [{ name: container, args: [`--secure-port=${port}`] }] },
    status: { podIP: '127.0.0.1' },
  })),
});

/**
 * A small server for what the lab cannot be made to do. `repliesFor` gives them by the end of a path: a number
 * is a status, and a string is text. While `dropping`, it closes each connection that it accepts.
 */
export async function madeUp(
  version: string,
  repliesFor = (_port: number) => ({}),
  certificateFor = (_name?: string) => leaf,
) {
  const names = new Set();
  const SNICallback = (name, done) => done(null, contextOf(certificateFor(name)));
  const server = createServer({ ...certificateFor(), SNICallback }, ({ url, socket }, response) => {
    names.add(socket.servername);
    const path = decodeURIComponent(url).replace(/[?&]limit=\d+$/, '');
    const all = {
      '/version': { gitVersion: version },
      '/api': API_ON_THIS_MACHINE,
      '/metrics': `${METRICS}0\n`,
      ...repliesFor(port),
    };
    const [, reply = /pods\?|requests$/.test(path) ? { items: [] } : 404] =
      Object.entries(all).findLast(([end]) => path.endsWith(end)) ?? [];
    if (reply === NO_REPLY) return;
    response
      .writeHead(typeof reply === 'number' ? reply : 200)
      .end(typeof reply === 'string' ? reply : JSON.stringify(reply));
  });
  servers.push(server.prependListener('connection', (socket) => cluster.dropping && socket.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();

  const credential = async () => ({ headers: { authorization: 'Bearer token' } });
  const access = {
    server: `https://127.0.0.1:${port}`,
    ca: ca.cert,
    proxyFor: () => undefined,
    credential,
    warnings: [],
  };
  let stored: object | undefined;
  let ahead = 0;
  const commit = async ({ head, state = stored.state }) => {
    stored = { head, state };
    return 'committed';
  };
  const store = { load: async () => stored, silences: async () => [], commit };
  const cluster = {
    port,
    access,
    names,
    dropping: false,
    sent: [] as string[],
    notices: [],
    spec: clusterSpec({ name: 'c', source: { type: 'kubeconfig' }, skip: ['port-forward'] }),
    stored: () => stored,
    openAccess: async () => access,
    async check(after = 0, options = {}) {
      ahead += after;
      const { result, notices } = await checkCluster(cluster.spec, {
        store,
        openAccess: cluster.openAccess,
        clock: () => Date.now() + ahead,
        ...options,
      });
      cluster.sent.push(...result.notices.map(({ kind, rule }) => `${kind} ${rule}`));
      cluster.notices.push(...notices);
      return withRemedyTexts(result);
    },
  };
  return cluster;
}
