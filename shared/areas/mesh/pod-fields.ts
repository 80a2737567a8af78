import * as z from 'zod';
import { objectName, text } from '../../kube/resources/fields.ts';

export const LINKERD_PROXY = 'linkerd-proxy';
export const ISTIO_PROXY = 'istio-proxy';
export const IN_AMBIENT = 'ambient.istio.io/redirection';

type Unchecked = { [key: string]: Unchecked } | null | undefined;

export const isProxy = (container: { name?: unknown } | null | undefined): boolean =>
  container?.name === LINKERD_PROXY || container?.name === ISTIO_PROXY;

/** Every pod of the cluster passes through this, so it copies nothing. */
export function mayBeInMesh(raw: unknown): boolean {
  const { metadata, spec } = (raw as Unchecked) ?? {};
  const [app, redirection]: unknown[] = [metadata?.labels?.app, metadata?.annotations?.[IN_AMBIENT]];
  const hasProxy = (containers: unknown): boolean => Array.isArray(containers) && containers.some(isProxy);
  return app === 'istiod' || redirection === 'enabled' || hasProxy(spec?.containers) || hasProxy(spec?.initContainers);
}

// Thousands of pods are parsed with what follows. So it names each key that it reads, and does without `maybe`.
const word = z.string().nullish();

/** It is parsed further only where it is read. */
const containerSchema = z.object({
  name: z.string(),
  args: z.custom<unknown[]>(Array.isArray).nullish(),
  env: z.custom<unknown[]>(Array.isArray).nullish(),
  ports: z.array(z.object({ name: word, containerPort: z.number(), protocol: word })).nullish(),
});
export type Container = z.output<typeof containerSchema>;

const statuses = z
  .array(
    z.object({ name: z.string(), state: z.object({ running: z.object({ startedAt: word }).nullish() }).nullish() }),
  )
  .nullish();

const labels = z.object({
  app: word,
  'pod-template-hash': word,
  'linkerd.io/control-plane-ns': word,
  'linkerd.io/control-plane-component': word,
  'security.istio.io/tlsMode': word,
  istio: word,
});

const annotations = z.object({
  'rotawatch.io/ignore': word,
  'linkerd.io/created-by': word,
  [IN_AMBIENT]: word,
  'inject.istio.io/templates': word,
  'sidecar.istio.io/interceptionMode': word,
  'traffic.sidecar.istio.io/includeInboundPorts': word,
  'traffic.sidecar.istio.io/excludeInboundPorts': word,
});

/** The fields that say what a pod is in its mesh. */
export const podFieldsSchema = z.object({
  metadata: z.object({
    name: objectName,
    namespace: objectName,
    labels: labels.nullish(),
    annotations: annotations.nullish(),
    deletionTimestamp: word,
    ownerReferences: z.array(z.object({ kind: text, name: text })).nullish(),
  }),
  spec: z.object({
    nodeName: objectName.nullish(),
    serviceAccountName: word,
    containers: z.array(containerSchema),
    initContainers: z.array(containerSchema).nullish(),
    volumes: z.custom<unknown[]>(Array.isArray).nullish(),
  }),
  status: z
    .object({
      phase: word,
      conditions: z.array(z.object({ type: z.string(), status: z.string() })).nullish(),
      podIP: text.nullish(),
      containerStatuses: statuses,
      initContainerStatuses: statuses,
    })
    .nullish(),
});
export type PodFields = z.output<typeof podFieldsSchema>;

/** Of two with one name, the last counts. */
function itemNamed(items: unknown[] | null | undefined, name: string): Unchecked {
  return (items as Unchecked[] | null | undefined)?.findLast((item) => (item?.name as unknown) === name);
}

export function variableIn({ env }: Container, variable: string): string | undefined {
  const value: unknown = itemNamed(env, variable)?.value;
  return typeof value === 'string' ? value : undefined;
}

/** Whether the kubelet fills the variable in from another object. */
export const isReference = ({ env }: Container, variable: string): boolean =>
  Boolean(itemNamed(env, variable)?.valueFrom);

/** The argument that follows a flag. */
export function argumentAfter({ args }: Container, flag: string): string | undefined {
  const value = args?.includes(flag) ? args[args.indexOf(flag) + 1] : undefined;
  return typeof value === 'string' ? value : undefined;
}

/** Whether what a volume holds comes from the node. */
export function isVolumeOfNode({ spec }: PodFields, name: string): boolean {
  const volume = itemNamed(spec.volumes, name);
  return Boolean(volume?.csi ?? volume?.hostPath);
}
