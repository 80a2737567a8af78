import { type ConnectedContext, recordGap } from '../../discover/context.ts';
import { optOutProbe } from '../../discover/tenants.ts';
import { type Certificate, shortFingerprint } from '../../model/certificate.ts';
import { groupBy } from '../../model/group.ts';
import type { ObserverMemory } from '../../model/observer-memory.ts';
import { API_PROBE } from '../../model/probe.ts';
import type { Remedy } from '../../model/remedy.ts';
import { type Instant, SECOND } from '../../model/time.ts';
import type { StoredBundle } from '../../model/trust.ts';
import { AREA } from './facts.ts';
import { restartOf, workloadOf } from './holders.ts';
import { LONGEST_ANCHOR_TEXT, type MeshPods, MOST_ANCHOR_TEXTS } from './list-pods.ts';
import type { LinkerdPod } from './pods.ts';
import type { Roots } from './roots.ts';

interface AnchorMemory extends ObserverMemory {
  /** By ConfigMap and anchor, when it was added. It is 0 for one that was there when the ConfigMap was first read. */
  anchorsAddedAt?: Record<string, Record<string, Instant>>;
}

/** Gives the anchors that a pod has, or nothing if that is not known. */
export type AnchorsOf = (pod: LinkerdPod) => Certificate[] | undefined;

/** A pod that read the ConfigMap at start lacks each anchor that was made later, or was seen to be added later. */
export function anchorsFinder(context: ConnectedContext, pods: MeshPods, { location, read }: Roots): AnchorsOf {
  const memory: AnchorMemory = context.memory;
  const before = memory.anchorsAddedAt?.[location];
  const { certificates: current, writtenAt = 0 } = read.value ?? {};
  const addedAt = (anchor: Certificate): Instant => (before ? (before[shortFingerprint(anchor)] ?? writtenAt) : 0);
  if (current) {
    const times = Object.fromEntries(current.map((anchor) => [shortFingerprint(anchor), addedAt(anchor)]));
    memory.anchorsAddedAt = { ...memory.anchorsAddedAt, [location]: times };
  }
  return ({ anchors }) => {
    if (anchors?.from !== 'config-map') return anchors && pods.anchorsAt(anchors.index);
    const { readAt = Number.POSITIVE_INFINITY } = anchors;
    // A start is cut to the second.
    return current?.filter((anchor) => Math.max(anchor.notBefore, addedAt(anchor)) < readAt + SECOND);
  };
}

/** One copy for each workload: the anchors of its pod that is furthest behind. */
export function anchorCopies(
  context: ConnectedContext,
  { dependsOn }: MeshPods,
  members: readonly LinkerdPod[],
  { read }: Roots,
  anchorsOf: AnchorsOf,
): StoredBundle[] {
  const current = new Set(read.value?.certificates.map(({ sha256 }) => sha256));
  for (const [namespace] of groupBy(
    members.filter(({ anchors }) => !anchors),
    ({ metadata }) => metadata.namespace,
  )) {
    const label = `the trust anchors of some pods in ${namespace}`;
    const cause = `their proxy has none in its spec, or has more than ${LONGEST_ANCHOR_TEXT / 1024} KiB, or the namespace has more than ${MOST_ANCHOR_TEXTS} different sets`;
    recordGap(context, { name: `anchors/${namespace}`, label, cause, area: AREA, namespace });
  }
  return [...groupBy(members, workloadOf)].flatMap(([location, own]): StoredBundle[] => {
    const ranked = own.flatMap((pod) => {
      const anchors = anchorsOf(pod);
      if (!anchors) return [];
      const shared = anchors.filter(({ sha256 }) => current.has(sha256)).length;
      const readAt = pod.anchors?.from === 'config-map' ? pod.anchors.readAt : undefined;
      return { pod, anchors, shared, readAt };
    });
    const [worst] = ranked.sort(
      (a, b) => a.shared - b.shared || b.anchors.length - a.anchors.length || (a.readAt ?? 0) - (b.readAt ?? 0),
    );
    if (!worst) return [];
    const { pod, anchors, readAt } = worst;
    const { namespace } = pod.metadata;
    const certificates = { probe: dependsOn(namespace).at(-1) ?? API_PROBE, value: anchors };
    const optOut = optOutProbe('Pod', pod.metadata);
    return [{ location, namespace, certificates, optOutProbe: optOut, readAt, update: updateOf(pod) }];
  });
}

function updateOf(pod: LinkerdPod): Remedy {
  if (!pod.injectedByHand || pod.anchors?.from !== 'spec') return restartOf(pod);
  return [
    `The manifest of ${workloadOf(pod)} holds the anchors itself, so a restart does not help. Run it through linkerd inject --manual again, and apply it.`,
  ];
}
