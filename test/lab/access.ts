import { join } from 'node:path';
import { upsert } from './api.ts';
import { kubeconfigServerName } from './components.ts';
import { replaceFile } from './files.ts';
import { type Credential, type KubeconfigParts, kubeconfigText } from './kubeconfig.ts';
import { type CertificateOptions, issue } from './pki.ts';
import type { Site } from './site.ts';

export type Access = Awaited<ReturnType<typeof createAccess>>;

export async function createAccess(site: Site, server: string) {
  let written = 0;

  /** Writes a kubeconfig and returns its path. By default it is the administrator's, for the balancer. */
  function writeKubeconfig(
    parts: Partial<KubeconfigParts> = {},
    path = join(site.folder, `${++written}.kubeconfig`),
  ): string {
    const serverName = kubeconfigServerName(site.settings.layout);
    const credential = { certificate: site.admin };
    const text = kubeconfigText({ context: 'lab', server, serverName, ca: site.caBundle, credential, ...parts });
    replaceFile(path, text);
    return path;
  }

  /** A client certificate for a user who may do nothing until a story binds a role to that name. */
  async function user(commonName: string, options: CertificateOptions = {}): Promise<Credential> {
    return { certificate: await issue(site.signers.client, { commonName, ...options }) };
  }

  /** A real token for a service account, which is created if it is missing. */
  async function serviceAccount(namespace: string, name: string, expirationSeconds = 3600): Promise<{ token: string }> {
    const accounts = `/api/v1/namespaces/${namespace}/serviceaccounts`;
    await upsert(site.api, accounts, { metadata: { name } });
    const { status } = await site.api('POST', `${accounts}/${name}/token`, { spec: { expirationSeconds } });
    return { token: status.token };
  }

  const kubeconfigs = {
    admin: writeKubeconfig(),
    /** An administrator with a bearer token. */
    token: writeKubeconfig({ credential: { token: site.adminToken } }),
    /** Gets 401. */
    unauthorised: writeKubeconfig({ credential: { token: 'a-token-nobody-issued' } }),
    /** Gets 403. */
    forbidden: writeKubeconfig({ credential: await user('nobody') }),
  };
  return { kubeconfig: kubeconfigs.admin, kubeconfigs, writeKubeconfig, user, serviceAccount };
}
