import type { Api, Json } from '../api.ts';
import { startBalancer } from '../balancer.ts';
import { corePath, ensureNamespace, type SecretExtras, writeTlsSecret } from '../objects.ts';
import { type Certificate, createCa, keyMatches, type MintOptions, mint } from '../pki.ts';
import { reserveAddresses } from '../ports.ts';
import { type OnStop, unlessClusterStopped, withTeardown } from '../teardown.ts';
import {
  createPod,
  deletePod,
  type Mount,
  type OwnerKind,
  ownership,
  type PodPlace,
  podTemplate,
  reportReady,
  reportStarted,
} from './pod.ts';
import { type Serving, startTlsServer, type TlsServer } from './tls-server.ts';

export interface ServiceOptions {
  name?: string;
  namespace?: string;
  /** How many, each on a node of its own; or the node of each. */
  pods?: number | string[];
  /** Its issuer and names also hold for later rotations. By default a new CA issues it, for `NAME.NAMESPACE.svc`. */
  certificate?: MintOptions;
  /** The Secret's name, `NAME-tls` by default. False makes none. */
  secret?: string | false;
  mount?: Mount;
  owner?: OwnerKind;
  serving?: Serving;
  /** The pods' port, named `https`. By default a high one. */
  containerPort?: number;
  /** More ports that each pod listens on, by number. */
  otherPorts?: Record<number, Serving>;
  /** A pod template to use instead of the lab's, as in a Deployment. */
  template?: Json;
  /** Fields of the Service's `spec` and its annotations, to replace the lab's. False makes no Service. */
  service?: { spec?: Json; annotations?: Record<string, string> } | false;
  /** Makes the Service's address work, as a published LoadBalancer. Its port is then the pods' and not 443. */
  balanced?: boolean;
}

export interface Pod extends PodPlace {
  address: string;
  server: TlsServer;
  otherServers: TlsServer[];
  ready: boolean;
  restartCount: number;
}

export type Service = Awaited<ReturnType<typeof startService>>;

/** Real TLS servers that stand for the pods behind a Service. With no cluster there are only the servers. */
export function startService(cluster: { api: Api } | undefined, options: ServiceOptions = {}) {
  return withTeardown((onStop) => build(cluster?.api, options, onStop));
}

async function build(api: Api | undefined, options: ServiceOptions, onStop: OnStop) {
  const { name = 'web', namespace = 'shop', secret = `${name}-tls`, pods: wanted = 3 } = options;
  const addresses = await reserveAddresses();
  onStop(addresses.close);
  const { containerPort = addresses.port } = options;
  const serverName = options.certificate?.names?.[0] ?? `${name}.${namespace}.svc`;
  const issuer = options.certificate?.issuer ?? (await createCa({ commonName: `${name}-ca` }));
  const subject = { issuer, names: options.certificate?.names ?? [serverName] };
  let current = await mint({ ...options.certificate, ...subject });

  const owner = ownership(options.owner ?? 'Deployment', name);
  const mount = secret ? (options.mount ?? 'volume') : 'none';
  const { metadata, spec } = options.template ?? podTemplate(name, { https: containerPort }, secret || '', mount);
  const labels = { ...metadata.labels, ...owner.labels };
  const template = { metadata: { ...metadata, labels, ownerReferences: owner.ownerReferences }, spec };

  const pods: Pod[] = [];
  const servers: TlsServer[] = [];
  const held = new Set<Pod>();
  const pod = (index: number): Pod => pods[index] ?? fail(`${name} has no pod number ${index}.`);
  onStop(async () => {
    await Promise.all(servers.map(({ stop }) => stop()));
    if (api) await Promise.all(pods.map((each) => deletePod(api, each).catch(unlessClusterStopped)));
  });

  async function listenAnew(serving: Serving) {
    const host = addresses.next();
    const server = await startTlsServer(serving, { host, port: containerPort });
    const others = Object.entries(options.otherPorts ?? {});
    const otherServers = await Promise.all(
      others.map(([port, other]) => startTlsServer({ ...other }, { host, port: Number(port) })),
    );
    servers.push(server, ...otherServers);
    return { host, address: server.address, server, otherServers };
  }
  const stopListening = ({ server, otherServers }: Pod) =>
    Promise.all([server, ...otherServers].map(({ stop }) => stop()));

  async function start(ordinal: number, node: string, certificate: Serving['certificate'] = current): Promise<Pod> {
    const listening = await listenAnew({ certificate, ...options.serving });
    const started = { namespace, name: owner.podName(ordinal), node, ready: true, restartCount: 0, ...listening };
    if (api) await createPod(api, started, template);
    return started;
  }

  async function add(node = `worker-${pods.length}`): Promise<Pod> {
    pods.push(await start(pods.length, node));
    return pod(pods.length - 1);
  }

  async function end(ending: Pod): Promise<void> {
    if (api) await deletePod(api, ending);
    await stopListening(ending);
  }

  async function remove(leaving: Pod): Promise<void> {
    pods.splice(pods.indexOf(leaving), 1);
    await end(leaving);
  }

  async function scale(count: number): Promise<void> {
    while (pods.length > count) await remove(pod(pods.length - 1));
    while (pods.length < count) await add();
  }

  /** The new pod takes the old one's place in `pods`. A stale one serves what the old one did, and is held. */
  async function replace(old: Pod, { stale = false, node = old.node } = {}): Promise<Pod> {
    const ordinal = pods.indexOf(old);
    const keepsName = options.owner === 'StatefulSet';
    if (keepsName) await end(old);
    const next = await start(ordinal, node, stale ? old.server.serving.certificate : current);
    pods[ordinal] = next;
    if (stale) held.add(next);
    if (!keepsName) await end(old);
    return next;
  }

  /** As real servers do, pods keep the old pair if the new key does not match. */
  function reload(): void {
    if (!keyMatches(current)) return;
    for (const each of pods) if (!held.has(each)) each.server.serving.certificate = current;
  }

  async function rotate(rotation: MintOptions & SecretExtras = {}): Promise<Certificate> {
    current = await mint({ ...subject, ...rotation });
    if (api && secret) await writeTlsSecret(api, { namespace, name: secret }, current, rotation);
    reload();
    return current;
  }

  if (api) await ensureNamespace(api, namespace);
  await rotate({ to: current });
  const port = options.balanced ? containerPort : 443;
  const ports = [{ name: 'https', port, targetPort: options.template ? containerPort : 'https' }];
  const { annotations, spec: changes } = options.service || {};
  const type = options.balanced ? 'LoadBalancer' : 'ClusterIP';
  const object = {
    metadata: { namespace, name, annotations },
    spec: { type, selector: metadata.labels, ports, ...changes },
  };
  const host = api && options.service !== false ? await createService(api, object, onStop) : addresses.next();
  if (options.balanced) {
    const ready = () => pods.filter((each) => each.ready).map(({ server }) => server);
    onStop((await startBalancer(ready, { host, port })).close);
  }
  if (typeof wanted === 'number') await scale(wanted);
  else for (const node of wanted) await add(node);

  return {
    name,
    namespace,
    /** As `namespace/name`, and so is `secret`. */
    service: `${namespace}/${name}`,
    secret: `${namespace}/${secret}`,
    /** The Service's address and port. Something listens there only if it is `balanced`. */
    host,
    port,
    containerPort,
    serverName,
    ca: issuer,
    /** The issuer and names of later rotations. */
    subject,
    pods,
    pod,
    /** Every server that it ever had, with their records. */
    servers,
    addresses: () => pods.map(({ address }) => address),
    current: () => current,
    rotate,
    add,
    remove,
    scale,
    replace,
    hold(...holding: Pod[]): void {
      for (const each of holding) held.add(each);
    },
    /** With no argument, releases every pod. */
    release(...releasing: Pod[]): void {
      for (const each of releasing.length > 0 ? releasing : pods) held.delete(each);
      reload();
    },
    /** The same pod on a new address, as after its node's reboot. It serves what it did. */
    async move(moving: Pod): Promise<void> {
      const before = { ...moving };
      Object.assign(moving, await listenAnew(moving.server.serving));
      if (api) await reportStarted(api, moving, template, ++moving.restartCount);
      await stopListening(before);
    },
    async setReady(changing: Pod, ready: boolean): Promise<void> {
      changing.ready = ready;
      if (api) await reportReady(api, changing, ready);
    },
    /** The pod stays listed and serving, with a deletion time, until `remove`. */
    async terminate(ending: Pod): Promise<void> {
      ending.ready = false;
      if (api) await deletePod(api, ending, 3600);
    },
  };
}

/** Gives its cluster IP, which a LoadBalancer also publishes as its address. */
export async function createService(api: Api, object: Json, onStop: OnStop): Promise<string> {
  const { spec } = await api('POST', corePath('services', { namespace: object.metadata.namespace }), object);
  const path = corePath('services', object.metadata);
  onStop(() => api('DELETE', path).catch(unlessClusterStopped));
  const status = { loadBalancer: { ingress: [{ ip: spec.clusterIP }] } };
  if (spec.type === 'LoadBalancer') await api('PATCH', `${path}/status`, { status });
  return spec.clusterIP;
}

function fail(message: string): never {
  throw new Error(message);
}
