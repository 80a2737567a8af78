import * as z from 'zod';
import { requestedCommonName } from '../../input/csr.ts';
import type { Instant } from '../../model/time.ts';
import type { ClusterClient } from '../connect.ts';
import { instant, maybe, text } from './fields.ts';
import { deletedNodes } from './nodes.ts';

const condition = z.object({ type: maybe(text), lastUpdateTime: instant });

/** A node's certificate signing request that has no certificate, and was neither denied nor failed. */
export interface WaitingCsr {
  name: string;
  createdAt: Instant;
  signer?: string;
  /** Present once it has been approved. It then waits for its signer. */
  approvedAt?: Instant;
  /** A later request of the same node to the same signer has been issued. */
  replaced?: boolean;
}

const csrSchema = z.object({
  metadata: z.object({ name: text, creationTimestamp: instant, resourceVersion: maybe(z.string()) }),
  spec: z.object({
    signerName: maybe(text),
    username: maybe(text),
    usages: maybe(z.array(z.string())),
    request: maybe(z.string()),
  }),
  status: maybe(z.object({ conditions: maybe(z.array(condition)), certificate: maybe(z.string()) })),
});
type Csr = z.output<typeof csrSchema>;

const NODE_SIGNERS = ['kubernetes.io/kubelet-serving', 'kubernetes.io/kube-apiserver-client-kubelet'];
const NODE_USERS = /^system:(node:|bootstrap:|serviceaccount:openshift-machine-config-operator:node-bootstrapper$)/;
export const NODE_USER = 'system:node:';
const V1_FROM = 19;

export function listCsrs({ api, minor }: ClusterClient): Promise<Csr[]> {
  const version = minor > 0 && minor < V1_FROM ? 'v1beta1' : 'v1';
  return api.list(`/apis/certificates.k8s.io/${version}/certificatesigningrequests`, csrSchema);
}

/** The node CSRs that wait for approval or for their signer, oldest first. */
export async function readPendingCsrs(cluster: ClusterClient): Promise<WaitingCsr[]> {
  const all = await listCsrs(cluster);
  const ofNodes = all.filter(isFromNode).sort((a, b) => createdAt(a) - createdAt(b));
  const waiting = ofNodes.filter(isWaiting);
  if (waiting.length === 0) return [];

  const issued = ofNodes.filter(({ status }) => status?.certificate);
  const lastIssued = new Map(issued.map((csr) => [purposeOf(csr), createdAt(csr)]));
  const isReplaced = (csr: Csr): boolean => (lastIssued.get(purposeOf(csr)) ?? 0) > createdAt(csr);
  // A node that is still joining asks as a bootstrap user and has no Node yet, so only a registered one can be gone.
  const unapproved = waiting.filter((csr) => approvedAt(csr) === undefined);
  const gone = await deletedNodes(
    cluster,
    unapproved.flatMap((csr) => registeredNode(csr) ?? []),
  );
  return waiting
    .filter((csr) => approvedAt(csr) !== undefined || !gone.has(registeredNode(csr) ?? ''))
    .map((csr) => ({
      name: csr.metadata.name,
      createdAt: createdAt(csr),
      signer: csr.spec.signerName,
      approvedAt: approvedAt(csr),
      replaced: isReplaced(csr) || undefined,
    }));
}

function createdAt({ metadata }: Csr): Instant {
  return metadata.creationTimestamp ?? 0;
}

function isFromNode({ spec: { signerName, username = '' } }: Csr): boolean {
  return signerName ? NODE_SIGNERS.includes(signerName) : NODE_USERS.test(username);
}

function isWaiting({ metadata, status }: Csr): boolean {
  const ended = status?.certificate || status?.conditions?.some(({ type }) => type === 'Denied' || type === 'Failed');
  return !ended && metadata.creationTimestamp !== undefined;
}

function approvedAt(csr: Csr): Instant | undefined {
  const approval = csr.status?.conditions?.find(({ type }) => type === 'Approved');
  return approval && (approval.lastUpdateTime ?? createdAt(csr));
}

function registeredNode({ spec: { username } }: Csr): string | undefined {
  return username?.startsWith(NODE_USER) ? username.slice(NODE_USER.length) : undefined;
}

/** The same for two requests only if they are for one node and one signer. */
function purposeOf(csr: Csr): string {
  const { signerName, username, request = '' } = csr.spec;
  const identity = registeredNode(csr) ? username : requestedCommonName(Buffer.from(request, 'base64').toString());
  return `${signerName}|${identity ?? csr.metadata.name}`;
}
