import { isDeepStrictEqual } from 'node:util';
import pLimit, { type LimitFunction } from 'p-limit';
import QuickLRU from 'quick-lru';
import { fileFailure } from '../input/file.ts';
import { InputError, messageOf } from '../model/errors.ts';
import { SECOND } from '../model/time.ts';
import { mustFinish } from '../net/must-finish.ts';
import { entryError, type KubeconfigEntry } from './entries.ts';
import { fileOrData } from './entry-files.ts';
import { type Issuer, tokenDates } from './issued.ts';
import { withKubeconfigLock } from './kubeconfig-lock.ts';
import { type OidcFile, type OidcSettings, oidcFileOf } from './oidc-file.ts';
import { refreshedTokens, tokenEndpoint } from './oidc-requests.ts';
import type { OidcTokens } from './oidc-token-edit.ts';
import { redacted } from './redact.ts';

const LONGEST_REFRESH = 30 * SECOND;
const OTHER_CREDENTIAL = 'the kubeconfig that "rotawatch credential" makes';
const NOT_REFRESHED = 'its OIDC token was not refreshed, since kubectl is logged out unless the new one is saved';

/** One refresh at a time for each provider, since users in different files may hold one refresh token. */
const queues = new Map<string | undefined, LimitFunction>();
/** By provider and any refresh token of a login, its latest tokens: for a copy in another file, or after a failed write. */
const logins = new QuickLRU<string, { latest: OidcTokens }>({ maxSize: 1000 });

/** A failure after the provider was contacted. Its message holds no secret. */
class RefreshError extends Error {}

/**
 * The `oidc` auth provider: its id-token while that lasts, and then a new one for its refresh-token. A provider may
 * replace a refresh token each time it is used, so a refresh is made only if the new tokens can be saved for kubectl.
 * client-node 1.4 cannot refresh: it gives openid-client a string where that demands a URL.
 */
export function oidcProvider(user: KubeconfigEntry, settings: OidcSettings): Issuer {
  return async (signal) => {
    const issuer = settings['idp-issuer-url'];
    const queue = queues.get(issuer) ?? pLimit(1);
    queues.set(issuer, queue);
    const token = validIdToken(settings) ?? (await queue(() => renewedIdToken(user, settings, signal)));
    return { token, expiresAt: tokenDates(token).notAfter };
  };
}

function validIdToken({ 'id-token': token = '' }: Partial<OidcTokens>): string | undefined {
  return (tokenDates(token).notAfter ?? 0) > Date.now() + 10 * SECOND ? token : undefined;
}

async function renewedIdToken(user: KubeconfigEntry, loaded: OidcSettings, signal: AbortSignal): Promise<string> {
  const refuse = (cause: string): InputError => entryError(user, 'auth-provider', cause);
  const file = oidcFileOf(user);
  for (;;) {
    // kubectl, or the check of another cluster, may have refreshed since the kubeconfig was loaded.
    const settings = file?.settings() ?? loaded;
    const { 'id-token': idToken = '', 'refresh-token': refreshToken } = settings;
    if (validIdToken(settings)) return idToken;
    if (!refreshToken) {
      const state = tokenDates(idToken).notAfter ? 'has expired' : idToken ? 'is damaged' : 'is missing';
      throw refuse(`its OIDC id-token ${state}, and it has no refresh-token; log in again`);
    }
    if (!file) throw refuse(`${NOT_REFRESHED}: the kubeconfig is not a file. Use a file, or ${OTHER_CREDENTIAL}`);
    const ca = fileOrData(user, settings, 'idp-certificate-authority');
    const stored = { 'id-token': idToken, 'refresh-token': refreshToken };
    try {
      const token = await refreshAndSave(file, settings, stored, { ca, signal });
      if (token) return token;
    } catch (error) {
      if (error instanceof RefreshError) throw refuse(`its OIDC token could not be refreshed: ${error.message}`);
      throw refuse(`${NOT_REFRESHED}: ${writeFailure(error)}`);
    }
  }
}

function writeFailure(error: unknown): string {
  if (error instanceof InputError) return error.message;
  return `${fileFailure(error)}. Make the file and its folder writable, or use ${OTHER_CREDENTIAL}`;
}

/** Gives the new id-token, or none if the file has changed and must be read again. */
async function refreshAndSave(
  file: OidcFile,
  settings: OidcSettings,
  stored: OidcTokens,
  { ca, signal }: { ca: Buffer | undefined; signal: AbortSignal },
): Promise<string | undefined> {
  const used = stored['refresh-token'];
  const keyOf = (refreshToken: string): string => `${settings['idp-issuer-url']} ${refreshToken}`;
  const providerError = (error: unknown, { aborted }: AbortSignal): never => {
    const secrets = [stored['id-token'], used, settings['client-secret'] ?? ''];
    throw new RefreshError(aborted ? 'the provider did not answer in time' : redacted(messageOf(error), secrets));
  };
  // This comes before the lock, since kubectl fails while that is held.
  const endpoint = await tokenEndpoint(settings, { ca, signal }).catch((error) => providerError(error, signal));

  return mustFinish(LONGEST_REFRESH, (limit) =>
    withKubeconfigLock(file.path, signal, async () => {
      if (signal.aborted) providerError(signal.reason, signal);
      if (!isDeepStrictEqual(file.settings(), settings)) return undefined;
      file.checkWritable(used);
      const login = logins.get(keyOf(used)) ?? { latest: stored };
      if (login.latest['refresh-token'] !== used) {
        file.save(used, login.latest);
        return undefined;
      }
      const tokens = await refreshedTokens(endpoint, settings, stored, { ca, signal: limit }).catch((error) =>
        providerError(error, limit),
      );
      login.latest = tokens;
      for (const refreshToken of [used, tokens['refresh-token']]) logins.set(keyOf(refreshToken), login);
      try {
        file.save(used, tokens);
      } catch (error) {
        throw new RefreshError(
          `the new tokens were not saved, so kubectl may need a new login: ${writeFailure(error)}`,
        );
      }
      if (tokens['id-token'] === stored['id-token']) throw new RefreshError('the provider returned no id_token');
      return tokens['id-token'];
    }),
  );
}
