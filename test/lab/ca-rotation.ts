import { join } from 'node:path';
import type { Access } from './access.ts';
import { SIGNERS } from './catalog.ts';
import { replaceFile } from './files.ts';
import { leaderOf } from './leader.ts';
import { type Certificate, createCa, pem, reissue, withNewKey } from './pki.ts';
import { Replica } from './replica.ts';
import type { Rotation } from './rotation.ts';
import type { Site } from './site.ts';
import { until } from './wait.ts';

export interface CaRotationOptions {
  sameSubject?: boolean;
}

/**
 * `kubeconfig` is the lab's administrator's. `published` is ConfigMap extension-apiserver-authentication, to which
 * apiservers add their client CAs but from which only an administrator removes one.
 */
export type Party = Replica | 'published' | 'kubeconfig';

const PUBLISHED = '/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication';

/** Makes a new cluster CA. Nothing changes until a step is taken. */
export async function beginCaRotation(
  site: Site,
  rotation: Rotation,
  access: Access,
  { sameSubject = false }: CaRotationOptions = {},
) {
  const { api, settings, signers, replicas } = site;
  if (settings.layout !== 'kubeadm') throw new Error('Only the kubeadm layout has one cluster CA.');
  const old = signers.client;
  const commonName = `kubernetes@${Date.now()}`;
  const next = await (sameSubject ? withNewKey(old) : createCa({ commonName, keyType: settings.keyType }));
  const clients = { old: site.admin, next: await reissue(site.admin, { issuer: next }) };
  const of = (component: string) => replicas.filter((replica) => replica.component === component);
  const parties: Party[] = [
    ...of('kube-apiserver'),
    'published',
    ...of('kube-scheduler'),
    ...of('kube-controller-manager'),
    'kubeconfig',
  ];
  const unrestarted = new Set<Replica>();

  async function restart(replica: Replica): Promise<void> {
    unrestarted.delete(replica);
    if (replica.component !== 'kube-controller-manager') return replica.restart();
    const led = (await leaderOf(site, replica.component)) === replica;
    await replica.stop();
    // A controller manager does not give up its lease, and the next would wait minutes for it.
    if (led) await api('DELETE', '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager');
    await replica.start();
    const leader = await leaderOf(site, replica.component);
    if (unrestarted.has(leader)) return;
    await until('kube-root-ca.crt has the CAs of the leading controller manager', async () => {
      const { items } = await api('GET', '/api/v1/configmaps?fieldSelector=metadata.name=kube-root-ca.crt');
      return items.every(({ data }: { data: Record<string, string> }) => data['ca.crt'] === leader.serverCas);
    });
  }

  /** Only an apiserver takes everything from its files as it runs. The others read their kubeconfig at start. */
  async function settle(replica: Replica, restarting: boolean): Promise<void> {
    if (replica.component === 'kube-apiserver') return;
    if (restarting) await restart(replica);
    else unrestarted.add(replica);
  }

  function rewriteKubeconfigs(): void {
    access.writeKubeconfig({}, access.kubeconfigs.admin);
    access.writeKubeconfig({ credential: { token: site.adminToken } }, access.kubeconfigs.token);
  }

  async function trustOnly(cas: Certificate[], party: Party, restarting: boolean): Promise<void> {
    const keepsOld = cas.includes(old);
    if (party === 'kubeconfig') {
      site.caBundle = pem(...cas);
      rewriteKubeconfigs();
    } else if (party === 'published') {
      if (keepsOld) return;
      for (const scheduler of of('kube-scheduler')) scheduler.admin = clients.next;
      await api('PATCH', PUBLISHED, { data: { 'client-ca-file': pem(...cas) } });
    } else {
      party.serverCas = pem(...cas);
      party.writeClientCas(...cas);
      if (!keepsOld) party.admin = clients.next;
      const reloaded = async () =>
        (await party.accepts(clients.next)) && (await party.accepts(clients.old)) === keepsOld;
      if (party.component !== 'kube-scheduler') await until(`${party.name} has reloaded its client CAs`, reloaded);
      await settle(party, restarting);
    }
  }

  async function reissueFor(party: Party, restarting: boolean): Promise<void> {
    for (const name of SIGNERS) signers[name] = next;
    if (party instanceof Replica) {
      await rotation.renew(party);
      await settle(party, restarting);
    } else if (party === 'kubeconfig') {
      site.admin = clients.next;
      rewriteKubeconfigs();
    }
  }

  const step =
    (take: (party: Party, restarting: boolean) => Promise<void>) =>
    async (chosen: Party | Party[] = parties, { restart = true } = {}): Promise<void> => {
      for (const party of [chosen].flat()) await take(party, restart);
    };

  function fileOf(ca: Certificate): string {
    const path = join(site.folder, `ca-${ca.serial}.crt`);
    replaceFile(path, ca.cert);
    return path;
  }

  return {
    old,
    next,
    oldFile: fileOf(old),
    newFile: fileOf(next),
    /** An administrator's client certificate from each CA, for a replica's `accepts`. */
    clients,
    /** Trusts both CAs, and presents a client certificate of the new one. */
    newKubeconfig: access.writeKubeconfig({ ca: pem(old, next), credential: { certificate: clients.next } }),
    /** All that a step must reach, in a safe order. */
    parties,
    trust: step((party, restarting) => trustOnly([old, next], party, restarting)),
    reissue: step(reissueFor),
    drop: step((party, restarting) => trustOnly([next], party, restarting)),
    restart,
  };
}
