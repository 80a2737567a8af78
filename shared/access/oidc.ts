import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { type RequestOptions, request } from 'node:https';
import { isRecord } from '../input/record.ts';
import { messageOf } from '../model/errors.ts';
import { SECOND } from '../model/time.ts';
import { entryError, type KubeconfigEntry } from './entries.ts';
import { fileOrData } from './entry-files.ts';
import { type Issuer, tokenDates } from './issued.ts';
import { redacted } from './redact.ts';

type Settings = Record<string, string | undefined>;

const MOST_REPLY = 1024 * 1024;
/** A provider may replace a refresh token each time it is used. */
const successors = new Map<string, string>();

/**
 * The `oidc` auth provider: its id-token while that lasts, and then a new one for its refresh-token.
 * client-node 1.4 cannot refresh: it gives openid-client a string where that demands a URL.
 */
export function oidcProvider(user: KubeconfigEntry, settings: Settings): Issuer {
  const { 'id-token': stored = '', 'refresh-token': refreshToken } = settings;
  return async (signal) => {
    const { notAfter = 0 } = tokenDates(stored);
    if (notAfter > Date.now() + 10 * SECOND) return { token: stored, expiresAt: notAfter };
    if (!refreshToken) {
      const state = notAfter ? 'has expired' : stored ? 'is damaged' : 'is missing';
      throw entryError(user, 'auth-provider', `its OIDC id-token ${state}, and it has no refresh-token; log in again`);
    }
    const ca = fileOrData(user, settings, 'idp-certificate-authority');
    try {
      const token = await refresh(refreshToken, settings, { ca, signal, agent: false });
      return { token, expiresAt: tokenDates(token).notAfter };
    } catch (error) {
      const secrets = [stored, refreshToken, successors.get(refreshToken) ?? '', settings['client-secret'] ?? ''];
      const cause = signal.aborted ? 'the provider did not answer in time' : redacted(messageOf(error), secrets);
      throw entryError(user, 'auth-provider', `its OIDC token could not be refreshed: ${cause}`);
    }
  };
}

async function refresh(refreshToken: string, settings: Settings, options: RequestOptions): Promise<string> {
  const { 'idp-issuer-url': issuer = '', 'client-id': id = '', 'client-secret': secret } = settings;
  const provider = await ask(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, options);
  const form = new URLSearchParams({
    grant_type: 'refresh_token',
    refresh_token: successors.get(refreshToken) ?? refreshToken,
    ...(!secret && { client_id: id }),
  });
  const auth = secret && `${encodeURIComponent(id)}:${encodeURIComponent(secret)}`;
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  const tokens = await ask(String(provider.token_endpoint), { ...options, method: 'POST', auth, headers }, `${form}`);
  if (typeof tokens.refresh_token === 'string') successors.set(refreshToken, tokens.refresh_token);
  if (typeof tokens.id_token !== 'string') throw new Error('the provider returned no id_token');
  return tokens.id_token;
}

/** Follows no redirect, which would carry the refresh token elsewhere. */
async function ask(url: string, options: RequestOptions, body?: string): Promise<Record<string, unknown>> {
  if (!url.startsWith('https://')) throw new Error('idp-issuer-url and its token endpoint must be https URLs');
  const sent = request(url, options).on('error', () => {});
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
