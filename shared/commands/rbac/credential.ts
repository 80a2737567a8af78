import type { V1TokenRequestSpec } from '@kubernetes/client-node';
import * as z from 'zod';
import type { Access } from '../../access/access.ts';
import { exportKubeconfig } from '../../access/client-node.ts';
import { accessFromKubeconfigText } from '../../access/kubeconfig.ts';
import { withCluster } from '../../discover/open.ts';
import { isAllowed } from '../../kube/access-review.ts';
import type { ClusterSpec } from '../../model/cluster.ts';
import { InputError } from '../../model/errors.ts';
import type { Failure } from '../../model/failure.ts';
import { type Duration, formatInstant, type Instant, SECOND } from '../../model/time.ts';
import { SERVICE_ACCOUNT } from './grant.ts';
import { yamlOf } from './scalar.ts';

/** How a file that may be replaced without asking is told from someone's own kubeconfig. */
export const CREDENTIAL_MARK = '# Made by rotawatch credential.';

export interface Minted {
  /** It holds the token. */
  kubeconfig: string;
  expiresAt: Instant;
  /** What the server granted, which may be less than was asked for. */
  life: Duration;
  /** Whether the roles of `rotawatch rbac` are bound to it. */
  bound: boolean;
}

const ACCOUNT = `${SERVICE_ACCOUNT.namespace}/${SERVICE_ACCOUNT.name}`;
const TOKENS = `/api/v1/namespaces/${SERVICE_ACCOUNT.namespace}/serviceaccounts/${SERVICE_ACCOUNT.name}/token`;
const granted = z.object({
  status: z.object({ token: z.string().min(1), expirationTimestamp: z.iso.datetime({ offset: true }) }),
});

/** Asks for a token with an administrator's access, and uses it once, as a function would, before handing it out. */
export async function mintCredential(
  cluster: ClusterSpec,
  access: Access,
  { duration, proxyUrl }: { duration: Duration; proxyUrl?: string },
): Promise<Minted> {
  if (access.insecure) {
    throw new InputError(
      "the kubeconfig sets insecure-skip-tls-verify, so the token would go to whoever answers. Put the cluster's CA in it first.",
    );
  }
  const spec: ClusterSpec = { ...cluster, profile: 'generic' };
  const asked = await withCluster(spec, { openAccess: async () => access }, async ({ cluster: { api }, deadline }) => {
    const request: Partial<V1TokenRequestSpec> = { expirationSeconds: Math.round(duration / SECOND) };
    const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: request };
    const { token, expirationTimestamp } = (await api.create(TOKENS, body, granted)).status;
    const expiresAt = Date.parse(expirationTimestamp);
    return { token, expiresAt, life: expiresAt - Date.now() - (deadline.clockOffset() ?? 0) };
  });
  if (asked.failure) throw new Error(`cannot get a token for ${ACCOUNT} on ${spec.name}: ${why(asked.failure)}`);

  const { token, expiresAt, life } = asked.value;
  const kubeconfig = await kubeconfigOf(spec.name, access, { token, expiresAt, proxyUrl });
  const openAccess = async (): Promise<Access> =>
    accessFromKubeconfigText(kubeconfig, { name: 'the new kubeconfig', allowLocal: false });
  const used = await withCluster(spec, { openAccess }, (context) =>
    isAllowed(context, { verb: 'list', group: 'certificates.k8s.io', resource: 'certificatesigningrequests' }),
  );
  if (used.failure) {
    throw new Error(
      `${spec.name} issued a token that does not work at ${access.server}: ${used.failure.cause}.\nA proxy with a login of its own refuses service accounts. Use a context that leads to the apiserver itself.`,
    );
  }
  return { kubeconfig, expiresAt, life, bound: used.value || cluster.profile === 'none' };
}

function why({ kind, cause }: Failure): string {
  if (kind === 'absent') return `${cause}.\nMake the service account first: rotawatch rbac | kubectl apply -f -`;
  return kind === 'forbidden' ? `${cause}.\nUse an administrator's context.` : `${cause}.`;
}

async function kubeconfigOf(
  name: string,
  { server, serverName, ca }: Access,
  { token, expiresAt, proxyUrl }: { token: string; expiresAt: Instant; proxyUrl?: string },
): Promise<string> {
  const caData = ca && Buffer.from(ca).toString('base64');
  const cluster = { name, server, tlsServerName: serverName, proxyUrl, caData, skipTLSVerify: false };
  // kubectl takes the first of two entries with one name, so the user's must differ from cluster to cluster.
  const file = await exportKubeconfig(cluster, { name: `rotawatch@${name}`, token });
  return `${CREDENTIAL_MARK} It expires at ${formatInstant(expiresAt)}.\n${yamlOf(file)}`;
}
