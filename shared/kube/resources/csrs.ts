import * as z from 'zod';
import type { Instant } from '../../model/time.ts';
import type { ClusterClient } from '../connect.ts';
import { instant, maybe, text } from './fields.ts';

export const csrSchema = z.object({
  metadata: z.object({ name: text, creationTimestamp: instant }),
  spec: z.object({ signerName: maybe(text), username: maybe(text) }),
  status: maybe(z.object({ conditions: maybe(z.array(z.object({}))) })),
});

const NODE_SIGNERS = ['kubernetes.io/kubelet-serving', 'kubernetes.io/kube-apiserver-client-kubelet'];
const NODE_USERS = /^system:(node:|bootstrap:|serviceaccount:openshift-machine-config-operator:node-bootstrapper$)/;
const V1_FROM = 19;

/** The node CSRs that nobody has approved or denied, oldest first. */
export async function readPendingCsrs({ api, minor }: ClusterClient): Promise<{ names: string[]; oldest?: Instant }> {
  const version = minor > 0 && minor < V1_FROM ? 'v1beta1' : 'v1';
  const all = await api.list(`/apis/certificates.k8s.io/${version}/certificatesigningrequests`, csrSchema);
  const pending = all
    .filter(
      ({ spec, status }) =>
        !status?.conditions?.length &&
        (spec.signerName ? NODE_SIGNERS.includes(spec.signerName) : NODE_USERS.test(spec.username ?? '')),
    )
    .map(({ metadata }) => metadata)
    .sort((a, b) => (a.creationTimestamp ?? 0) - (b.creationTimestamp ?? 0));
  return { names: pending.map(({ name }) => name), oldest: pending[0]?.creationTimestamp };
}
