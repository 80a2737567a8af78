import type { ConnectedContext } from '../../discover/context.ts';
import { routeToReported } from '../../discover/routes.ts';
import { isAllowed } from '../../kube/access-review.ts';
import { COMMON_HEADERS } from '../../kube/api.ts';
import { NODE_USER } from '../../kube/resources/csrs.ts';
import type { Kubelet } from '../../kube/resources/kubelets.ts';
import { whyUnverified } from '../../kube/server.ts';
import { LIMITS } from '../../model/limits.ts';
import { wholeBody } from '../../net/body.ts';
import { ProbeError } from '../../net/failure.ts';
import { handshake, hangUp, type Refusal, withCredential } from '../../net/handshake.ts';
import { sendOnce } from '../../net/http.ts';
import { expectSuccess } from '../../net/status.ts';

/** A token goes to no kubelet if that would gain nothing, or if it is an administrator's. */
export async function checkCredential(context: ConnectedContext): Promise<void> {
  const may = (resource: string): Promise<boolean> => isAllowed(context, { verb: 'get', group: '', resource });
  if (!(await may('nodes/metrics')))
    throw new ProbeError('forbidden', 'the credential may not get nodes/metrics', { code: 'permission-denied' });
  if (!context.cluster.credential.client && (await may('nodes/proxy')))
    throw new ProbeError('forbidden', 'this token can run commands on every node, so no kubelet is shown it', {
      code: 'token-too-powerful',
    });
}

/** Only a kubelet that a CA of the cluster has certified, as this node and at this address, is shown the credential. */
function unlessCertifiedAs(node: string): Refusal {
  return ({ answer }) => {
    const [{ commonName }] = answer.chain;
    // k3s and RKE2 name a kubelet's certificate after the node alone.
    const isThisNode = commonName === `${NODE_USER}${node}` || commonName === node;
    return isThisNode && !whyUnverified(answer) ? undefined : unverified();
  };
}

function unverified(): ProbeError {
  const cause = "no CA of the cluster vouches for the kubelet's certificate, so it was shown no credential";
  return new ProbeError('unverified', cause, { code: 'kubelet-unverified' });
}

/** Only after `checkCredential`. With a client certificate, no token is sent. */
export async function scrape(context: ConnectedContext, { node, address }: Kubelet): Promise<string> {
  const { deadline, cluster, access, spec } = context;
  const { client, headers: token } = cluster.credential;
  const route = routeToReported(context, address);
  if (route.failure) throw new ProbeError(route.failure.kind, route.failure.cause);
  // Never the system's CAs, which say nothing about who is a node of this cluster.
  const cas = [access?.ca ?? [], spec.extraCas].flat();
  if (cas.length === 0) throw unverified();
  const options = { name: address?.host, ca: cas.join('\n') };
  const refusal = unlessCertifiedAs(node);
  // Refusing a peer in mid-handshake makes it log an error, so the first one only looks.
  const first = await handshake(deadline, route.value, options);
  const refused = refusal(first);
  if (refused) {
    hangUp(first.socket);
    throw refused;
  }
  const socket = await withCredential(deadline, route.value, options, first, cluster.credential, refusal);
  return deadline.step(`GET /metrics of ${node}`, deadline.connectTime, 'broken', async (onCancel) => {
    const headers = { ...COMMON_HEADERS, accept: 'text/plain', ...(!client && token) };
    const request = { method: 'GET', authority: 'localhost', path: '/metrics', headers } as const;
    const reply = await sendOnce(socket, request, onCancel);
    await expectSuccess(reply);
    return (await wholeBody(reply, LIMITS.apiReplyBytes)).toString('latin1');
  });
}
