import { constants, randomInt } from 'node:crypto';
import { createServer as createHttpServer, type RequestListener } from 'node:http';
import { createServer, type Socket } from 'node:net';
import { createSecureContext, DEFAULT_CIPHERS, type SecureContext, type SecureVersion, TLSSocket } from 'node:tls';
import { type Certificate, chain, type Identity, identify, withNewKey } from '../pki.ts';
import { LOOPBACK, listen } from '../ports.ts';
import { isHandshake, serverNameOf } from './client-hello.ts';

/** One certificate, or an RSA and an ECDSA one between which the client's algorithms decide. */
export type Offer = Certificate | Certificate[];

export interface Serving {
  /** For any name that `byName` lacks. With none, such a caller is dropped. */
  certificate?: Offer;
  /** By SNI. An exact name wins over `*.example.test`. */
  byName?: Record<string, Offer>;
  /** In place of `certificate`: one of these for each connection, at random or in turn. */
  atRandom?: Offer[];
  inTurn?: Offer[];
  maxVersion?: SecureVersion;
  /** `request` by default, so that a caller which would present one does. Any certificate is accepted. */
  clientCertificate?: 'request' | 'require' | 'ignore';
  /** The CAs that the request names. */
  clientCas?: Certificate[];
  /** In their place, by SNI. `*` stands for every other name. */
  clientCasByName?: Record<string, Certificate[]>;
  /** Speaks no TLS, and answers anything as an HTTP server answers nonsense. */
  plain?: boolean;
  /** Is `plain` to a caller that does not offer this application protocol, as a sidecar passes such a caller on. */
  onlyWithProtocol?: string;
  /** Ends a handshake for which it has no certificate with the alert `unrecognized_name`, as nginx can. */
  rejectsOtherNames?: boolean;
  /** Takes connections, and answers no handshake. */
  silent?: boolean;
  /** Answers HTTP requests. Without it nothing is ever answered. */
  handler?: RequestListener;
}

export interface Handshake {
  at: Date;
  serverName?: string;
  /** The rest is set once the handshake is complete. */
  version?: string;
  served?: Identity;
  clientCertificate?: Identity;
}

const UNRECOGNIZED_NAME = Buffer.from('15030300020270', 'hex');

export type TlsServer = Awaited<ReturnType<typeof startTlsServer>>;

/** A real TLS server that records all that callers send. A change to its `serving` holds from the next connection. */
export async function startTlsServer(serving: Serving, { host = LOOPBACK, port = 0 } = {}) {
  const sockets = new Set<Socket>();

  function accept(socket: Socket): void {
    server.connections++;
    sockets.add(socket.on('close', () => sockets.delete(socket)));
    socket.once('data', (first) => {
      if (server.serving.silent) return;
      const { plain, onlyWithProtocol = '' } = server.serving;
      if (plain || !isHandshake(first) || !first.includes(onlyWithProtocol)) return refuseAsHttp(socket, first);
      socket.pause().unshift(first);
      void shakeHands(socket, serverNameOf(first));
    });
  }

  function refuseAsHttp(socket: Socket, first: Buffer): void {
    record(first);
    socket.on('data', record).end('HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n');
  }

  function record(bytes: Buffer): void {
    server.received += bytes.toString('latin1');
  }

  async function shakeHands(socket: Socket, serverName?: string): Promise<void> {
    const { maxVersion, clientCertificate = 'request', clientCasByName, handler } = server.serving;
    const clientCas = clientCasByName?.[serverName ?? ''] ?? clientCasByName?.['*'] ?? server.serving.clientCas ?? [];
    const offered = [offerFor(server.serving, serverName, server.handshakes.length) ?? []].flat();
    const handshake: Handshake = { at: new Date(), serverName };
    server.handshakes.push(handshake);
    if (offered.length === 0 && server.serving.rejectsOtherNames) return void socket.resume().end(UNRECOGNIZED_NAME);
    if (offered.length === 0) return void socket.destroy();
    const secureContext = await contextFor(offered, clientCas, maxVersion);
    if (socket.destroyed) return;
    const secure = new TLSSocket(socket, {
      isServer: true,
      requestCert: clientCertificate !== 'ignore',
      rejectUnauthorized: clientCertificate === 'require',
      secureContext,
    });
    secure.on('error', () => secure.destroy());
    secure.on('secure', () => {
      const peer = secure.getPeerX509Certificate();
      handshake.version = secure.getProtocol() ?? undefined;
      handshake.served = servedOn(secure, offered);
      handshake.clientCertificate = peer && identify(peer.raw);
      if (handler) createHttpServer(handler).emit('connection', secure);
      secure.on('data', record);
    });
  }

  const listener = await listen(createServer({ noDelay: true }, accept), port, host);
  const server = {
    serving,
    host,
    port: listener.port,
    address: `${host}:${listener.port}`,
    connections: 0,
    handshakes: [] as Handshake[],
    /** Every byte that was not part of a handshake, decrypted. */
    received: '',
    clientCertificates: (): Identity[] => server.handshakes.flatMap(({ clientCertificate }) => clientCertificate ?? []),
    dropConnections(): void {
      for (const socket of sockets) socket.destroy();
    },
    stop: listener.close,
  };
  return server;
}

/** OpenSSL takes longer to load a key than to shake hands, so each context is made once. */
const contexts = new Map<string, Promise<SecureContext>>();

function contextFor(offered: Certificate[], clientCas: Certificate[], maxVersion?: SecureVersion) {
  const options = { cert: offered.map(chain), key: offered.map(({ key }) => key), maxVersion };
  const create = async () => {
    // OpenSSL would add one of these to a lone leaf that it issued. A namesake gives the name and nothing else.
    const namesakes = await Promise.all(clientCas.map((ca) => withNewKey(ca)));
    // With no tickets nothing is resumed, so every handshake shows a certificate.
    const secureOptions = constants.SSL_OP_NO_TICKET;
    // At any other level OpenSSL would not load a chain with SHA-1 or a small key.
    const ciphers = `${DEFAULT_CIPHERS}:@SECLEVEL=0`;
    return createSecureContext({ ...options, ciphers, ca: namesakes.map(({ cert }) => cert), secureOptions });
  };
  const id = JSON.stringify([options, clientCas.map(({ cert }) => cert)]);
  const context = contexts.get(id) ?? create();
  contexts.set(id, context);
  return context;
}

function servedOn(secure: TLSSocket, offered: Certificate[]): Identity | undefined {
  const chosen = offered.length > 1 ? secure.getX509Certificate()?.toString() : offered[0]?.cert;
  const found = offered.find(({ cert }) => cert === chosen);
  if (!found) return undefined;
  const { cert, serial, sha256, notBefore, notAfter } = found;
  return { cert, serial, sha256, notBefore, notAfter };
}

function offerFor({ byName, atRandom, inTurn, certificate }: Serving, name = '', turn = 0): Offer | undefined {
  const named = byName?.[name] ?? byName?.[name.replace(/^[^.]+/, '*')];
  return named ?? atRandom?.[randomInt(atRandom.length)] ?? inTurn?.[turn % inTurn.length] ?? certificate;
}
