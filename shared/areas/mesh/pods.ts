import * as z from 'zod';
import { namespacedPodSchema } from '../../discover/all-pods.ts';
import { instant, maybe, objectName, text } from '../../kube/resources/fields.ts';
import { type Pod, podSchema, podState } from '../../kube/resources/pods.ts';
import type { Instant } from '../../model/time.ts';

export const LINKERD_PROXY = 'linkerd-proxy';
export const ISTIO_PROXY = 'istio-proxy';
const LINKERD_COMPONENT = 'linkerd.io/control-plane-component';
const IN_AMBIENT = 'ambient.istio.io/redirection';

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
  /** A `gateway` has a proxy and no application. An `ambient` pod has no proxy: its node's ztunnel keeps its leaf. */
  kind: 'sidecar' | 'gateway' | 'ambient' | 'ztunnel' | 'istiod';
  /** Where a handshake shows its leaf. */
  port: number | undefined;
}

export type LinkerdPod = Extract<MeshPod, LinkerdPart>;
export type IstioPod = Extract<MeshPod, IstioPart>;

const names = maybe(z.array(z.object({ name: z.string() })));

/** Every pod of the cluster is read with this, so it takes little. */
const signsSchema = z.object({
  metadata: z.object({
    labels: maybe(z.object({ app: z.unknown().optional() })),
    annotations: maybe(z.object({ [IN_AMBIENT]: z.unknown().optional() })),
  }),
  spec: z.object({ containers: names, initContainers: names }),
});

const WANTED_VARIABLE = /^(LINKERD2_PROXY_IDENTITY_(TRUST_ANCHORS|LOCAL_NAME)|_l5d_ns|_l5d_trustdomain|CA_ADDR(ESS)?)$/;
const isWantedVariable = (each: { name?: string } | null): boolean => WANTED_VARIABLE.test(each?.name ?? '');

const containerSchema = z.object({
  name: z.string(),
  args: maybe(z.array(z.string())),
  ports: maybe(z.array(z.object({ name: maybe(text), containerPort: z.number(), protocol: maybe(z.string()) }))),
  env: z.preprocess(
    (all) => (Array.isArray(all) ? all.filter(isWantedVariable) : []),
    z.array(z.object({ name: z.string(), value: maybe(z.string()), valueFrom: z.unknown().optional() })),
  ),
});
type Container = z.output<typeof containerSchema>;

const statuses = maybe(
  z.array(z.object({ name: z.string(), state: maybe(z.object({ running: maybe(z.object({ startedAt: instant })) })) })),
);

const meshedSchema = z.object({
  metadata: namespacedPodSchema.shape.metadata,
  spec: z.object({
    nodeName: maybe(objectName),
    serviceAccountName: maybe(text),
    containers: z.array(containerSchema),
    initContainers: maybe(z.array(containerSchema)),
  }),
  status: maybe(
    z.object({
      phase: maybe(z.string()),
      conditions: maybe(z.array(z.object({ type: z.string(), status: z.string() }))),
      podIP: maybe(text),
      containerStatuses: statuses,
      initContainerStatuses: statuses,
    }),
  ),
});
type Meshed = z.output<typeof meshedSchema>;

/** Gives the index under which a namespace's text of anchors is kept, if it is kept. */
type KeepAnchors = (namespace: string, pem: string) => number | undefined;

/** Keeps the pods that are in a mesh, or are its control plane. */
export function meshPodReader(keepAnchors: KeepAnchors): z.ZodType<MeshPod | null> {
  return z.unknown().transform((raw): MeshPod | null => {
    if (!mayBeInMesh(raw)) return null;
    const pod = meshedSchema.safeParse(raw).data;
    // The list takes undefined to mean that the pod is not what Kubernetes sends.
    if (!pod) return undefined as never;
    const state = podState(pod);
    if (state === 'ending') return null;
    const { metadata, spec, status } = pod;
    const containers = [...spec.containers, ...(spec.initContainers ?? [])];
    const proxy = containers.find(({ name }) => name === LINKERD_PROXY || name === ISTIO_PROXY);
    const part = proxy?.name === LINKERD_PROXY ? linkerdPart(pod, proxy, keepAnchors) : istioPart(pod, proxy);
    if (!part) return null;
    const signs =
      part.kind === 'istiod' || (part.kind === 'linkerd' && metadata.labels?.[LINKERD_COMPONENT] === 'identity');
    const { name, namespace, ownerReferences } = metadata;
    return {
      ...part,
      metadata: { name, namespace, ownerReferences, ...ownerAndOptOut(metadata) } as MeshPod['metadata'],
      state,
      node: spec.nodeName,
      address: status?.podIP,
      startedAt: startsOf(pod).get(proxy?.name),
      controlPlane: proxy && controlPlaneOf(pod, proxy),
      signer: signs ? podSchema.safeParse(raw).data : undefined,
    };
  });
}

function mayBeInMesh(raw: unknown): boolean {
  const { metadata, spec } = signsSchema.safeParse(raw).data ?? {};
  if (metadata?.labels?.app === 'istiod' || metadata?.annotations?.[IN_AMBIENT] === 'enabled') return true;
  const containers = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])];
  return containers.some(({ name }) => name === LINKERD_PROXY || name === ISTIO_PROXY);
}

function ownerAndOptOut({ labels, annotations }: Meshed['metadata']): Partial<Pod['metadata']> {
  const only = (all: Record<string, string> | undefined, key: string) =>
    all?.[key] === undefined ? undefined : { [key]: all[key] };
  return { labels: only(labels, 'pod-template-hash'), annotations: only(annotations, 'rotawatch.io/ignore') };
}

/** By name, when each running container started. */
function startsOf({ status }: Meshed): Map<string | undefined, Instant> {
  const all = [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])];
  return new Map(
    all.flatMap(({ name, state }) => (state?.running?.startedAt ? [[name, state.running.startedAt]] : [])),
  );
}

const variableOf = ({ env }: Container, name: string) => env.findLast((each) => each.name === name);

function controlPlaneOf({ metadata }: Meshed, proxy: Container): string | undefined {
  if (proxy.name === LINKERD_PROXY)
    return (metadata.labels?.['linkerd.io/control-plane-ns'] ?? variableOf(proxy, '_l5d_ns')?.value)?.slice(0, 63);
  const address = (variableOf(proxy, 'CA_ADDR') ?? variableOf(proxy, 'CA_ADDRESS'))?.value;
  return /^istiod[\w-]{0,63}\.([\w-]{1,63})\.svc/.exec(address ?? '')?.[1];
}

function linkerdPart(pod: Meshed, proxy: Container, keepAnchors: KeepAnchors): LinkerdPart {
  const { metadata, spec } = pod;
  const { value, valueFrom } = variableOf(proxy, 'LINKERD2_PROXY_IDENTITY_TRUST_ANCHORS') ?? {};
  const index = value ? keepAnchors(metadata.namespace, value) : undefined;
  // The identity service reads the anchors too, and only at start. So the container that started first counts.
  const starts = [...startsOf(pod).values()];
  const fromConfigMap = { from: 'config-map', readAt: starts.length > 0 ? Math.min(...starts) : undefined } as const;
  const known: Record<string, string | undefined> = {
    _pod_sa: spec.serviceAccountName ?? 'default',
    _pod_ns: metadata.namespace,
    _l5d_ns: variableOf(proxy, '_l5d_ns')?.value,
    _l5d_trustdomain: variableOf(proxy, '_l5d_trustdomain')?.value,
  };
  const template = variableOf(proxy, 'LINKERD2_PROXY_IDENTITY_LOCAL_NAME')?.value?.slice(0, 300);
  const identity = template?.replace(/\$\((_\w+)\)/g, (whole, name: string) => known[name]?.slice(0, 300) ?? whole);
  return {
    kind: 'linkerd',
    identity: identity && /^[\w.-]{1,253}$/.test(identity) ? identity : undefined,
    port: proxy.ports?.find(({ name }) => name === 'linkerd-admin')?.containerPort ?? 4191,
    anchors: index !== undefined ? { from: 'spec', index } : valueFrom ? fromConfigMap : undefined,
    injectedByHand: metadata.annotations?.['linkerd.io/created-by']?.startsWith('linkerd/cli') === true,
  };
}

const ZTUNNEL_PORT = 15008;

function istioPart(pod: Meshed, proxy: Container | undefined): IstioPart | undefined {
  const { labels, annotations } = pod.metadata;
  const discovery = pod.spec.containers.find(({ name }) => name === 'discovery');
  if (labels?.app === 'istiod' && discovery) return { kind: 'istiod', port: undefined };
  if (!proxy) return annotations?.[IN_AMBIENT] === 'enabled' ? { kind: 'ambient', port: ZTUNNEL_PORT } : undefined;
  if (proxy.args?.includes('ztunnel')) return { kind: 'ztunnel', port: undefined };
  const applications = pod.spec.containers.filter((each) => each !== proxy);
  if (applications.length === 0) return { kind: 'gateway', port: undefined };
  return { kind: 'sidecar', port: capturedPort(applications, annotations) };
}

/** Where mutual TLS is off, a handshake reaches the application. MySQL would count that against its host. */
const MYSQL_PORT = 3306;

/** A port whose connections go to the sidecar. */
function capturedPort(
  applications: readonly Container[],
  annotations: Record<string, string> = {},
): number | undefined {
  const portsIn = (key: string): string[] | undefined =>
    annotations[`traffic.sidecar.istio.io/${key}`]?.split(',').map((each) => each.trim());
  const [included = ['*'], excluded = []] = [portsIn('includeInboundPorts'), portsIn('excludeInboundPorts')];
  if (annotations['sidecar.istio.io/interceptionMode'] === 'NONE') return undefined;
  return applications
    .flatMap(({ ports = [] }) => ports)
    .filter(({ name, containerPort, protocol = 'TCP' }) => {
      return protocol === 'TCP' && containerPort !== MYSQL_PORT && !name?.includes('mysql');
    })
    .map(({ containerPort }) => containerPort)
    .find((port) => (included.includes('*') || included.includes(`${port}`)) && !excluded.includes(`${port}`));
}
