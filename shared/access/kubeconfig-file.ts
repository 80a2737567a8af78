import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { readBounded } from '../input/file.ts';
import { isRecord } from '../input/record.ts';
import { readYaml } from '../input/yaml.ts';
import { InputError } from '../model/errors.ts';
import { printable } from '../model/text.ts';
import type { KubeconfigEntry } from './entries.ts';

/** One or more kubeconfig files, merged. It holds secrets: never log or store it. */
export interface Kubeconfig {
  /** Its files, fit to show. */
  name: string;
  currentContext: string | undefined;
  /** In the order of the files. `server` is empty for a context that is broken. */
  contexts: { name: string; server: string }[];
  entries: Record<KubeconfigEntry['kind'], Map<string, KubeconfigEntry>>;
}

export interface KubeconfigText {
  name: string;
  folder: string;
  file?: string;
  bytes: Uint8Array | string;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The files that kubectl would look at. */
export function kubeconfigPaths(path?: string, env: NodeJS.ProcessEnv = process.env): string[] {
  if (path) return [path];
  if (env.KUBECONFIG) return [...new Set(env.KUBECONFIG.split(delimiter).filter(Boolean))];
  return [join(env.HOME || homedir(), '.kube', 'config')];
}

/** The file given; or else those in KUBECONFIG, ~/.kube/config, or the service account of the pod it runs in. */
export function loadKubeconfig(
  path?: string,
  { env = process.env, serviceAccount = SERVICE_ACCOUNT }: { env?: NodeJS.ProcessEnv; serviceAccount?: string } = {},
): Kubeconfig {
  const paths = kubeconfigPaths(path, env);
  const texts = paths
    .filter((file) => path || existsSync(file))
    .map((file) => ({
      name: file,
      folder: dirname(resolve(file)),
      file: resolve(file),
      bytes: readKubeconfig(file),
    }));
  const kubeconfig = parseKubeconfig(texts);
  if (path || kubeconfig.contexts.length > 0) return kubeconfig;
  const pod = inCluster(env, serviceAccount);
  if (pod) return parseKubeconfig([pod]);
  if (texts.length > 0) return kubeconfig;
  throw new InputError(
    `there is no kubeconfig at ${printable(paths.join(' or '))}; name one with --kubeconfig or in KUBECONFIG`,
  );
}

/** By absolute path. A pipe can be read only once, and a command loads its kubeconfig more often. */
const readFromPipes = new Map<string, Buffer>();

function readKubeconfig(path: string): Buffer {
  const bytes = readFromPipes.get(resolve(path)) ?? readBounded(path, 'the kubeconfig');
  if (statSync(path, { throwIfNoEntry: false })?.isFIFO()) readFromPipes.set(resolve(path), bytes);
  return bytes;
}

/** The first definition of a name wins, as does the first current context. */
export function parseKubeconfig(texts: KubeconfigText[]): Kubeconfig {
  const entries: Kubeconfig['entries'] = { cluster: new Map(), user: new Map(), context: new Map() };
  let currentContext: string | undefined;
  for (const { name, folder, file, bytes } of texts) {
    const { value, lineOf } = readYaml(bytes, name, { likeKubectl: true });
    if (value === null) continue;
    const at = (...path: PropertyKey[]): string => `${printable(name)}:${lineOf(path)}`;
    if (!isRecord(value)) {
      const encoded = typeof value === 'string' && /^(YXBpVmVyc2lvbj|LS0t|Y2x1c3RlcnM|a2luZD)/.test(value);
      throw new InputError(`${at()}: this is ${encoded ? 'base64: decode it first' : 'not a kubeconfig'}`);
    }
    if (value.kind && value.kind !== 'Config')
      throw new InputError(`${at('kind')}: the kind of a kubeconfig must be Config`);
    if (typeof value['current-context'] === 'string') currentContext ||= value['current-context'] || undefined;
    for (const kind of ['cluster', 'user', 'context'] as const) {
      const list = value[`${kind}s`] ?? [];
      if (!Array.isArray(list)) throw new InputError(`${at(`${kind}s`)}: ${kind}s must be a list`);
      list.forEach((item: unknown, index) => {
        if (!isRecord(item)) return;
        const itemName = item.name ?? '';
        if (typeof itemName !== 'string' || entries[kind].has(itemName)) return;
        const place: KubeconfigEntry['place'] = (path) => at(`${kind}s`, index, kind, ...path);
        entries[kind].set(itemName, { kind, name: itemName, body: item[kind], folder, file, place });
      });
    }
  }
  const contexts = [...entries.context.values()].map((context) => ({
    name: context.name,
    server: shownServer(word(entries.cluster.get(word(context, 'cluster')), 'server')),
  }));
  return { name: printable(texts.map(({ name }) => name).join(', ')), currentContext, contexts, entries };
}

function word(entry: KubeconfigEntry | undefined, key: string): string {
  const value = isRecord(entry?.body) ? entry.body[key] : undefined;
  return typeof value === 'string' ? value : '';
}

/** One spelling for one server, without any password. Empty if it is not a URL. */
export function shownServer(server: string): string {
  if (!/^https?:\/\//i.test(server.trim()) || !URL.canParse(server)) return '';
  const { origin, pathname } = new URL(server);
  return `${origin}${pathname.replace(/\/+$/, '')}`;
}

function inCluster(env: NodeJS.ProcessEnv, folder: string): KubeconfigText | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port || !existsSync(join(folder, 'token'))) return undefined;
  const name = 'in-cluster';
  const server = `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
  const ca = existsSync(join(folder, 'ca.crt')) ? 'ca.crt' : undefined;
  const bytes = JSON.stringify({
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server, 'certificate-authority': ca } }],
    users: [{ name, user: { tokenFile: 'token' } }],
  });
  return { name: "the pod's service account", folder, bytes };
}
