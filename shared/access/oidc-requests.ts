import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { type RequestOptions, request } from 'node:https';
import { isIP } from 'node:net';
import { connect, type TLSSocket } from 'node:tls';
import { isRecord } from '../input/record.ts';
import { addressOf } from '../net/address.ts';
import { directRoute } from '../net/dial.ts';
import type { OidcSettings } from './oidc-file.ts';
import type { OidcTokens } from './oidc-token-edit.ts';
import { proxyRule } from './proxy.ts';

const MOST_REPLY = 1024 * 1024;

interface Connection {
  ca: Buffer | undefined;
  signal: AbortSignal;
}

export async function tokenEndpoint(settings: OidcSettings, connection: Connection): Promise<string> {
  const issuer = (settings['idp-issuer-url'] ?? '').replace(/\/$/, '');
  return String((await ask(`${issuer}/.well-known/openid-configuration`, connection)).token_endpoint);
}

/** A token that the provider does not replace stays as it was. */
export async function refreshedTokens(
  endpoint: string,
  settings: OidcSettings,
  old: OidcTokens,
  connection: Connection,
): Promise<OidcTokens> {
  const { 'client-id': id = '', 'client-secret': secret } = settings;
  const form = new URLSearchParams({
    grant_type: 'refresh_token',
    refresh_token: old['refresh-token'],
    ...(!secret && { client_id: id }),
  });
  const auth = secret && `${encodeURIComponent(id)}:${encodeURIComponent(secret)}`;
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  const reply = await ask(endpoint, { ...connection, method: 'POST', auth, headers }, `${form}`);
  const token = (given: unknown): string | false => typeof given === 'string' && given;
  return {
    'id-token': token(reply.id_token) || old['id-token'],
    'refresh-token': token(reply.refresh_token) || old['refresh-token'],
  };
}

/** Follows no redirect, which would carry the refresh token elsewhere. */
async function ask(url: string, options: RequestOptions & Connection, body?: string): Promise<Record<string, unknown>> {
  if (!url.startsWith('https://')) throw new Error('idp-issuer-url and its token endpoint must be https URLs');
  const socket = await connectTo(new URL(url), options);
  const sent = request(url, { ...options, defaultPort: 443, createConnection: () => socket }).on('error', () => {});
  const [reply] = (await once(sent.end(body), 'response')) as [IncomingMessage];
  let text = '';
  for await (const chunk of reply.setEncoding('utf8')) {
    text += chunk;
    if (text.length > MOST_REPLY) throw new Error("the provider's reply is larger than 1 MiB");
  }
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    // The parser's message would quote the reply.
  }
  if (!isRecord(json)) throw new Error(`the provider answered ${reply.statusCode} without JSON`);
  if (reply.statusCode !== 200) throw new Error(String(json.error ?? `the provider answered ${reply.statusCode}`));
  return json;
}

/** As kubectl does, through the environment's proxy and never the cluster's `proxy-url`. */
async function connectTo(url: URL, { ca, signal }: Connection): Promise<TLSSocket> {
  signal.throwIfAborted();
  const { host, port } = addressOf(url, 443);
  const route = directRoute({ host, port }, proxyRule(undefined)(host, port));
  const aborted = once(signal, 'abort').then(() => Promise.reject(signal.reason));
  const socket = await Promise.race([route.open((cancel) => void aborted.catch(cancel)), aborted]);
  return connect({ socket, host, servername: isIP(host) ? undefined : host, ca });
}
