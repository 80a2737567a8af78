import { type LookupAddress, lookup as systemLookup } from 'node:dns';
import { EventEmitter, once } from 'node:events';
import type { ClientRequest } from 'node:http';
import { connect, type LookupFunction, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { messageOf } from '../model/errors.ts';
import { type Address, addressOf, formatAddress } from './address.ts';
import type { OnCancel } from './deadline.ts';
import { ProbeError, probeError } from './failure.ts';

/** A way to one port. Every route has this type. */
export interface Route {
  label: string;
  open(onCancel: OnCancel): Promise<Duplex>;
  dialogue?: Dialogue | undefined;
}

/** What must be said around the handshake to a server that counts unfinished connections against the caller. */
export interface Dialogue {
  beforeTls(stream: Duplex): Promise<void>;
  afterTls(socket: Duplex): Promise<void>;
}

/** `ca` is the kubeconfig's, with which kubectl also verifies an https proxy. */
export function directRoute(address: Address, proxyUrl: string | undefined, ca?: string): Route {
  const label = formatAddress(address);
  const lookup = lookupInTurn();
  if (!proxyUrl) return { label, open: (onCancel) => tcp(address, onCancel, lookup) };
  return { label: `${label} by proxy`, open: (onCancel) => tunnel(address, new URL(proxyUrl), ca, onCancel) };
}

/** Leads with the next of a name's addresses each time, so that several connections reach all of its servers. */
function lookupInTurn(): LookupFunction {
  let turn = 0;
  return (host, options, done) =>
    systemLookup(host, { ...options, all: true }, (error, addresses) => {
      if (error) return done(error, []);
      // Only within the family that the system prefers, since the other often has no route.
      const preferred = addresses.filter(({ family }) => family === addresses[0]?.family);
      const first = preferred[turn++ % preferred.length] as LookupAddress;
      if (options.all) done(null, [first, ...addresses.filter((each) => each !== first)]);
      else done(null, first.address, first.family);
    });
}

async function tcp(address: Address, onCancel: OnCancel, lookup?: LookupFunction): Promise<Socket> {
  // Node gives each address of a name 250 ms by default, which a distant cluster can miss.
  const socket = connect({ ...address, lookup, noDelay: true, autoSelectFamilyAttemptTimeout: 1500 });
  onCancel(() => socket.destroy());
  await once(
    socket.on('error', () => {}),
    'connect',
  );
  return socket;
}

const UNKNOWN_ISSUER = /^UNABLE_TO_|SELF_SIGNED/;
const NO_HTTP_ANSWER = new ProbeError('broken', 'the answer was cut off or is not HTTP', {
  retryAfter: 0,
  reset: true,
});

async function tunnel(address: Address, proxy: URL, ca: string | undefined, onCancel: OnCancel): Promise<Duplex> {
  try {
    if (proxy.protocol.startsWith('socks')) return await socks(address, proxy, onCancel);
    return await httpConnect(address, proxy, undefined, onCancel).catch((error: unknown) => {
      if (!ca || !UNKNOWN_ISSUER.test(String((error as { code?: unknown }).code))) throw error;
      return httpConnect(address, proxy, ca, onCancel);
    });
  } catch (thrown) {
    const error = probeError(thrown);
    // It is the proxy that refused, which says nothing of the route behind it.
    throw error.with({ refused: undefined }, `through the proxy ${proxy.host}, ${error.message}`);
  }
}

async function httpConnect(address: Address, proxy: URL, ca: string | undefined, onCancel: OnCancel): Promise<Duplex> {
  const { tunnelAgent } = await import('./proxy-agent.ts');
  const controller = new AbortController();
  onCancel(() => controller.abort());
  let statusCode = 0;
  const agent = tunnelAgent(proxy, controller.signal, ca).once('proxyConnect', (reply: { statusCode: number }) => {
    statusCode = reply.statusCode;
  });
  // The agent only reports to this request. It leaves TLS to the caller, who records the handshake.
  const request = new EventEmitter() as ClientRequest;
  const socket = await agent.connect(request, { ...address, secureEndpoint: false }).catch((error: unknown) => {
    // The agent's own errors have no code. They may quote the proxy's answer, and so the login.
    throw (error as { code?: unknown }).code ? error : NO_HTTP_ANSWER;
  });
  if (statusCode === 200) return socket.on('error', () => {});
  if (!statusCode) throw NO_HTTP_ANSWER;
  throw new ProbeError('no-route', `the tunnel was refused with HTTP ${statusCode}`, {
    retryAfter: statusCode >= 500 ? 0 : undefined,
  });
}

async function socks(destination: Address, proxy: URL, onCancel: OnCancel): Promise<Duplex> {
  const { SocksClient } = await import('socks');
  const at = addressOf(proxy, 1080);
  const socket = await tcp(at, onCancel);
  const login = proxy.username
    ? { userId: decodeURIComponent(proxy.username), password: decodeURIComponent(proxy.password) }
    : {};
  try {
    await SocksClient.createConnection({
      command: 'connect',
      destination,
      proxy: { ...at, type: 5, ...login },
      existing_socket: socket,
    });
  } catch (error) {
    throw new ProbeError('no-route', messageOf(error));
  }
  return socket;
}
