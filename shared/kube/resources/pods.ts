import * as z from 'zod';
import type { Container, Termination } from '../../model/observation.ts';
import { clip } from '../../model/text.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import type { ClusterClient } from '../connect.ts';
import { instant, isIgnored, maybe, objectName, strings, text } from './fields.ts';

const words = maybe(z.array(z.string()));
const ports = maybe(z.array(z.object({ name: maybe(text), containerPort: z.number() })));
const terminated = maybe(z.object({ exitCode: maybe(z.number()), message: maybe(z.string()), startedAt: instant }));

const httpProbe = maybe(
  z.object({ httpGet: maybe(z.object({ port: z.union([z.number(), text]), scheme: maybe(z.string()) })) }),
);
const secretKey = maybe(z.object({ name: maybe(text), key: text, optional: maybe(z.boolean()) }));
const secretFiles = { items: maybe(z.array(z.object({ key: text, path: text }))), optional: maybe(z.boolean()) };

const container = z.object({
  name: z.string(),
  image: maybe(text),
  command: words,
  args: words,
  ports,
  /** `Always` makes an init container a sidecar. */
  restartPolicy: maybe(z.string()),
  readinessProbe: httpProbe,
  livenessProbe: httpProbe,
  env: maybe(
    z.array(z.object({ name: text, value: maybe(text), valueFrom: maybe(z.object({ secretKeyRef: secretKey })) })),
  ),
  envFrom: maybe(
    z.array(z.object({ secretRef: maybe(z.object({ name: maybe(text), optional: maybe(z.boolean()) })) })),
  ),
  volumeMounts: maybe(
    z.array(z.object({ name: text, mountPath: text, subPath: maybe(text), subPathExpr: maybe(text) })),
  ),
});

const volume = z.object({
  name: text,
  secret: maybe(z.object({ secretName: maybe(text), ...secretFiles })),
  projected: maybe(
    z.object({ sources: maybe(z.array(z.object({ secret: maybe(z.object({ name: maybe(text), ...secretFiles })) }))) }),
  ),
});

export const podSchema = z.object({
  metadata: z.object({
    name: objectName,
    labels: strings,
    annotations: strings,
    deletionTimestamp: instant,
    ownerReferences: maybe(z.array(z.object({ kind: text, name: text }))),
  }),
  spec: z.object({
    nodeName: maybe(objectName),
    initContainers: maybe(z.array(container)),
    containers: z.array(container),
    volumes: maybe(z.array(volume)),
  }),
  status: maybe(
    z.object({
      phase: maybe(z.string()),
      conditions: maybe(z.array(z.object({ type: z.string(), status: z.string() }))),
      podIP: maybe(text),
      hostIP: maybe(text),
      containerStatuses: maybe(
        z.array(
          z.object({
            name: z.string(),
            containerID: maybe(text),
            restartCount: maybe(z.number()),
            ready: maybe(z.boolean()),
            state: maybe(
              z.object({
                running: maybe(z.object({ startedAt: instant })),
                waiting: maybe(z.object({ message: maybe(z.string()) })),
                terminated,
              }),
            ),
            lastState: maybe(z.object({ terminated })),
          }),
        ),
      ),
    }),
  ),
});

export type Pod = z.output<typeof podSchema>;
export type PodContainer = z.output<typeof container>;

/** Without a namespace, over all of them. */
export function podsPath(namespace: string | undefined, selector: string | undefined): string {
  const query = selector === undefined ? '' : `?labelSelector=${encodeURIComponent(selector)}`;
  return `/api/v1${namespace === undefined ? '' : `/namespaces/${encodeURIComponent(namespace)}`}/pods${query}`;
}

export function listPods({ api }: ClusterClient, namespace: string, selector: string): Promise<Pod[]> {
  return api.list(podsPath(namespace, selector), podSchema);
}

export type PodState = 'serving' | 'not-ready' | 'ending';

interface PodStatus extends Pick<Pod, 'metadata'> {
  status?: Pick<NonNullable<Pod['status']>, 'phase' | 'conditions' | 'podIP'>;
}

/** `serving` pods get a Service's traffic, `not-ready` ones may get it later, and `ending` ones never will again. */
export function readinessOf({ metadata, status }: PodStatus): PodState {
  if (metadata.deletionTimestamp || status?.phase === 'Failed' || status?.phase === 'Succeeded') return 'ending';
  const ready = status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');
  return ready && status?.podIP ? 'serving' : 'not-ready';
}

/** The same in an area, where a pod can opt out. */
export function podState(pod: PodStatus): PodState | 'ignored' {
  const state = readinessOf(pod);
  return state !== 'ending' && isIgnored(pod.metadata) ? 'ignored' : state;
}

export function containerOf({ metadata, status }: Pod, name: string, image: string | undefined): Container {
  const own = status?.containerStatuses?.find((each) => each.name === name);
  const last = own?.state?.terminated ?? own?.lastState?.terminated;
  const short = (value: string | undefined): string | undefined => value && clip(value, 64);
  const [, minutes = 0, seconds] =
    /back-off (?:(\d+)m)?(\d+)s restarting/i.exec(own?.state?.waiting?.message ?? '') ?? [];
  return {
    id: own?.containerID?.slice(-24),
    configHash: short(metadata.annotations?.['kubernetes.io/config.hash']),
    revision: short(metadata.labels?.revision),
    image: image?.slice(-40),
    restartCount: own?.restartCount ?? 0,
    ready: own?.ready === true,
    running: own?.state?.running !== undefined,
    startedAt: own?.state?.running?.startedAt,
    backOff: seconds === undefined ? undefined : Number(minutes) * MINUTE + Number(seconds) * SECOND,
    lastTermination: last && { exitCode: last.exitCode ?? 0, why: whyItExited(last.message ?? '') },
  };
}

const REFUSED = /\bUnauthorized\b|has asked for the client to provide credentials/;
const AWAY =
  /connection refused|connection reset|no route to host|i\/o timeout|Client\.Timeout|TLS handshake timeout|connection lost|: (unexpected )?EOF/;

/** Both faults end in `leaderelection lost` with the same exit code. The last error before it tells them apart. */
export function whyItExited(logTail: string): Termination['why'] {
  const last = logTail.split('\n').findLast((line) => REFUSED.test(line) || AWAY.test(line));
  if (last !== undefined) return REFUSED.test(last) ? 'unauthorized' : 'apiserver-away';
  return /leaderelection lost/i.test(logTail) && /context deadline exceeded/.test(logTail) ? 'apiserver-away' : 'other';
}
