import { hash } from 'node:crypto';
import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect, createSecureContext, type SecureContext, TLSSocket } from 'node:tls';
import pLimit, { type LimitFunction } from 'p-limit';
import QuickLRU from 'quick-lru';
import { fromDer } from '../input/certificates.ts';
import type { Described } from '../input/described.ts';
import type { Chain } from '../model/certificate.ts';
import { LIMITS } from '../model/limits.ts';
import type { Answer } from '../model/observation.ts';
import type { Duration } from '../model/time.ts';
import type { Deadline, OnCancel } from './deadline.ts';
import type { Route } from './dial.ts';
import { belongsToDialogue, type TakeOver, withinDialogue } from './dialogue.ts';
import { ProbeError, probeError } from './failure.ts';
import { negotiatedOn } from './negotiated.ts';
import { readServerMessages, type ServerMessages } from './tls-messages.ts';
import { record } from './tls-recording.ts';

/** A client certificate and its key, as PEM. */
export interface ClientKeyPair {
  cert: string;
  key: string;
}

export interface HandshakeOptions {
  /** The name or IP address that the certificate should have. Only a name is sent. */
  name: string | undefined;
  /** PEM. Without it the system's CAs are trusted. */
  ca: string | undefined;
  /** Offers only the signatures of this family of keys. */
  onlyFamily?: keyof typeof SIGNATURES;
  client?: ClientKeyPair;
  protocols?: string[];
  limit?: Duration;
  /** Not for a handshake after which a credential may be sent. */
  described?: Described;
}

export interface Handshake {
  /** Closed already if the server refused a caller with no client certificate. */
  socket: TLSSocket;
  answer: Answer;
  /** The IP address that answered, where the route shows it. */
  remoteAddress?: string;
  /** It was made with the client certificate. */
  hasClient: boolean;
}

/** Stands for OpenSSL's code where the server ended the handshake before OpenSSL gave one. */
export const UNFINISHED = 'HANDSHAKE_UNFINISHED';

/**
 * Node 24 leads with a post-quantum key share, which doubles the cost of a handshake. Naming the other
 * curves costs nothing until a server asks for one.
 */
const CURVES = 'X25519:P-256:P-384:P-521';
const SIGNATURES = {
  RSA: 'RSA-PSS+SHA256:RSA-PSS+SHA384:RSA-PSS+SHA512:RSA+SHA256:RSA+SHA384:RSA+SHA512',
  ECDSA: 'ECDSA+SHA256:ECDSA+SHA384:ECDSA+SHA512',
};
/** All that OpenSSL can speak. Only for a connection that carries no credential. */
const ANY_TLS = {
  minVersion: 'TLSv1',
  ciphers: [
    'TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256',
    'TLS_AES_128_CCM_SHA256:TLS_AES_128_CCM_8_SHA256:ALL:!aNULL:@SECLEVEL=0',
  ].join(':'),
} as const;
const contexts = new QuickLRU<string, SecureContext>({ maxSize: 64 });

/** Making a context costs more than a handshake. It holds no session, so every handshake is a full one. */
function contextFor({ ca, client, onlyFamily }: HandshakeOptions, anyTls: boolean): SecureContext {
  const key = hash('sha256', `${ca}\0${client?.cert}\0${client?.key}\0${onlyFamily}\0${anyTls}`);
  // Go, and so kubectl, accepts any certificate of the bundle as an anchor, self-signed or not.
  const options = {
    ca,
    ...(anyTls ? ANY_TLS : client),
    ecdhCurve: CURVES,
    sigalgs: onlyFamily && SIGNATURES[onlyFamily],
    allowPartialTrustChain: ca !== undefined,
  };
  const context = contexts.get(key) ?? createSecureContext(options);
  contexts.set(key, context);
  return context;
}

/** Why a peer may not be given the credential, if it may not. */
export type Refusal = (peer: Handshake) => ProbeError | undefined;

export const HANDSHAKES_AT_ONCE = 24;
const limiters = new WeakMap<Route, LimitFunction>();

/** A new, full handshake. With no `refusal` it succeeds whatever the certificate: the caller decides whom to trust. */
export function handshake(
  deadline: Deadline,
  route: Route,
  options: HandshakeOptions,
  refusal?: Refusal,
): Promise<Handshake> {
  const { name, ca, client, onlyFamily, described, limit = deadline.connectTime } = options;
  let withheld = false;
  const label = (): string =>
    [
      `handshake with ${route.label}`,
      name && ` for ${name}`,
      onlyFamily && `, offering only ${onlyFamily}`,
      client && !withheld && ', with the client certificate',
    ].join('');
  const limiter = limiters.get(route) ?? pLimit(HANDSHAKES_AT_ONCE);
  limiters.set(route, limiter);
  const notedRefusal: Refusal = (peer) => {
    const refused = refusal?.(peer);
    withheld = refused !== undefined;
    return refused;
  };
  deadline.noteWork('handshakes', 1);
  let connected = false;
  const attempt = async (onCancel: OnCancel): Promise<Handshake> => {
    if (route.dialogue) {
      return withinDialogue(route, route.dialogue, { onCancel, patience: limit / 4 }, (raw, takeOver) => {
        connected = true;
        return secure(raw, { name, ca, onlyFamily, described }, () => {}, undefined, takeOver);
      });
    }
    const raw = await route.open(onCancel);
    connected = true;
    const peer = await secure(raw, options, onCancel, refusal && notedRefusal);
    deadline.atEnd(() => hangUp(peer.socket));
    return peer;
  };
  return limiter(() => deadline.step(label, limit, 'no-route', attempt)).catch((thrown: unknown) => {
    const error = probeError(thrown);
    if (!connected || !error.details.timedOut) throw error;
    throw error.with({ code: 'not-tls' }, `${error.message}: the port is open, and did not speak TLS`);
  });
}

/**
 * A client certificate travels inside the handshake, and Node sends it even to a peer that it rejects. It is
 * written only after the event that shows the peer's certificate has returned, so a refusal must drop the
 * connection in that very event. In TLS 1.3 that is `secureConnect`. In TLS 1.2 the only one in time is
 * `OCSPResponse`, which comes with or without a response.
 */
function secure(
  raw: Duplex,
  options: HandshakeOptions,
  onCancel: OnCancel,
  refusal: Refusal | undefined,
  takeOver?: TakeOver,
): Promise<Handshake> {
  const { client, protocols, onlyFamily, described } = options;
  const serverName = options.name?.replace(/\.$/, '');
  const { remoteAddress } = raw as { remoteAddress?: string };
  const recording = record(raw);
  const connection = {
    socket: recording.stream,
    secureContext: contextFor(options, takeOver !== undefined),
    servername: serverName === undefined || isIP(serverName) ? undefined : serverName,
    ALPNProtocols: protocols,
    requestOCSP: client !== undefined,
    rejectUnauthorized: false,
    checkServerIdentity: () => undefined,
  };
  const socket = connect(connection);
  // Node would describe the whole chain for `checkServerIdentity`, at a third of a handshake's cost.
  Object.assign(socket, { getPeerCertificate: () => ({}) });
  onCancel(() => socket.destroy());
  let tls13Secret: Buffer | undefined;
  let negotiated: Answer['negotiated'];
  socket.on('keylog', (line: Buffer) => {
    const [label, , secret = ''] = line.toString().trim().split(' ');
    if (label === 'SERVER_HANDSHAKE_TRAFFIC_SECRET') tls13Secret = Buffer.from(secret, 'hex');
    // Before TLS 1.3, the server can end the handshake on our next message, and a closed socket shows nothing.
    if (label === 'CLIENT_RANDOM') {
      recording.onNextSend(() => {
        negotiated = negotiatedOn(socket);
      });
    }
  });
  const peerOf = ({ certificates, clientCas }: ServerMessages, verifyError: string | undefined): Handshake => ({
    socket,
    remoteAddress,
    hasClient: client !== undefined,
    answer: { serverName, onlyFamily, chain: chainOf(certificates, described), negotiated, verifyError, clientCas },
  });

  return new Promise((resolve, reject) => {
    let peer: Handshake | undefined;
    const inspect = (verifyError: () => string | undefined): void => {
      try {
        const sent = readServerMessages(recording.stop(), tls13Secret);
        const certificates = [verifiedLeaf(socket), ...sent.certificates.slice(1)];
        const shown = peerOf({ ...sent, certificates }, verifyError());
        const refused = refusal?.(shown);
        if (refused) throw refused;
        peer = shown;
      } catch (error) {
        // This closes `raw` too. Closing that first would free OpenSSL's state while it is in use.
        if (!belongsToDialogue(socket)) socket.destroy();
        reject(error);
      }
    };
    socket.on('error', (error) => {
      if (peer) return reject(error);
      const received = recording.stop();
      const sent = readServerMessages(received, tls13Secret);
      // In TLS 1.2 a server that demands a client certificate shows its own, and then ends the handshake.
      const refusedUs = sent.clientCas !== undefined && !client && !refusal;
      if (refusedUs) resolve(Promise.resolve().then(() => peerOf(sent, UNFINISHED)));
      else reject(received.length === 0 ? withoutTls(error) : error);
    });
    socket.once('OCSPResponse', () => socket.getProtocol() !== 'TLSv1.3' && inspect(() => earlyVerifyError(socket)));
    socket.once('secureConnect', () => {
      negotiated ??= negotiatedOn(socket);
      takeOver?.(socket);
      if (peer) peer.answer.negotiated = negotiated;
      else inspect(() => (socket.authorized ? undefined : String(socket.authorizationError)));
      if (peer) resolve(peer);
    });
  });
}

function withoutTls(thrown: unknown): ProbeError {
  const error = probeError(thrown);
  return error.details.reset
    ? error.with({ code: 'not-tls' }, `${error.message}, and the port did not speak TLS`)
    : error;
}

/** What Node itself will set `authorizationError` from. Were it to go, this would throw, and nothing be sent. */
function earlyVerifyError(socket: TLSSocket): string | undefined {
  const error = (socket as unknown as { ssl: { verifyError(): { code?: string } | null } }).ssl.verifyError();
  return error ? String(error.code) : undefined;
}

/** From OpenSSL, since a credential may rest on it. Not through `getPeerX509Certificate`, which leaks in Node 24. */
function verifiedLeaf(socket: TLSSocket): Buffer {
  return TLSSocket.prototype.getPeerCertificate.call(socket)?.raw;
}

function chainOf([leaf, ...rest]: readonly Buffer[], described: Described | undefined): Chain {
  if (!leaf) throw new ProbeError('broken', 'it sent no certificate');
  if (rest.length >= LIMITS.chainLength)
    throw new ProbeError('broken', `its chain is longer than the limit of ${LIMITS.chainLength} certificates`);
  return [fromDer(leaf, described), ...rest.map((der) => fromDer(der, described))];
}

/** Closes in good order. Dropping the socket could discard our last handshake message, which the server would log. */
export function hangUp(socket: TLSSocket): void {
  if (socket.destroyed || belongsToDialogue(socket)) return;
  // Also for one that has been ended already, whose peer may never answer.
  const linger = setTimeout(() => socket.destroy(), 500).unref();
  socket.once('close', () => clearTimeout(linger));
  if (!socket.writableEnded) socket.end().resume();
}

/**
 * A first handshake that a request is to follow, with a peer that is expected to pass. If it is refused, or does
 * not take the client certificate, a handshake that only looks shows why.
 */
export function handshakeForRequest(
  deadline: Deadline,
  route: Route,
  options: HandshakeOptions,
  client: ClientKeyPair | undefined,
  refusal: Refusal,
): Promise<Handshake> {
  if (!client) return handshake(deadline, route, options);
  return handshake(deadline, route, { ...options, client }, refusal).catch((thrown: unknown) => {
    if (probeError(thrown).kind === 'no-route') throw thrown;
    return handshake(deadline, route, options);
  });
}

/** A connection that may carry the credential: the first, whose peer has been accepted, or else a second. */
export async function withCredential(
  deadline: Deadline,
  route: Route,
  options: HandshakeOptions,
  first: Handshake | undefined,
  { client }: { client?: ClientKeyPair },
  refusal: Refusal,
): Promise<TLSSocket> {
  const isOpen = first?.socket.writable && first.answer.verifyError !== UNFINISHED;
  if (isOpen && (!client || first.hasClient)) return first.socket;
  if (first) hangUp(first.socket);
  return (await handshake(deadline, route, { ...options, client }, refusal)).socket;
}
