import type { RequestOptions } from 'node:https';
import type { User } from '@kubernetes/client-node';
import type { Credential } from './access.ts';

/** The headers with which @kubernetes/client-node authenticates a user. Its exec plugins have no deadline. */
export async function authorizationHeaders(
  user: Pick<User, 'token' | 'username' | 'password'>,
  server: string,
): Promise<Credential['headers']> {
  if (!user.token && !user.username) return {};
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  const name = 'rotawatch';
  config.loadFromOptions({
    clusters: [{ name, server, skipTLSVerify: false }],
    users: [{ name, ...user }],
    contexts: [{ name, cluster: name, user: name }],
    currentContext: name,
  });
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);

  const headers: Credential['headers'] = {};
  for (const [header, value] of Object.entries(options.headers ?? {})) headers[header.toLowerCase()] = String(value);
  if (options.auth) headers.authorization = `Basic ${Buffer.from(options.auth).toString('base64')}`;
  return headers;
}
