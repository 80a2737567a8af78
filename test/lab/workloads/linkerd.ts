import { X509Certificate } from 'node:crypto';
import type { Api, Json } from '../api.ts';
import { IMAGE } from '../mirror-pod.ts';
import {
  type CaOptions,
  type Certificate,
  createCa,
  DAY,
  fromNow,
  issue,
  pem,
  rootOf,
  SECOND,
  withChain,
} from '../pki.ts';
import { installedAt, type MeshedPod, meshPods } from './mesh-pods.ts';
import type { OwnerKind } from './pod.ts';

const ADMIN_PORT = 4191;
const CLOCK_SKEW = 20 * SECOND;

export const linkerdAnchor = (options: CaOptions = {}) =>
  createCa({ commonName: 'root.linkerd.cluster.local', notBefore: fromNow(-30 * DAY), ...options });

export const linkerdIssuer = (anchor: Certificate, options: CaOptions = {}) =>
  createCa({
    commonName: 'identity.linkerd.cluster.local',
    issuer: anchor,
    notBefore: fromNow(-DAY),
    notAfter: fromNow(364 * DAY),
    ...options,
  });

/** The proxy's container, with the variables of Linkerd's chart that say who it is and whom it trusts. */
export function linkerdProxy(controlPlane: string, anchors: Json): Json {
  const fromField = (name: string, fieldPath: string) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  const localName = `$(_pod_sa).$(_pod_ns).serviceaccount.identity.${controlPlane}.cluster.local`;
  return {
    name: 'linkerd-proxy',
    image: IMAGE,
    ports: [
      { name: 'linkerd-proxy', containerPort: 4143 },
      { name: 'linkerd-admin', containerPort: ADMIN_PORT },
    ],
    env: [
      fromField('_pod_ns', 'metadata.namespace'),
      fromField('_pod_sa', 'spec.serviceAccountName'),
      { name: '_l5d_ns', value: controlPlane },
      { name: 'LINKERD2_PROXY_IDENTITY_TRUST_ANCHORS', ...anchors },
      { name: 'LINKERD2_PROXY_IDENTITY_LOCAL_NAME', value: localName },
    ],
  };
}

interface Proxy extends MeshedPod {
  anchors: Certificate[];
  /** Of an identity service: the issuer that it has loaded. */
  issuer?: Certificate;
}

interface WorkloadOptions {
  pods?: number;
  owner?: OwnerKind;
  annotations?: Record<string, string>;
}

export type Linkerd = Awaited<ReturnType<typeof startLinkerd>>;

/**
 * Stands for Linkerd. The identity service reads its anchors at start, reloads an issuer that one of them has signed, and
 * skips any other. A proxy keeps the anchors that it started with, and shows its leaf only to a caller that asks for its name.
 */
export async function startLinkerd(
  { api }: { api: Api },
  options: { namespace?: string; anchors?: Certificate[]; issuer?: Certificate; identities?: number } = {},
) {
  const { namespace = 'linkerd', identities: identityCount = 1 } = options;
  const pods = await meshPods(api);
  let anchors = options.anchors ?? [options.issuer ? rootOf(options.issuer) : await linkerdAnchor()];
  let issuer = options.issuer ?? (await linkerdIssuer(anchors[0]));
  const held = new Set<Proxy>();
  const accepts = (proxy: Proxy, ca: Certificate): boolean =>
    proxy.anchors.some(({ cert }) => new X509Certificate(ca.cert).verify(new X509Certificate(cert).publicKey));

  /** A proxy refuses a leaf that its own anchors do not verify, and keeps the one that it has. */
  async function renew(proxy: Proxy, { at = new Date(), from = proxy.issuer ?? identity.pods[0].issuer } = {}) {
    if (!accepts(proxy, from)) return;
    const name = `default.${proxy.namespace}.serviceaccount.identity.${namespace}.cluster.local`;
    const notBefore = new Date(at.getTime() - CLOCK_SKEW);
    const notAfter = new Date(Math.min(at.getTime() + DAY + CLOCK_SKEW, from.notAfter.getTime()));
    const leaf = await issue(from, { names: [name], usage: 'both', notBefore, notAfter });
    proxy.server.serving.byName = { [name]: withChain(leaf, from) };
  }

  function workloadOf(
    place: { namespace: string; name: string; owner?: OwnerKind },
    template: () => Json,
    signs = false,
  ) {
    const own: Proxy[] = [];
    async function start(startedAt: Date): Promise<Proxy> {
      const pod = await pods.start(
        { ...place, startedAt, template: template(), port: ADMIN_PORT },
        { clientCas: anchors },
      );
      const proxy = Object.assign(pod, { anchors, issuer: signs ? issuer : undefined });
      await renew(proxy, { at: startedAt });
      return proxy;
    }
    return {
      pods: own,
      async add(count: number, startedAt = installedAt()): Promise<void> {
        for (let made = 0; made < count; made++) own.push(await start(startedAt));
      },
      /** Replaces these pods, or all. */
      async restart(which = [...own]): Promise<void> {
        for (const old of which) {
          own[own.indexOf(old)] = await start(new Date());
          await pods.end(old);
        }
      },
    };
  }

  const controlPlaneLabel = { 'linkerd.io/control-plane-ns': namespace };
  const fromConfigMap = {
    valueFrom: { configMapKeyRef: { name: 'linkerd-identity-trust-roots', key: 'ca-bundle.crt' } },
  };
  const identityTemplate = () => ({
    metadata: { labels: { ...controlPlaneLabel, 'linkerd.io/control-plane-component': 'identity' } },
    spec: {
      containers: [
        {
          name: 'identity',
          image: IMAGE,
          args: ['identity', '-identity-issuance-lifetime=24h0m0s'],
          volumeMounts: [{ name: 'identity-issuer', mountPath: '/var/run/linkerd/identity/issuer' }],
        },
        linkerdProxy(namespace, fromConfigMap),
      ],
      volumes: [{ name: 'identity-issuer', secret: { secretName: 'linkerd-identity-issuer' } }],
    },
  });
  const identity = workloadOf({ namespace, name: 'linkerd-identity' }, identityTemplate, true);

  async function setAnchors(...next: Certificate[]): Promise<void> {
    anchors = next;
    await pods.write(
      'configmaps',
      { namespace, name: 'linkerd-identity-trust-roots' },
      { 'ca-bundle.crt': pem(...next) },
    );
  }

  /** With `tls` the Secret has the keys that cert-manager writes. */
  async function setIssuer(next: Certificate, { tls = false, key = next.key } = {}): Promise<Certificate> {
    issuer = next;
    const data = tls ? { 'tls.crt': next.cert, 'tls.key': key } : { 'crt.pem': next.cert, 'key.pem': key };
    await pods.write('secrets', { namespace, name: 'linkerd-identity-issuer' }, data);
    for (const each of identity.pods)
      if (!held.has(each) && key === next.key && accepts(each, next)) each.issuer = next;
    return next;
  }

  await setAnchors(...anchors);
  await setIssuer(issuer);
  await identity.add(identityCount);
  return {
    namespace,
    anchor: anchors[0],
    issuer: () => issuer,
    identity,
    setAnchors,
    setIssuer,
    /** That identity service takes up no further issuer. */
    hold: (proxy: Proxy) => void held.add(proxy),
    renew,
    servers: () => [...pods.running].map(({ server }) => server),
    /** A workload whose proxy is a native sidecar, as the injector makes it. */
    async addWorkload(tenant: string, name: string, { pods: count = 1, owner, annotations }: WorkloadOptions = {}) {
      const template = () => ({
        metadata: {
          labels: controlPlaneLabel,
          annotations: { 'linkerd.io/created-by': 'linkerd/proxy-injector', ...annotations },
        },
        spec: {
          containers: [{ name, image: IMAGE }],
          initContainers: [{ ...linkerdProxy(namespace, { value: pem(...anchors) }), restartPolicy: 'Always' }],
        },
      });
      const workload = workloadOf({ namespace: tenant, name, owner }, template);
      await workload.add(count);
      return workload;
    },
    stop: pods.stop,
  };
}
