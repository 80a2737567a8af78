import { decodeText } from '../input/text.ts';
import { InputError, messageOf } from '../model/errors.ts';
import type { Access, Credential } from './access.ts';
import { clientCertificate } from './client-certificate.ts';
import { authorizationHeaders } from './client-node.ts';
import { type ClusterBody, entryError, type KubeconfigEntry, type UserBody } from './entries.ts';
import { entryFile, fileOrData, REDACTED } from './entry-files.ts';
import { execPlugin } from './exec.ts';
import { type Issuer, tokenDates, untilExpiry } from './issued.ts';
import { oidcProvider } from './oidc.ts';

type Cluster = ClusterBody & { server: string; ca: string | undefined };

/** Picks among a user's ways to authenticate as kubectl does, and refuses the combinations that it refuses. */
export function userCredential(entry: KubeconfigEntry, user: UserBody, cluster: Cluster): Access['credential'] {
  const { username, password = '' } = user;
  if (user.token === 'REDACTED') throw entryError(entry, 'token', `token ${REDACTED}`);
  if ((user.token || user.tokenFile) && (username || password)) {
    throw entryError(entry, 'username', 'it has both a token and a user name and password; remove one');
  }
  const stored = storedCertificate(entry, user);
  const issuer = issuerOf(entry, user, cluster, Boolean(stored || user.token || user.tokenFile || username));
  const impersonation = impersonationHeaders(entry, user);

  return async (signal) => {
    const issued = await issuer?.(signal);
    const token = (storedToken(entry, user) ?? issued?.token)?.trim();
    if (token && !/^[\x20-\x7e]+$/.test(token)) {
      throw entryError(entry, 'token', 'its token has a line break or another character that a header cannot hold');
    }
    const client = stored?.client ?? issued?.client;
    const headers = await authorizationHeaders({ token, username, password }, cluster.server);
    // A token in a file is renewed by whoever keeps that file, such as the kubelet.
    const lives = [stored?.life, user.token && !user.tokenFile ? tokenLife(user.token) : undefined];
    const [life] = lives.filter((each) => each !== undefined).sort((a, b) => a.notAfter - b.notAfter);
    return { headers: { ...headers, ...impersonation }, ...(client && { client }), ...(life && { life }) };
  };
}

function storedCertificate(entry: KubeconfigEntry, user: UserBody): ReturnType<typeof clientCertificate> | undefined {
  const cert = fileOrData(entry, user, 'client-certificate');
  if (!cert) return undefined;
  const at = user['client-certificate'] ? 'client-certificate' : 'client-certificate-data';
  const key = fileOrData(entry, user, 'client-key');
  if (!key) throw entryError(entry, at, 'it has a client certificate, and no client-key or client-key-data');
  try {
    return clientCertificate(cert, key);
  } catch (error) {
    throw entryError(entry, at, messageOf(error));
  }
}

/** The file is read each time, since it rotates. It wins over `token` whenever it can be read. */
function storedToken(entry: KubeconfigEntry, { token, tokenFile }: UserBody): string | undefined {
  if (!tokenFile) return token;
  try {
    const read = decodeText(entryFile(entry, 'tokenFile', tokenFile)).trim();
    if (read === '') throw entryError(entry, 'tokenFile', 'its tokenFile is empty');
    return read;
  } catch (error) {
    if (token && error instanceof InputError) return token;
    throw error;
  }
}

function tokenLife(token: string): Credential['life'] {
  const { notBefore, notAfter } = tokenDates(token);
  return notBefore && notAfter ? { kind: 'token', notBefore, notAfter } : undefined;
}

function issuerOf(
  entry: KubeconfigEntry,
  { exec, 'auth-provider': provider }: UserBody,
  cluster: Cluster,
  hasStored: boolean,
): Issuer | undefined {
  if (exec && provider) throw entryError(entry, 'exec', 'it has both exec and auth-provider; remove one');
  const identity = [entry.folder, exec ?? provider, cluster];
  if (exec) return hasStored ? undefined : untilExpiry(identity, execPlugin(entry, exec, cluster));
  if (!provider) return undefined;
  if (provider.name === 'oidc') return untilExpiry(identity, oidcProvider(entry, provider.config ?? {}));
  throw entryError(
    entry,
    'auth-provider',
    'oidc is the only auth-provider left in kubectl; use an exec plugin, such as gke-gcloud-auth-plugin or kubelogin',
  );
}

/** client-node knows only the first of these. */
function impersonationHeaders(entry: KubeconfigEntry, user: UserBody): Credential['headers'] {
  const value = (text: string): string => {
    if (/\p{Cc}/u.test(text)) throw entryError(entry, 'as', 'a name that it impersonates has a control character');
    // Node writes a header as Latin-1, and the apiserver reads it as UTF-8.
    return Buffer.from(text).toString('latin1');
  };
  const headers: Credential['headers'] = {};
  if (user['as-uid']) headers['impersonate-uid'] = value(user['as-uid']);
  if (user['as-groups']?.length) headers['impersonate-group'] = user['as-groups'].map(value);
  for (const [key, values] of Object.entries(user['as-user-extra'] ?? {})) {
    const escaped = encodeURIComponent(Buffer.from(key).toString()).replaceAll('(', '%28').replaceAll(')', '%29');
    if (values?.length) headers[`impersonate-extra-${escaped.toLowerCase()}`] = values.map(value);
  }
  if (user.as) return { 'impersonate-user': value(user.as), ...headers };
  if (Object.keys(headers).length === 0) return headers;
  throw entryError(entry, 'as', 'as-uid, as-groups and as-user-extra need "as" beside them');
}
