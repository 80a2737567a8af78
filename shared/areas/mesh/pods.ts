import { minBy } from 'es-toolkit/array/minBy';
import { compiledIfFrequent } from '../../kube/compiled.ts';
import { isSelectable } from '../../kube/pod-queries.ts';
import { instant } from '../../kube/resources/fields.ts';
import { type Pod, podSchema, podState } from '../../kube/resources/pods.ts';
import type { Instant } from '../../model/time.ts';
import {
  type Container,
  IN_AMBIENT,
  isProxy,
  isReference,
  LINKERD_PROXY,
  mayBeInMesh,
  type PodFields,
  podFieldsSchema,
  variableIn,
} from './pod-fields.ts';
import { sidecarPort } from './sidecar-port.ts';

/** What is kept of a pod in a mesh. There can be many thousands. */
export type MeshPod = {
  /** Only the labels and annotations that say who owns the pod, and whether it has opted out. */
  metadata: Pod['metadata'] & { namespace: string };
  state: ReturnType<typeof podState>;
  node: string | undefined;
  address: string | undefined;
  /** When its proxy started. */
  startedAt: Instant | undefined;
  /** The namespace of its control plane, if the pod says. */
  controlPlane: string | undefined;
  /** As `KEY=VALUE`, a label that its mesh gives to pods of its kind. For istiod, the one that it gives to sidecars. */
  meshLabel: string | undefined;
  /** The whole pod, if it is one that signs. */
  signer?: Pod;
} & (LinkerdPart | IstioPart);

interface LinkerdPart {
  kind: 'linkerd';
  identity: string | undefined;
  port: number;
  /** As PEM in its spec, or from the ConfigMap when its containers started. */
  anchors: { from: 'spec'; index: number } | { from: 'config-map'; readAt: Instant | undefined } | undefined;
  /** Its workload's own manifest has the proxy, so no injector gives it new anchors. */
  injectedByHand: boolean;
}

interface IstioPart {
  /** A `gateway` has a proxy that captures no port. An `ambient` pod has no proxy: its node's ztunnel keeps its leaf. */
  kind: 'sidecar' | 'gateway' | 'ambient' | 'ztunnel' | 'istiod';
  /** Where a handshake shows its leaf. */
  port: number | undefined;
}

export type LinkerdPod = Extract<MeshPod, LinkerdPart>;
export type IstioPod = Extract<MeshPod, IstioPart>;

/** Gives the index under which a namespace's text of anchors is kept, if it is kept. */
type KeepAnchors = (namespace: string, pem: string) => number | undefined;

/** Keeps the pods that are in a mesh, or are its control plane. */
export function meshPodReader(keepAnchors: KeepAnchors): (raw: unknown) => MeshPod | null | undefined {
  return (raw) => {
    if (!mayBeInMesh(raw)) return null;
    const pod = compiledIfFrequent(podFieldsSchema).safeParse(raw).data;
    if (!pod) return undefined;
    const { spec, status } = pod;
    const metadata = keptMetadata(pod);
    const address = status?.podIP ?? undefined;
    const readiness = {
      phase: status?.phase ?? undefined,
      conditions: status?.conditions ?? undefined,
      podIP: address,
    };
    const state = podState({ metadata, status: readiness });
    if (state === 'ending' || pod.metadata.deletionTimestamp) return null;
    const proxy = spec.containers.find(isProxy) ?? spec.initContainers?.find(isProxy);
    const part = proxy?.name === LINKERD_PROXY ? linkerdPart(pod, proxy, keepAnchors) : istioPart(pod, proxy);
    if (!part) return null;
    const isIdentity = pod.metadata.labels?.['linkerd.io/control-plane-component'] === 'identity';
    const signs = part.kind === 'istiod' || (part.kind === 'linkerd' && isIdentity);
    return {
      metadata,
      state,
      node: spec.nodeName ?? undefined,
      address,
      startedAt: proxy && firstStart(pod, proxy.name),
      controlPlane: proxy && controlPlaneOf(pod, proxy),
      meshLabel: meshLabelOf(pod, part.kind),
      signer: signs ? podSchema.safeParse(raw).data : undefined,
      ...part,
    };
  };
}

const LABEL_KEYS = {
  linkerd: 'linkerd.io/control-plane-ns',
  sidecar: 'security.istio.io/tlsMode',
  gateway: 'istio',
} as const;

/** A namespace's label puts pods in the ambient mode, so nothing selects those. */
function meshLabelOf({ metadata }: PodFields, kind: MeshPod['kind']): string | undefined {
  if (kind === 'istiod') return `${LABEL_KEYS.sidecar}=istio`;
  if (kind === 'ambient' || kind === 'ztunnel') return undefined;
  const key = LABEL_KEYS[kind];
  const value = metadata.labels?.[key] ?? '';
  return isSelectable(key, value) ? `${key}=${value}` : undefined;
}

function keptMetadata({ metadata }: PodFields): MeshPod['metadata'] {
  const [hash, ignore] = [metadata.labels?.['pod-template-hash'], metadata.annotations?.['rotawatch.io/ignore']];
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    ownerReferences: metadata.ownerReferences ?? undefined,
    labels: hash ? { 'pod-template-hash': hash } : undefined,
    annotations: ignore ? { 'rotawatch.io/ignore': ignore } : undefined,
    deletionTimestamp: undefined,
  };
}

/** When the first of its running containers started, or the one with this name. */
function firstStart({ status }: PodFields, container?: string): Instant | undefined {
  const starts = [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])]
    .filter(({ name, state }) => state?.running && name === (container ?? name))
    .map(({ state }) => instant.parse(state?.running?.startedAt))
    .filter((at) => at !== undefined);
  return minBy(starts, (start) => start);
}

function controlPlaneOf({ metadata }: PodFields, proxy: Container): string | undefined {
  if (proxy.name === LINKERD_PROXY)
    return (metadata.labels?.['linkerd.io/control-plane-ns'] ?? variableIn(proxy, '_l5d_ns'))?.slice(0, 63);
  const address = variableIn(proxy, 'CA_ADDR') ?? variableIn(proxy, 'CA_ADDRESS');
  return /^istiod[\w-]{0,63}\.([\w-]{1,63})\.svc/.exec(address ?? '')?.[1];
}

const ANCHORS = 'LINKERD2_PROXY_IDENTITY_TRUST_ANCHORS';

function linkerdPart(pod: PodFields, proxy: Container, keepAnchors: KeepAnchors): LinkerdPart {
  return {
    kind: 'linkerd',
    identity: identityOf(pod, proxy),
    port: proxy.ports?.find(({ name }) => name === 'linkerd-admin')?.containerPort ?? 4191,
    anchors: anchorsOf(pod, proxy, keepAnchors),
    injectedByHand: pod.metadata.annotations?.['linkerd.io/created-by']?.startsWith('linkerd/cli') === true,
  };
}

function anchorsOf(pod: PodFields, proxy: Container, keepAnchors: KeepAnchors): LinkerdPart['anchors'] {
  const pem = variableIn(proxy, ANCHORS);
  const index = pem ? keepAnchors(pod.metadata.namespace, pem) : undefined;
  if (index !== undefined) return { from: 'spec', index };
  // The identity service reads the anchors too, and only at start. So the container that started first counts.
  return isReference(proxy, ANCHORS) ? { from: 'config-map', readAt: firstStart(pod) } : undefined;
}

function identityOf({ metadata, spec }: PodFields, proxy: Container): string | undefined {
  const expand = (name: string): string | undefined => {
    if (name === '_pod_sa') return spec.serviceAccountName ?? 'default';
    if (name === '_pod_ns') return metadata.namespace;
    return name === '_l5d_ns' || name === '_l5d_trustdomain' ? variableIn(proxy, name) : undefined;
  };
  const template = variableIn(proxy, 'LINKERD2_PROXY_IDENTITY_LOCAL_NAME')?.slice(0, 300);
  const identity = template?.replace(/\$\((_\w+)\)/g, (whole, name: string) => expand(name)?.slice(0, 300) ?? whole);
  return identity && /^[\w.-]{1,253}$/.test(identity) ? identity : undefined;
}

const ZTUNNEL_PORT = 15008;

function istioPart(pod: PodFields, proxy: Container | undefined): IstioPart | undefined {
  const { labels, annotations } = pod.metadata;
  const { containers } = pod.spec;
  const isIstiod = labels?.app === 'istiod' && containers.some(({ name }) => name === 'discovery');
  if (isIstiod) return { kind: 'istiod', port: undefined };
  if (!proxy) return annotations?.[IN_AMBIENT] === 'enabled' ? { kind: 'ambient', port: ZTUNNEL_PORT } : undefined;
  const [, role] = proxy.args ?? [];
  if (role === 'ztunnel') return { kind: 'ztunnel', port: undefined };
  const applications = containers.filter((each) => each !== proxy);
  // A gateway captures nothing, so the port of another container in its pod would lead to that container.
  if (role === 'router' || role === 'waypoint' || applications.length === 0)
    return { kind: 'gateway', port: undefined };
  return { kind: 'sidecar', port: sidecarPort(pod, applications) };
}
