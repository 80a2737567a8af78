import type { V1Pod } from '@kubernetes/client-node';
import * as z from 'zod';
import type { ConnectedContext, Probe } from '../discover/context.ts';
import { maybe, objectName, text } from '../kube/resources/fields.ts';
import { podsPath } from '../kube/resources/pods.ts';
import type { Metrics } from '../model/metrics.ts';
import type { Observation } from '../model/observation.ts';
import { listed } from '../model/text.ts';
import { SECOND } from '../model/time.ts';
import { ignoreAbsent, ProbeError } from '../net/failure.ts';
import type { ProbedWorkload } from './workload.ts';

const LABEL = 'rotawatch.io/canary';
const POLL_EVERY = 100;
const LONGEST_WAIT = 5 * SECOND;

/**
 * No node is in this zone, so the pod is never placed, pulls nothing and makes no autoscaler add a node. GKE Autopilot
 * admits selectors only on a few keys, and this is one.
 */
const CANARY: V1Pod = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { generateName: 'rotawatch-canary-', labels: { [LABEL]: 'true' } },
  spec: {
    nodeSelector: { 'topology.kubernetes.io/zone': 'rotawatch-no-such-zone' },
    automountServiceAccountToken: false,
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 0,
    containers: [
      {
        name: 'canary',
        image: 'rotawatch.invalid/never-pulled:0',
        imagePullPolicy: 'Never',
        resources: { limits: { cpu: '1m', memory: '16Mi' } },
        securityContext: {
          allowPrivilegeEscalation: false,
          capabilities: { drop: ['ALL'] },
          runAsNonRoot: true,
          seccompProfile: { type: 'RuntimeDefault' },
        },
      },
    ],
  },
};

const podSchema = z.object({
  metadata: z.object({ name: objectName }),
  spec: maybe(
    z.object({
      schedulerName: maybe(text),
      nodeName: maybe(text),
      schedulingGates: maybe(z.array(z.object({ name: text }))),
    }),
  ),
  status: maybe(z.object({ conditions: maybe(z.array(z.object({ type: z.string(), reason: maybe(z.string()) }))) })),
});
type CanaryPod = z.output<typeof podSchema>;

type Result = NonNullable<NonNullable<Observation['canary']>['value']>;

export const CANARY_PROBE: Probe = { ref: { kind: 'canary' }, configured: true, rules: ['scheduler-stalled'] };

/** The only thing that rotawatch ever changes in a cluster. */
export async function runCanary(
  context: ConnectedContext,
  namespace: string,
  scheduler: ProbedWorkload | undefined,
): Promise<Result> {
  const { deadline } = context;
  const { api } = context.cluster;
  const pods = podsPath(namespace, undefined);
  const remove = (name: string): Promise<void> => api.delete(`${pods}/${name}`).catch(ignoreAbsent);

  const left = await api.list(podsPath(namespace, `${LABEL}=true`), podSchema);
  await Promise.all(left.map(({ metadata }) => remove(metadata.name)));

  // The rest of the time is kept for deleting the pod. If too little is left, a healthy scheduler would seem stalled.
  const wait = Math.min(LONGEST_WAIT, deadline.remaining() / 2);
  if (wait < Math.min(LONGEST_WAIT, deadline.connectTime) / 2)
    throw new ProbeError('broken', 'too little of the deadline was left for it');
  const created = await api.create(pods, CANARY, podSchema);
  const { name } = created.metadata;
  const giveUpAt = performance.now() + wait;
  const eventually = async (test: () => Promise<boolean | undefined>): Promise<boolean | undefined> => {
    for (let pause = POLL_EVERY; ; pause *= 1.5) {
      const result = await test();
      if (result !== false || performance.now() >= giveUpAt) return result;
      await deadline.pause(Math.min(pause, giveUpAt - performance.now()));
    }
  };
  try {
    const diversion = diversionOf(created);
    if (diversion) throw new ProbeError('broken', diversion);
    const handled = await eventually(async () => wasHandled(await api.poll(`${pods}/${name}`, podSchema)));
    const gates = created.spec?.schedulingGates?.map((gate) => gate.name) ?? [];
    if (!handled && gates.length > 0)
      throw new ProbeError(
        'broken',
        `admission gave it the scheduling gate ${listed(gates)}, so it does not show whether the scheduler works`,
      );
    const leader = scheduler?.component.replicas.find(
      ({ metrics, electionOff }) => metrics?.value && (metrics.value.leader || electionOff),
    );
    const scrapeAgain = leader && scheduler?.rescrape.get(leader.key);
    const before = leader?.metrics?.value;
    const hasMoved = async (): Promise<boolean | undefined> => {
      const after = await scrapeAgain?.().catch(() => undefined);
      return before && after && movedFrom(before, after);
    };
    const moved = handled ? await eventually(hasMoved) : undefined;
    return { handled: handled === true, moved, leader: leader?.name };
  } finally {
    await remove(name);
  }
}

/** How admission has sent the pod past the scheduler, if it has. */
function diversionOf({ spec }: CanaryPod): string | undefined {
  if (spec?.nodeName) return `admission put it on the node ${spec.nodeName}, so no scheduler sees it`;
  const { schedulerName = 'default-scheduler' } = spec ?? {};
  // GKE gives pods to another profile of the same scheduler.
  const isUsual = schedulerName === 'default-scheduler' || schedulerName.startsWith('gke.io/');
  return isUsual ? undefined : `admission gave it to another scheduler, ${schedulerName}`;
}

/** The apiserver itself sets this condition on a gated pod. */
function wasHandled({ status }: CanaryPod): boolean {
  return (
    status?.conditions?.some(({ type, reason }) => type === 'PodScheduled' && reason !== 'SchedulingGated') === true
  );
}

/** Nothing can be said if another process leads by now. */
function movedFrom(before: Metrics, after: Metrics): boolean | undefined {
  if (after.leader === false || after.scheduleAttempts < before.scheduleAttempts) return undefined;
  return after.scheduleAttempts > before.scheduleAttempts;
}
