import { type Clocks, type ConnectedContext, clocksOf, isConnected, recordProbe } from '../../discover/context.ts';
import { listingCsrs, listingEverywhere } from '../../discover/permissions.ts';
import { routeToReported } from '../../discover/routes.ts';
import type { Discoverer, Replica, Workload } from '../../discover/workload.ts';
import { SERVING_DEFAULTS } from '../../discover/workload.ts';
import { minorOf } from '../../kube/connect.ts';
import { type KubeletCsr, listKubeletCsrs } from '../../kube/resources/kubelet-csrs.ts';
import type { Kubelet } from '../../kube/resources/kubelets.ts';
import type { Failure } from '../../model/failure.ts';
import { type ProbeId, probeId, replicaKey } from '../../model/probe.ts';
import type { RuleId } from '../../model/rules.ts';
import { MINUTE } from '../../model/time.ts';
import { formatAddress } from '../../net/address.ts';
import {
  KUBELET,
  KUBELET_SERVING,
  type KubeletMemory,
  type KubeletSignals,
  kubeletRef,
  type NodeObserverMemory,
  type NodeSignals,
} from './facts.ts';
import { latestIssued } from './issued.ts';
import { listKubelets } from './list-kubelets.ts';
import { READING_KUBELET_METRICS, readRenewalErrors } from './metrics.ts';
import { kubeletRemedies } from './remedies.ts';

const DATE_RULES: RuleId[] = ['renewal-overdue', 'certificate-expired'];

const NODES = { kind: 'list', type: 'Node', name: 'nodes', label: 'the nodes' } as const;
const CSRS = { kind: 'list', type: 'CertificateSigningRequest', name: 'nodes', label: "the kubelets' CSRs" } as const;

/** The kubelet of every node that is ready. */
export const nodes: Discoverer = {
  name: 'nodes',
  area: 'nodes',
  kind: 'untrusted',
  permissions: ({ kubeletMetrics }) => [
    listingEverywhere('', 'nodes', {
      purpose: 'find the kubelets',
      exposes: 'the labels, addresses, conditions and images of all nodes',
      rules: DATE_RULES,
    }),
    listingCsrs('know which certificate was issued to a kubelet', ['rotation-not-reflected']),
    ...(kubeletMetrics ? [READING_KUBELET_METRICS] : []),
  ],
  async discover(context) {
    if (!isConnected(context)) return { workloads: [] };
    const [kubelets, csrs] = await Promise.all([
      recordProbe(context, { ref: NODES, area: 'nodes', rules: DATE_RULES }, kubeletsOf(context)),
      recordProbe(
        context,
        { ref: CSRS, area: 'nodes', rules: ['rotation-not-reflected'] },
        listKubeletCsrs(context.cluster),
      ),
    ]);
    if (!kubelets.value) return { workloads: [] };
    const remembered: NodeObserverMemory = context.remembered;
    const before = remembered.kubelets ?? { issued: {}, errors: {} };
    const issued = latestIssued(kubelets.value, csrs.value ?? [], before.issued, clocksOf(context));
    const found = { kubelets: kubelets.value, csrs: csrs.value ?? [], issued, listedBy: kubelets.probe };
    return { workloads: [workloadOf(context, found)], signals: signalsOf(context, found, before) };
  },
};

/** Without those that have opted out. */
async function kubeletsOf(context: ConnectedContext): Promise<Kubelet[]> {
  const all = await listKubelets(context);
  for (const { node, skipped } of all)
    if (skipped) context.probes.push({ ref: kubeletRef(node), parents: [probeId(NODES)], skipped });
  return all.filter(({ skipped }) => skipped !== 'annotation');
}

interface Found extends Pick<KubeletMemory, 'issued'> {
  kubelets: readonly Kubelet[];
  csrs: readonly KubeletCsr[];
  listedBy: ProbeId;
}

function workloadOf(context: ConnectedContext, { kubelets, csrs, issued, listedBy }: Found): Workload {
  const pending = new Set(csrs.filter((csr) => csr.pending && csr.usage === 'serving').map(({ node }) => node));
  const replicaOf = ({ node, address, life }: Kubelet): Replica[] => {
    if (!address) return [];
    return [
      {
        ref: kubeletRef(node),
        name: node,
        node,
        address: formatAddress(address),
        host: address.host,
        version: `${life} ${issued[node]?.sha256}`,
        listedBy,
        routes: [routeToReported(context, address)],
        ifHandshakeFails: pending.has(node) ? AWAITS_APPROVAL : undefined,
      },
    ];
  };
  const replicas = kubelets.flatMap(replicaOf);
  const remedies = kubeletRemedies(context.profile);
  return {
    component: KUBELET,
    membership: 'transient',
    replicas,
    listAgain: async () => (await kubeletsOf(context)).flatMap(replicaOf),
    certificates: [
      {
        ...SERVING_DEFAULTS,
        name: KUBELET_SERVING,
        expected: {
          from: 'per-replica',
          origin: 'csr',
          issued: new Map(Object.entries(issued).map(([node, { notBefore }]) => [node, notBefore])),
        },
        renewer: { kind: 'distribution' },
        staleSeverity: 'critical',
        dependsOn: [listedBy],
        serverNames: replicas.length > 0 ? [undefined] : [],
        // Apiservers verify a kubelet only if they are given its CA, and a self-signed one lacks its node's address.
        mustHaveName: false,
        remedies,
      },
    ],
    remedies,
  };
}

const AWAITS_APPROVAL: Failure = {
  kind: 'broken',
  code: 'csr-awaits-approval',
  cause: 'it has no certificate to serve, since its CSR is waiting for approval',
};

/** Before this minor release a kubelet names the client CAs that it started with. */
const NAMES_CURRENT_CAS_FROM = 36;

async function signalsOf(
  context: ConnectedContext,
  { kubelets, csrs, issued, listedBy }: Found,
  before: KubeletMemory,
): Promise<NodeSignals> {
  const { errors, readUpTo } = await readRenewalErrors(context, kubelets, before, listedBy);
  const memory: NodeObserverMemory = context.memory;
  memory.kubelets = { issued, errors, readUpTo };
  const older = kubelets.filter(({ version }) => minorOf(version) < NAMES_CURRENT_CAS_FROM);
  return {
    kubelets: { issued, errors, awaitingApproval: leftWaiting(csrs, clocksOf(context)), listedBy },
    nodesJoinedAt: Object.fromEntries(
      kubelets.flatMap(({ node, joinedAt, isRunByProvider }) => (isRunByProvider ? [] : [[node, joinedAt]])),
    ),
    namesOutdatedCas: new Set(older.map(({ node }) => replicaKey(kubeletRef(node)))),
  };
}

/** A CSR that is denied at once is also pending for a moment. */
const LEFT_WAITING_AFTER = 10 * MINUTE;

function leftWaiting(oldestFirst: readonly KubeletCsr[], { now, offset }: Clocks): KubeletSignals['awaitingApproval'] {
  const waiting = new Map<string, KubeletCsr>();
  for (const csr of oldestFirst) {
    const key = `${csr.usage} ${csr.node}`;
    if (!csr.pending) waiting.delete(key);
    else if (now + offset - csr.requestedAt > LEFT_WAITING_AFTER) waiting.set(key, csr);
  }
  return [...waiting.values()].map(({ node, usage }) => ({ node, usage }));
}
