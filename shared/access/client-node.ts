import type { RequestOptions } from 'node:https';
import type { Cluster, KubeConfig, User } from '@kubernetes/client-node';
import type { Credential } from './access.ts';

/** client-node's model of a kubeconfig with one context, which has the cluster's name. */
async function kubeConfigOf(cluster: Cluster, user: User): Promise<KubeConfig> {
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  const { name } = cluster;
  config.loadFromOptions({
    clusters: [cluster],
    users: [user],
    contexts: [{ name, cluster: name, user: user.name }],
    currentContext: name,
  });
  return config;
}

/** The headers with which @kubernetes/client-node authenticates a user. Its exec plugins have no deadline. */
export async function authorizationHeaders(
  user: Pick<User, 'token' | 'username' | 'password'>,
  server: string,
): Promise<Credential['headers']> {
  if (!user.token && !user.username) return {};
  const name = 'rotawatch';
  const config = await kubeConfigOf({ name, server, skipTLSVerify: false }, { name, ...user });
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);

  const headers: Credential['headers'] = {};
  for (const [header, value] of Object.entries(options.headers ?? {})) headers[header.toLowerCase()] = String(value);
  if (options.auth) headers.authorization = `Basic ${Buffer.from(options.auth).toString('base64')}`;
  return headers;
}

/** The content of a kubeconfig file for one cluster and user. It holds the user's credential. */
export async function exportKubeconfig(cluster: Cluster, user: User): Promise<object> {
  const file = JSON.parse((await kubeConfigOf(cluster, user)).exportConfig());
  // client-node repeats the context's name inside it, where kubectl has no such key.
  delete file.contexts[0].context.name;
  return file;
}
