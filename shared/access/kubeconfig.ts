import { readCertificates } from '../input/certificates.ts';
import { suggestion } from '../input/nearest.ts';
import { InputError, messageOf } from '../model/errors.ts';
import { printable } from '../model/text.ts';
import type { Access } from './access.ts';
import {
  bodyOf,
  CLUSTER,
  type ClusterBody,
  CONTEXT,
  entryError,
  type KubeconfigEntry,
  named,
  USER,
  type UserBody,
} from './entries.ts';
import { fileOrData } from './entry-files.ts';
import { type Kubeconfig, parseKubeconfig, shownServer } from './kubeconfig-file.ts';
import { proxyRule } from './proxy.ts';
import { userCredential } from './user.ts';

export { type Kubeconfig, loadKubeconfig } from './kubeconfig-file.ts';

/** The way into the cluster of a context, by default the current one. Throws an InputError that shows no secret. */
export function accessFromKubeconfig(kubeconfig: Kubeconfig, context?: string, { allowLocal = true } = {}): Access {
  const contextEntry = contextOf(kubeconfig, context);
  const names = bodyOf(contextEntry, CONTEXT);
  const clusterEntry = kubeconfig.entries.cluster.get(names.cluster ?? '');
  if (!clusterEntry) {
    const cause = names.cluster ? `its cluster ${named(names.cluster)} is not defined` : 'it names no cluster';
    throw entryError(contextEntry, 'cluster', cause);
  }
  const userEntry = kubeconfig.entries.user.get(names.user ?? '');
  const cluster = bodyOf(clusterEntry, CLUSTER);
  const user = userEntry && bodyOf(userEntry, USER);
  if (!allowLocal) {
    refuseLocal(clusterEntry, cluster);
    if (user) refuseLocal(userEntry, user);
  }

  const server = serverOf(clusterEntry, cluster);
  const ca = caOf(clusterEntry, cluster);
  const insecure = cluster['insecure-skip-tls-verify'];
  const warnings: string[] = [];
  if (insecure)
    warnings.push(
      `the kubeconfig sets insecure-skip-tls-verify, so ${server} gets the credential without being verified`,
    );
  if (names.user && !user)
    warnings.push(`the user ${named(names.user)} is not defined in the kubeconfig, so requests are anonymous`);
  return {
    server,
    ...(cluster['tls-server-name'] && { serverName: cluster['tls-server-name'] }),
    ...(ca && { ca }),
    insecure,
    proxyFor: proxyOf(clusterEntry, cluster),
    credential: user ? userCredential(userEntry, user, { ...cluster, server, ca }) : async () => ({ headers: {} }),
    warnings,
  };
}

/** A kubeconfig from Secrets Manager or Parameter Store. `name` says which, in errors. */
export function accessFromKubeconfigText(
  bytes: Uint8Array | string,
  { name, context, allowLocal }: { name: string; context?: string | undefined; allowLocal: boolean },
): Access {
  const kubeconfig = parseKubeconfig([{ name, folder: process.cwd(), bytes }]);
  // Nobody can run `use-context` on a stored kubeconfig, and with one context there is no choice to make.
  const only = kubeconfig.contexts.length === 1 ? kubeconfig.contexts[0]?.name : undefined;
  return accessFromKubeconfig(kubeconfig, context ?? kubeconfig.currentContext ?? only, { allowLocal });
}

/** A cluster whose bearer token is made on demand. `ca` is PEM. */
export function tokenAccess(server: string, ca: string | undefined, token: () => Promise<string>): Access {
  const url = shownServer(server);
  if (!url.startsWith('https:')) throw new InputError(`the server ${printable(url)} is not an https URL`);
  return {
    server: url,
    ...(ca && { ca }),
    insecure: false,
    proxyFor: proxyRule(undefined),
    credential: async () => ({ headers: { authorization: `Bearer ${await token()}` } }),
    warnings: [],
  };
}

function contextOf(
  { name, currentContext, contexts, entries }: Kubeconfig,
  context: string | undefined,
): KubeconfigEntry {
  const wanted = context ?? currentContext;
  const entry = wanted === undefined ? undefined : entries.context.get(wanted);
  if (entry) return entry;
  const hint = suggestion(
    wanted ?? '',
    contexts.map((known) => known.name),
    'contexts',
  );
  if (wanted !== undefined) throw new InputError(`${name}: there is no context ${named(wanted)}; ${hint}`);
  const [first] = contexts;
  const cause = first
    ? `no current-context is set; name a context, such as ${named(first.name)}`
    : 'it has no contexts';
  throw new InputError(`${name}: ${cause}`);
}

function refuseLocal(entry: KubeconfigEntry, body: Partial<ClusterBody & UserBody>): void {
  const refuse = (key: string, what: string, cure: string): InputError =>
    entryError(entry, key, `it names ${what}, which a function does not have; ${cure}`);
  const provider = Object.keys(body['auth-provider']?.config ?? {});
  const serviceAccount = 'store the kubeconfig that "rotawatch credential" makes, or use an eks source';
  if (body.exec) throw refuse('exec', 'an exec plugin', serviceAccount);
  if (provider.includes('cmd-path')) throw refuse('auth-provider', 'a command in its auth-provider', serviceAccount);
  if (provider.includes('tokenFile') || provider.includes('idp-certificate-authority')) {
    throw refuse('auth-provider', 'a local file in its auth-provider', serviceAccount);
  }
  if (body.tokenFile) throw refuse('tokenFile', 'a local file in tokenFile', 'put the token itself in token');
  for (const key of ['certificate-authority', 'client-certificate', 'client-key'] as const) {
    if (body[key])
      throw refuse(key, `a local file in ${key}`, '"kubectl config view --raw --minify --flatten" embeds it');
  }
}

function serverOf(entry: KubeconfigEntry, { server }: ClusterBody): string {
  const refuse = (cause: string): InputError => entryError(entry, 'server', cause);
  if (!server) throw refuse('it has no server');
  const url = shownServer(server);
  if (!url) throw refuse('its server is not a URL that starts with https://');
  if (url.startsWith('http:')) {
    throw refuse(
      'its server is plain http://, which has no certificate to check and would expose the credential; use https://',
    );
  }
  if (new URL(server).username) throw refuse("its server holds a user name; put that in the user's entry");
  return url;
}

function caOf(entry: KubeconfigEntry, cluster: ClusterBody): string | undefined {
  const bytes = fileOrData(entry, cluster, 'certificate-authority');
  if (!bytes) return undefined;
  const key = cluster['certificate-authority'] ? 'certificate-authority' : 'certificate-authority-data';
  if (cluster['insecure-skip-tls-verify'])
    throw entryError(entry, key, `it has both ${key} and insecure-skip-tls-verify; remove one`);
  try {
    return readCertificates(bytes)
      .map(({ pem }) => pem)
      .join('');
  } catch (error) {
    throw entryError(entry, key, `${key} cannot be read: ${messageOf(error)}`);
  }
}

function proxyOf(entry: KubeconfigEntry, cluster: ClusterBody): Access['proxyFor'] {
  try {
    return proxyRule(cluster['proxy-url']);
  } catch (error) {
    throw entryError(entry, 'proxy-url', messageOf(error));
  }
}
