import pLimit from 'p-limit';
import { type ConnectedContext, clocksOf, type Probe, recordGap } from '../../discover/context.ts';
import { READ } from '../../discover/permissions.ts';
import type { Permission } from '../../kube/permission.ts';
import type { Kubelet } from '../../kube/resources/kubelets.ts';
import type { Failure } from '../../model/failure.ts';
import type { ProbeId } from '../../model/probe.ts';
import { byText } from '../../model/text.ts';
import { outcomeOf } from '../../net/failure.ts';
import { KUBELET_METRICS, type KubeletMemory } from './facts.ts';
import { renewalErrorsIn } from './renewal-errors.ts';
import { checkCredential, scrape } from './scrape.ts';

export const READING_KUBELET_METRICS: Permission = {
  ...READ,
  resource: 'nodes/metrics',
  purpose: 'see that a kubelet fails to renew its certificates, as the setting kubeletMetrics asks',
  exposes: "the kubelets' metrics; and rotawatch's TOKEN to each node, since a kubelet is shown it",
  rules: ['renewal-overdue'],
  caveat:
    "With kubeletMetrics, whoever controls one node can take rotawatch's token and use ALL that this grants. A client certificate cannot be taken in that way.",
};

const USE: Omit<Probe, 'ref'> = { area: 'nodes', rules: ['renewal-overdue'] };

/** A renewal fails for hours or days before the certificate ends, so the kubelets of a large cluster take turns. */
const TURNS_IN_A_CHECK = 100;
const AT_ONCE = 8;

type ErrorMemory = Pick<KubeletMemory, 'errors' | 'readUpTo'>;

/** Reads the kubelets whose turn it is, and those whose errors grew. What is known of the others stays. */
export async function readRenewalErrors(
  context: ConnectedContext,
  kubelets: readonly Kubelet[],
  before: ErrorMemory,
  listedBy: ProbeId,
): Promise<ErrorMemory> {
  const { spec, deadline } = context;
  if (!spec.kubeletMetrics) {
    const cause = "not in use: with the setting kubeletMetrics, kubelets would receive rotawatch's credential";
    recordGap(context, { ...USE, name: 'kubelet-metrics', label: KUBELET_METRICS.label, cause });
    return { errors: {} };
  }
  // A node whose client certificate has expired is not ready, so the errors of such nodes are kept.
  const known = new Map(Object.entries(before.errors));
  const errors = new Map(kubelets.map(({ node }) => [node, known.get(node)]));
  const { failure: refused } = await outcomeOf(checkCredential(context));
  const failures: Failure[] = refused ? [refused] : [];
  let read = 0;

  const ready = refused ? [] : kubelets.filter(({ address }) => address);
  const next = Math.max(
    0,
    ready.findIndex(({ node }) => node > (before.readUpTo ?? '')),
  );
  const turns = [...ready.slice(next), ...ready.slice(0, next)].slice(0, TURNS_IN_A_CHECK);
  const failing = ready.filter(({ node }) => Object.values(known.get(node) ?? {}).some(({ grew }) => grew));
  const tried = new Set<Kubelet>();
  const stopAt = performance.now() + deadline.connectTime;
  await pLimit(AT_ONCE).map(new Set([...failing.slice(0, TURNS_IN_A_CHECK / 4), ...turns]), async (kubelet) => {
    if (performance.now() > stopAt) return;
    const { node } = kubelet;
    tried.add(kubelet);
    const { value, failure } = await outcomeOf(scrape(context, kubelet));
    if (failure) return void failures.push({ ...failure, cause: `on ${node}, ${failure.cause}` });
    read++;
    errors.set(node, renewalErrorsIn(value, known.get(node), clocksOf(context)));
  });

  const [failure] = failures.sort((a, b) => byText(a.cause, b.cause));
  context.probes.push({ ...USE, ref: KUBELET_METRICS, parents: [listedBy], failure: read > 0 ? undefined : failure });
  if (failure && read > 0) {
    const label = 'the metrics of some kubelets';
    recordGap(context, { ...USE, name: 'some-kubelet-metrics', label, cause: failure.cause });
  }
  const firstLeftOut = turns.findIndex((kubelet) => !tried.has(kubelet));
  const hadTheirTurn = firstLeftOut < 0 ? turns : turns.slice(0, firstLeftOut);
  return {
    errors: Object.fromEntries([...errors].flatMap(([node, own]) => (own ? [[node, own]] : []))),
    readUpTo: tried.size === ready.length ? undefined : (hadTheirTurn.at(-1)?.node ?? before.readUpTo),
  };
}
