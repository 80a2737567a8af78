import { type Condition, findingKey } from '../../../judge/condition.ts';
import type { Ending } from '../../../judge/ending.ts';
import { policyFor } from '../../../judge/overrides.ts';
import { windowOf } from '../../../judge/track/grace.ts';
import type { KubeletUsage } from '../../../kube/resources/kubelet-csrs.ts';
import { probeId } from '../../../model/probe.ts';
import { byText, counted } from '../../../model/text.ts';
import { formatInstant } from '../../../model/time.ts';
import { KUBELET, KUBELET_METRICS, KUBELET_SERVING, KUBELET_USAGES, kubeletRef, type NodeFacts } from '../facts.ts';

const MOST_EVIDENCE = 20;

/** A part of `renewal-overdue`: kubelets that go on counting failures to renew the certificate that they have. */
export function kubeletRenewalFailing(facts: NodeFacts): Condition[] {
  return KUBELET_USAGES.flatMap((usage) => conditionFor(facts, usage));
}

/** The metrics give only the end. One signer's setting decides the life of both of a kubelet's certificates. */
function lifeOn({ certificates }: NodeFacts, node: string): Ending['life'] {
  const serving = certificates.find(
    ({ observation: { area, foundAs } }) => area === 'nodes' && foundAs === KUBELET_SERVING,
  );
  const [held] = serving?.locations.find(({ name }) => name === node)?.held ?? [];
  return held && held.notAfter - held.notBefore;
}

function conditionFor(facts: NodeFacts, usage: KubeletUsage): Condition[] {
  const { kubelets } = facts.observation;
  if (!kubelets) return [];
  const about = `kubelets|${usage}`;
  const open = facts.earlier.findings[findingKey('renewal-overdue', about)]?.finding;
  // Those are `csr-pending`. But a CSR that waits is no repair, so a kubelet that was announced here stays.
  const waiting = new Set(kubelets.awaitingApproval.filter((each) => each.usage === usage).map(({ node }) => node));
  if (open?.state === 'firing') for (const node of open.replicas) waiting.delete(node);
  const certificate = usage === 'serving' ? KUBELET_SERVING : undefined;
  const grace = Math.max(1, windowOf(policyFor(facts.policy, { area: 'nodes', certificate }), 'reload'));
  const failing = Object.entries(kubelets.errors)
    .flatMap(([node, { [usage]: errors }]) => {
      const { grew } = errors ?? {};
      return errors && grew && grew.last - grew.first >= grace && !waiting.has(node) ? [{ ...errors, grew, node }] : [];
    })
    .sort((a, b) => (a.notAfter ?? 0) - (b.notAfter ?? 0) || byText(a.node, b.node));
  const [first] = failing;
  if (!first) return [];

  const who = failing.length === 1 ? `The kubelet on ${first.node} keeps` : `${failing.length} kubelets keep`;
  const soonest = failing.find(({ notAfter }) => notAfter !== undefined);
  return [
    {
      rule: 'renewal-overdue',
      about,
      subject: `${KUBELET} ${usage} renewals`,
      area: 'nodes',
      component: KUBELET,
      certificate,
      ending: soonest?.notAfter ? { notAfter: soonest.notAfter, life: lifeOn(facts, soonest.node) } : undefined,
      replicas: failing.map(({ node }) => node).sort(byText),
      summary: `${who} failing to renew ${failing.length === 1 ? 'its' : 'their'} ${usage} certificate.`,
      remedy: facts.advise('read-log', { component: KUBELET, replicas: [{ name: first.node, node: first.node }] }),
      evidence: failing.slice(0, MOST_EVIDENCE).map(({ node, count, notAfter }) => {
        const has =
          notAfter === undefined ? 'has no certificate' : `its certificate ends at ${formatInstant(notAfter)}`;
        return `${node} has counted ${counted(count, 'failure')}, and ${has}.`;
      }),
      since: Math.min(facts.now, ...failing.map(({ grew }) => grew.first)),
      dependsOn: [kubelets.listedBy, probeId(KUBELET_METRICS), ...failing.map(({ node }) => probeId(kubeletRef(node)))],
    },
  ];
}
