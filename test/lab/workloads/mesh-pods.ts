import { type Api, ignoring, type Json } from '../api.ts';
import { timestamp } from '../mirror-pod.ts';
import { corePath, ensureNamespace, type Named } from '../objects.ts';
import { fromNow, HOUR } from '../pki.ts';
import { reserveAddresses } from '../ports.ts';
import { createPod, deletePod, type OwnerKind, ownership } from './pod.ts';
import { type Serving, startTlsServer, type TlsServer } from './tls-server.ts';

/** When the pods of a newly installed mesh started, and got their leaves. */
export const installedAt = (): Date => fromNow(-2 * HOUR);

export interface MeshedPod extends Named {
  host: string;
  node: string;
  server: TlsServer;
}

export interface PodOptions {
  namespace: string;
  /** Of its workload. */
  name: string;
  owner?: OwnerKind;
  node?: string;
  startedAt: Date;
  template: Json;
  port: number;
}

/** Starts pods that each have a loopback address and a TLS server of their own. `stop` removes them and all `objects`. */
export async function meshPods(api: Api) {
  const addresses = await reserveAddresses();
  const running = new Set<MeshedPod>();
  const objects = new Set<string>();
  let started = 0;

  async function start(options: PodOptions, serving: Serving): Promise<MeshedPod> {
    const { namespace, node = 'worker-0', startedAt, template, port } = options;
    const { labels, ownerReferences, podName } = ownership(options.owner ?? 'Deployment', options.name);
    const host = addresses.next();
    const server = await startTlsServer(serving, { host, port });
    const pod = { namespace, name: podName(started++), host, node, server };
    running.add(pod);
    const metadata = { ...template.metadata, labels: { ...labels, ...template.metadata?.labels }, ownerReferences };
    await ensureNamespace(api, namespace);
    await createPod(api, pod, { ...template, metadata });
    const state = { running: { startedAt: timestamp(startedAt) } };
    const statuses = (containers: Json[] = []) =>
      containers.map(({ name, image }) => ({ name, image, imageID: image, ready: true, restartCount: 0, state }));
    const { containers, initContainers } = template.spec;
    const status = { containerStatuses: statuses(containers), initContainerStatuses: statuses(initContainers) };
    await api('PATCH', `${corePath('pods', pod)}/status`, { status });
    return pod;
  }

  async function end(pod: MeshedPod): Promise<void> {
    running.delete(pod);
    await Promise.all([deletePod(api, pod).catch(ignoring(404)), pod.server.stop()]);
  }

  /** Replaces the whole of a Secret's or a ConfigMap's data. */
  async function write(plural: 'secrets' | 'configmaps', object: Named, texts: Record<string, string>): Promise<void> {
    const entries = Object.entries(texts).map(([key, text]) => [key, plural === 'secrets' ? btoa(text) : text]);
    const kind = plural === 'secrets' ? 'Secret' : 'ConfigMap';
    const metadata = { namespace: object.namespace, name: object.name };
    await ensureNamespace(api, object.namespace);
    objects.add(corePath(plural, object));
    await api('APPLY', corePath(plural, object), {
      apiVersion: 'v1',
      kind,
      metadata,
      data: Object.fromEntries(entries),
    });
  }

  async function stop(): Promise<void> {
    await Promise.all([...running].map(end));
    await Promise.all([...objects].map((path) => api('DELETE', path).catch(ignoring(404))));
    await addresses.close();
  }

  return { start, end, write, stop, running };
}
