import { blindspotOf } from '../../judge/blindspots.ts';
import type { FailedProbe } from '../../judge/coverage.ts';
import { areasOff } from '../../model/area.ts';
import { APISERVER } from '../../model/cluster.ts';
import { isReplicaRef, type ProbeRef } from '../../model/probe.ts';
import type { Blindspot } from '../../model/result.ts';
import { counted, listed } from '../../model/text.ts';
import type { CaFacts } from './steps.ts';

/** These hide no bundle, certificate or replica. */
const UNRELATED: readonly ProbeRef['kind'][] = ['nodes', 'csrs', 'canary', 'lease', 'operator', 'revision', 'metrics'];
const MOST_LISTED = 8;

const NEVER_SEEN = [
  'Clients outside the cluster, and their kubeconfigs.',
  "Client certificates and CAs in files on the nodes, such as the kubelets'.",
  'What a running pod has loaded. Many read their CA only at start, so restart them after the trust step.',
];

/** What keeps the answer from being known, and what is merely out of sight. */
export function unseenIn({ facts: { cover, coverage, observation } }: CaFacts): {
  unknown: Blindspot[];
  notSeen: string[];
} {
  const related = (probes: readonly FailedProbe[]): FailedProbe[] =>
    probes.filter(({ ref }) => !UNRELATED.includes(ref.kind));
  const down = new Set(
    observation.components.flatMap(({ replicas }) =>
      replicas.filter(({ container }) => container?.ready === false).map(({ probe }) => probe),
    ),
  );
  const neverSeen = new Set(coverage.neverSeen.flatMap(({ probes }) => probes.map(({ id }) => id)));
  // `check` ignores replicas that it never reached. `ca` must not ignore these.
  const matters = ({ id, ref, area }: FailedProbe): boolean =>
    neverSeen.has(id) ||
    ref.kind === 'apiserver-addresses' ||
    (isReplicaRef(ref) && (ref.component === APISERVER || area === 'etcd' || down.has(id)));
  const notCovered = related(coverage.notCovered);
  const needed = [...related(coverage.unknown), ...notCovered.filter(matters)];
  const isAccepted = ({ id }: FailedProbe): boolean => coverage.accepted.has(id);
  const others = [...needed.filter(isAccepted), ...notCovered.filter((probe) => !matters(probe))].map(blindspotOf);
  const off = areasOff(cover);
  return {
    unknown: needed.filter((probe) => !isAccepted(probe)).map(blindspotOf),
    notSeen: [
      ...others.slice(0, MOST_LISTED).map(({ subject, cause }) => `Not covered: ${subject}: ${cause}.`),
      ...(others.length > MOST_LISTED
        ? [`Not covered: ${counted(others.length - MOST_LISTED, 'more thing')}, which check lists.`]
        : []),
      ...(off.length > 0 ? [`The areas that are off: ${listed(off)}.`] : []),
      ...NEVER_SEEN,
    ],
  };
}
