import type { Api, Json } from '../api.ts';
import { IMAGE } from '../mirror-pod.ts';
import {
  type CaOptions,
  type Certificate,
  chain,
  createCa,
  DAY,
  fromNow,
  issue,
  MINUTE,
  pem,
  rootOf,
  withChain,
} from '../pki.ts';
import { installedAt, type MeshedPod, meshPods } from './mesh-pods.ts';

const CLOCK_SKEW = 2 * MINUTE;
const APPLICATION_PORT = 9080;

export const istioRoot = (options: CaOptions = {}) =>
  createCa({ commonName: 'Root CA', organizations: ['Istio'], notBefore: fromNow(-30 * DAY), ...options });

export const istioIntermediate = (root: Certificate, options: CaOptions = {}) =>
  createCa({
    commonName: 'Intermediate CA',
    issuer: root,
    notBefore: fromNow(-DAY),
    notAfter: fromNow(730 * DAY),
    ...options,
  });

interface Loaded {
  ca: Certificate;
  roots: Certificate[];
}
type Istiod = MeshedPod & Loaded;

interface IstioOptions {
  namespace?: string;
  /** A root is one that istiod made itself, in `istio-ca-secret`. An intermediate is plugged in, in `cacerts`. */
  ca?: Certificate;
  istiods?: number;
  env?: Record<string, string>;
  meshConfig?: string;
}

export type Istio = Awaited<ReturnType<typeof startIstio>>;

/**
 * Stands for Istio. istiod makes its own leaf whenever it loads a CA, and sends no root that it made itself. While it runs it
 * ignores a Secret whose roots differ, unless ISTIO_MULTIROOT_MESH is on and one set contains the other.
 */
export async function startIstio({ api }: { api: Api }, options: IstioOptions = {}) {
  const { namespace = 'istio-system', env = {}, meshConfig = 'trustDomain: cluster.local\n' } = options;
  const pods = await meshPods(api);
  const first = options.ca ?? (await istioRoot());
  let stored: Loaded = { ca: first, roots: [rootOf(first)] };
  const istiods: Istiod[] = [];
  const held = new Set<Istiod | string>();
  const namespaces = new Set([namespace]);

  function leafFrom({ ca }: Loaded, at: Date, life: number, names?: string[]): Promise<Certificate> {
    const notBefore = new Date(at.getTime() - CLOCK_SKEW);
    const notAfter = new Date(Math.min(at.getTime() + life, ca.notAfter.getTime()));
    const made = issue(ca, {
      commonName: '',
      organizations: ['cluster.local'],
      names,
      usage: 'both',
      notBefore,
      notAfter,
    });
    return made.then((leaf) => (ca.issuer ? leaf : withChain(leaf)));
  }

  async function load(istiod: Istiod, at = new Date()): Promise<void> {
    Object.assign(istiod, stored);
    istiod.server.serving.certificate = await leafFrom(istiod, at, 3650 * DAY, [`istiod.${namespace}.svc`]);
  }

  /** The first istiod leads. */
  async function publish(): Promise<void> {
    const name = env.PILOT_CA_CERT_CONFIGMAP ?? 'istio-ca-root-cert';
    const data = { 'root-cert.pem': pem(...(istiods[0] ?? stored).roots) };
    for (const each of namespaces) if (!held.has(each)) await pods.write('configmaps', { namespace: each, name }, data);
  }

  async function startIstiod(startedAt: Date): Promise<Istiod> {
    const container = {
      name: 'discovery',
      image: IMAGE,
      ports: [{ name: 'tls-xds', containerPort: 15012 }],
      env: Object.entries({ PILOT_CERT_PROVIDER: 'istiod', ...env }).map(([name, value]) => ({ name, value })),
      volumeMounts: [{ name: 'cacerts', mountPath: '/etc/cacerts' }],
    };
    const volumes = Object.entries({ cacerts: 'cacerts', 'istio-csr-dns-cert': 'istiod-tls' }).map(
      ([name, secretName]) => ({ name, secret: { secretName, optional: true } }),
    );
    const template = { metadata: { labels: { app: 'istiod' } }, spec: { containers: [container], volumes } };
    const pod = await pods.start(
      { namespace, name: 'istiod', startedAt, template, port: 15012 },
      { clientCas: stored.roots, onlyWithProtocol: '\x02h2' },
    );
    const istiod = Object.assign(pod, stored);
    await load(istiod, startedAt);
    return istiod;
  }

  async function setCa(ca: Certificate, roots = [rootOf(ca)], { tls = false } = {}): Promise<Certificate> {
    stored = { ca, roots };
    const own = { 'ca-cert.pem': ca.cert, 'ca-key.pem': ca.key, 'root-cert.pem': pem(...roots) };
    const data = tls
      ? { 'tls.crt': ca.cert, 'tls.key': ca.key, 'ca.crt': pem(...roots) }
      : { ...own, 'cert-chain.pem': chain(ca) };
    await pods.write('secrets', { namespace, name: ca.issuer ? 'cacerts' : 'istio-ca-secret' }, ca.issuer ? data : own);
    const contains = (a: Certificate[], b: Certificate[]) =>
      b.every(({ cert }) => a.some((each) => each.cert === cert));
    for (const istiod of istiods) {
      const isNested = contains(roots, istiod.roots) || contains(istiod.roots, roots);
      const mayChange = pem(...roots) === pem(...istiod.roots) || (env.ISTIO_MULTIROOT_MESH === 'true' && isNested);
      const isExtended = !ca.issuer && ca.key === istiod.ca.key;
      if (!held.has(istiod) && (isExtended || (mayChange && istiod.ca.issuer))) await load(istiod);
    }
    await publish();
    return ca;
  }

  async function renew(pod: MeshedPod, at = new Date(), life = DAY): Promise<void> {
    pod.server.serving.certificate = await leafFrom(istiods[0] ?? stored, at, life);
  }

  const proxy = (args: string[]): Json => ({
    name: 'istio-proxy',
    image: IMAGE,
    args: ['proxy', ...args],
    env: [{ name: 'CA_ADDR', value: `istiod.${namespace}.svc:15012` }],
  });

  /** A proxy shows its chain, and then refuses a caller with no client certificate. */
  async function addWorkload(tenant: string, name: string, { ambient = false, annotations = {} } = {}) {
    const application = { name, image: IMAGE, ports: [{ containerPort: APPLICATION_PORT }] };
    const template = ambient
      ? {
          metadata: { annotations: { 'ambient.istio.io/redirection': 'enabled' } },
          spec: { containers: [application] },
        }
      : { metadata: { annotations }, spec: { containers: [application, proxy(['sidecar'])] } };
    async function start(startedAt: Date): Promise<MeshedPod> {
      const place = { namespace: tenant, name, startedAt, template, port: ambient ? 15008 : APPLICATION_PORT };
      const pod = await pods.start(place, {
        clientCertificate: 'require',
        onlyWithProtocol: ambient ? '\x02h2' : 'istio-http/1.1',
        maxVersion: ambient ? 'TLSv1.3' : 'TLSv1.2',
      });
      await renew(pod, startedAt);
      return pod;
    }
    namespaces.add(tenant);
    await publish();
    const workload = {
      pod: await start(installedAt()),
      async restart(): Promise<void> {
        await pods.end(workload.pod);
        workload.pod = await start(new Date());
      },
    };
    return workload;
  }

  await pods.write('configmaps', { namespace, name: 'istio' }, { mesh: meshConfig });
  await setCa(first);
  for (let count = options.istiods ?? 2; count > 0; count--) istiods.push(await startIstiod(installedAt()));
  return {
    root: rootOf(first),
    istiods,
    setCa,
    renew,
    addWorkload,
    /** That istiod takes up no further CA, or that namespace's copy is no longer written. */
    hold: (what: Istiod | string) => void held.add(what),
    async release(): Promise<void> {
      held.clear();
      await publish();
    },
    /** A namespace with a copy of the roots, and no pod. */
    async addNamespace(name: string): Promise<void> {
      namespaces.add(name);
      await publish();
    },
    addZtunnel() {
      const template = { metadata: { labels: { app: 'ztunnel' } }, spec: { containers: [proxy(['ztunnel'])] } };
      return pods.start(
        { namespace, name: 'ztunnel', owner: 'DaemonSet', startedAt: installedAt(), template, port: 15021 },
        {},
      );
    },
    /** All, or the first few. */
    async restartIstiods(count = istiods.length): Promise<void> {
      for (const [index, old] of istiods.slice(0, count).entries()) {
        istiods[index] = await startIstiod(new Date());
        await pods.end(old);
      }
      await publish();
    },
    servers: () => [...pods.running].map(({ server }) => server),
    stop: pods.stop,
  };
}
