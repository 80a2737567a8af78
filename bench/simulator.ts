import { once } from 'node:events';
import { createSecureServer } from 'node:http2';
import { createServer, type Server, type Socket } from 'node:net';
import { setTimeout as pause } from 'node:timers/promises';
import { createSecureContext, type SecureContext, type TLSSocket } from 'node:tls';
import type { CertificateName } from '../test/lab/catalog.ts';
import { kubeconfigText } from '../test/lab/kubeconfig.ts';
import { CATALOG, type Identity, identityOf, LOOPBACK_NAME, type Recording, replyFor } from './recording.ts';

export interface Simulated extends Identity {
  name: string;
  kubeconfig: string;
  /** The name of an apiserver that still serves the former named certificate. */
  stuck?: string;
  /** It accepts connections and says nothing. */
  silent?: boolean;
}

export interface Simulator {
  clusters: Simulated[];
  close(): void;
}

/**
 * A fleet in this process, for checks in another: real TLS, each cluster on a loopback address of its own, and
 * the lab's replies. A connection and a reply each wait for `delay`.
 */
export async function startSimulator(
  recording: Recording,
  count: number,
  token: string,
  delay: number,
): Promise<Simulator> {
  const byHost = new Map<string, Simulated & { contexts: Map<string, SecureContext> }>();
  const replicaAt = (port: number | undefined) => recording.replicas.find((replica) => replica.port === port);

  function contextFor(socket: TLSSocket, serverName: string): SecureContext | undefined {
    const cluster = byHost.get(socket.localAddress ?? '');
    const [found = 'named'] =
      Object.entries(CATALOG).findLast(
        ([, { subject }]) => 'names' in subject && subject.names?.includes(serverName),
      ) ?? [];
    const stale = cluster?.stuck !== undefined && cluster.stuck === replicaAt(socket.localPort)?.name;
    const current = serverName === LOOPBACK_NAME ? 'loopback' : (found as CertificateName);
    const name = stale && current === 'named' ? 'former' : current;
    if (cluster && !cluster.contexts.has(name)) {
      const { cert, key } = cluster.certificates[name];
      cluster.contexts.set(name, createSecureContext({ cert: cert + cluster.ca.cert, key }));
    }
    return cluster?.contexts.get(name);
  }

  const secure = createSecureServer({
    allowHTTP1: true,
    SNICallback(this: TLSSocket, name, done) {
      done(null, contextFor(this, name));
    },
  });
  secure.on('request', async ({ socket, method, url, headers }, response) => {
    const cluster = byHost.get(socket.localAddress ?? '');
    const replica = replicaAt(socket.localPort);
    await pause(delay);
    if (!cluster || headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
    if (method !== 'GET') return response.writeHead(404).end();
    if (replica) {
      const metrics = await recording.replyTo(replica.port, url, headers);
      return response.writeHead(metrics.status, metrics.headers).end(metrics.body);
    }
    // Without compression, so that the cluster's own address and certificates can be put in.
    const reply = await recording.replyTo(recording.balancerPort, url, { accept: headers.accept ?? '*/*' });
    return response.writeHead(reply.status, reply.headers).end(replyFor(String(reply.body), cluster, url));
  });

  const accept = (socket: Socket): void => {
    socket.on('error', () => {});
    if (byHost.get(socket.localAddress ?? '')?.silent) socket.resume();
    else setTimeout(() => secure.emit('connection', socket), delay);
  };
  const listeners: Server[] = [];
  for (let index = 0; index < count; index++) {
    const identity = await identityOf(index);
    const name = `sim-${String(index).padStart(4, '0')}`;
    const server = `https://${identity.host}:${recording.balancerPort}`;
    const kubeconfig = kubeconfigText({
      context: name,
      server,
      serverName: 'api.lab.test',
      ca: identity.ca.cert,
      credential: { token },
    });
    byHost.set(identity.host, { ...identity, name, kubeconfig, contexts: new Map() });
    for (const port of [recording.balancerPort, ...recording.replicas.map((replica) => replica.port)]) {
      listeners.push(createServer({ pauseOnConnect: true, noDelay: true }, accept).listen(port, identity.host));
      await once(listeners.at(-1) as Server, 'listening');
    }
  }
  return {
    clusters: [...byHost.values()],
    close() {
      for (const listener of listeners) listener.close();
    },
  };
}
