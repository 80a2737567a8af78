import type { Clocks } from '../../discover/context.ts';
import { chainIn } from '../../discover/stored.ts';
import { NODE_USER } from '../../kube/resources/csrs.ts';
import type { KubeletCsr } from '../../kube/resources/kubelet-csrs.ts';
import type { Kubelet } from '../../kube/resources/kubelets.ts';
import { refOf } from '../../model/certificate.ts';
import type { Instant } from '../../model/time.ts';
import type { IssuedCertificate, KubeletMemory } from './facts.ts';

/**
 * What each node's kubelet should serve. A kubelet waits only for its latest CSR, so that one counts, in whatever
 * order several were approved.
 */
export function latestIssued(
  kubelets: readonly Kubelet[],
  oldestFirst: readonly KubeletCsr[],
  remembered: KubeletMemory['issued'],
  { now, offset }: Clocks,
): KubeletMemory['issued'] {
  const issued = oldestFirst.filter(({ usage, certificate }) => usage === 'serving' && certificate);
  const latest = new Map(issued.map((csr) => [csr.node, csr]));
  const earlier = new Map(Object.entries(remembered));
  return Object.fromEntries(
    kubelets.flatMap(({ node, joinedAt }) => {
      const [csr, known] = [latest.get(node), earlier.get(node)];
      const isNew = csr && csr.name !== known?.csr && csr.requestedAt >= (known?.requestedAt ?? 0);
      const current = (isNew ? issuedBy(csr, (stamp) => Math.min(now, stamp - offset)) : undefined) ?? known;
      // An older one was for another machine of this name.
      return current && current.requestedAt >= joinedAt ? [[node, current]] : [];
    }),
  );
}

function issuedBy(
  { name, node, requestedAt, approvedAt = 0, certificate = '' }: KubeletCsr,
  toLocalTime: (stamp: Instant) => Instant,
): IssuedCertificate | undefined {
  const leaf = chainIn(Buffer.from(certificate, 'base64'))?.[0];
  // A kubelet cannot serve a damaged certificate or another node's, so neither is expected of it.
  if (leaf?.commonName !== `${NODE_USER}${node}`) return undefined;
  const issuedAt = toLocalTime(Math.max(requestedAt, approvedAt, leaf.notBefore));
  return { ...refOf(leaf), csr: name, requestedAt, issuedAt };
}
