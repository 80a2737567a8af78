import { sum } from 'es-toolkit/math/sum';
import type { ProbeContext } from '../discover/context.ts';
import type { Replica, RouteOption, Workload } from '../discover/workload.ts';
import { ProbeError } from '../net/failure.ts';

export interface DialTarget {
  workload: Workload;
  replica: Replica;
  /** Its workload has answered at some time. */
  expected: boolean;
}

/** What one check has learned of the direct routes to one area's replicas. */
export interface Reachability {
  noteAnswer(target: DialTarget): void;
  noteSilence(target: DialTarget): void;
  /** Its routes without the direct one, if dialling it would most likely be one more timeout. */
  routesIfOutOfReach(target: DialTarget, wasSilent: boolean): RouteOption[] | undefined;
}

/** After this many silent replicas a namespace is taken to be out of reach. So is the area, if they are in three. */
const SILENT = { replicas: 24, namespaces: 3 };
const NOT_TRIED = 'it was not tried, since other addresses of its network do not answer';

export function reachability({ deadline }: ProbeContext): Reachability {
  const answered = new Set<Workload>();
  const silent = new Set<Workload>();
  const answeredIn = new Set<string | undefined>();
  // Counted apart, so that workloads which were never reached do not keep the others from being dialled.
  const counts = { expected: new Map<string | undefined, number>(), unexpected: new Map<string | undefined, number>() };
  const countsFor = (expected: boolean) => (expected ? counts.expected : counts.unexpected);

  const isOutOfReach = ({ workload, expected }: DialTarget, wasSilent: boolean): boolean => {
    if (answered.has(workload)) return false;
    const byNamespace = countsFor(expected);
    const inNamespace = byNamespace.get(workload.namespace) ?? 0;
    if (answered.size === 0 && byNamespace.size >= SILENT.namespaces) {
      const inArea = sum([...byNamespace.values()]);
      if (inArea >= SILENT.replicas) return true;
    }
    if (expected) return inNamespace >= SILENT.replicas && !answeredIn.has(workload.namespace);
    // A network policy can admit one workload of a namespace, so an answer says nothing of the others.
    const isLate = deadline.remaining() < 2 * deadline.connectTime;
    return inNamespace >= SILENT.replicas || (isLate && (wasSilent || inNamespace > 0));
  };

  return {
    noteAnswer({ workload }) {
      answered.add(workload);
      answeredIn.add(workload.namespace);
    },
    noteSilence({ workload, expected }) {
      const byNamespace = countsFor(expected);
      byNamespace.set(workload.namespace, (byNamespace.get(workload.namespace) ?? 0) + 1);
      silent.add(workload);
    },
    routesIfOutOfReach(target, wasSilent) {
      if (!isOutOfReach(target, wasSilent)) return undefined;
      return target.replica.routes.map((route) => {
        if (route.name !== 'direct' || !route.value) return route;
        if (!silent.has(target.workload)) return { name: 'direct', failure: { kind: 'no-route', cause: NOT_TRIED } };
        // It is remembered as having timed out like its siblings, so that the next check does not try it either.
        const open = () => Promise.reject(new ProbeError('no-route', NOT_TRIED, { timedOut: true }));
        return { name: 'direct', value: { label: route.value.label, open } };
      });
    },
  };
}
