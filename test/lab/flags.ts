import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type CertificateName, certificateOf, INTERNAL_HOST } from './catalog.ts';
import { leaseNamespace } from './components.ts';
import { kubeconfigText } from './kubeconfig.ts';
import { addressPrefix, LOOPBACK } from './ports.ts';
import type { Replica } from './replica.ts';
import { runFolder } from './run-folder.ts';
import type { Site } from './site.ts';

export const SHARED_FILES = {
  accountKey: 'service-account.key',
  tokens: 'tokens.csv',
  frontProxyCa: 'front-proxy-ca.crt',
  frontProxyClient: 'front-proxy-client.pem',
  auditPolicy: 'audit-policy.json',
};

/** kubeadm's scheduler has no CA file, and takes its client CAs from what the apiservers publish. */
export function looksUpClientCas({ settings }: Site, { component }: Replica): boolean {
  return settings.layout === 'kubeadm' && settings.release !== '1.17.5' && component === 'kube-scheduler';
}

export function flags(site: Site, replica: Replica): string[] {
  return [
    `--bind-address=${LOOPBACK}`,
    `--secure-port=${replica.port}`,
    ...(looksUpClientCas(site, replica) ? [] : clientCaFlags(site, replica)),
    ...(replica.component === 'kube-apiserver' ? apiserverFlags(site, replica) : controllerFlags(site, replica)),
  ];
}

function clientCaFlags({ folder }: Site, replica: Replica): string[] {
  return [
    `--client-ca-file=${replica.clientCaFile}`,
    `--requestheader-client-ca-file=${join(folder, SHARED_FILES.frontProxyCa)}`,
    '--requestheader-allowed-names=front-proxy-client',
    '--requestheader-username-headers=X-Remote-User',
    '--requestheader-group-headers=X-Remote-Group',
    '--requestheader-extra-headers-prefix=X-Remote-Extra-',
    ...(replica.component === 'kube-apiserver' ? [] : ['--authentication-skip-lookup']),
  ];
}

/**
 * These are four fifths of an apiserver's metrics, and of the time that it takes to serve them. Tests go without them.
 * Benchmarks, the demo, 1.17.5 and the apiservers under real kubelets have them all.
 */
const LARGE_HISTOGRAMS = [
  'apiserver_request_duration_seconds',
  'apiserver_request_sli_duration_seconds',
  'apiserver_request_body_size_bytes',
  'apiserver_response_sizes',
  'apiserver_watch_cache_read_wait_seconds',
  'etcd_request_duration_seconds',
];

function servingFlags(file: string): string[] {
  return [`--tls-cert-file=${file}`, `--tls-private-key-file=${file}`];
}

function apiserverFlags({ settings, folder, etcdUrl, closedPort }: Site, replica: Replica): string[] {
  const sni = (name: CertificateName) => `--tls-sni-cert-key=${replica.file(name)},${replica.file(name)}`;
  const derived = [
    'localhost',
    'service-network',
    'external-loadbalancer',
    'internal-loadbalancer',
    'localhost-recovery',
  ] as const;
  const accountKey = join(folder, SHARED_FILES.accountKey);
  const proxyClient = join(folder, SHARED_FILES.frontProxyClient);
  const audit = [
    `--audit-policy-file=${join(folder, SHARED_FILES.auditPolicy)}`,
    `--audit-log-path=${replica.auditFile}`,
  ];
  return [
    ...(settings.audit ? audit : []),
    ...(runFolder() && settings.release !== '1.17.5' ? [`--disabled-metrics=${LARGE_HISTOGRAMS.join()}`] : []),
    `--proxy-client-cert-file=${proxyClient}`,
    `--proxy-client-key-file=${proxyClient}`,
    `--etcd-servers=${etcdUrl}`,
    `--advertise-address=${LOOPBACK}`,
    '--endpoint-reconciler-type=none',
    '--kubelet-preferred-address-types=InternalIP',
    '--authorization-mode=RBAC',
    `--token-auth-file=${join(folder, SHARED_FILES.tokens)}`,
    // An apiserver dials the cluster IPs of webhooks and aggregated APIs, so those must be the lab's own.
    `--service-cluster-ip-range=${addressPrefix(closedPort)}.0/24`,
    `--service-account-key-file=${accountKey}`,
    `--service-account-signing-key-file=${accountKey}`,
    '--service-account-issuer=https://kubernetes.default.svc',
    '--api-audiences=https://kubernetes.default.svc',
    // No controller runs that would create default accounts or lift the taint of a new node.
    '--disable-admission-plugins=ServiceAccount,TaintNodesByCondition',
    // Replicas on one host would fight over one identity lease, and log errors for it.
    settings.release === '1.17.5' ? '--insecure-port=0' : '--feature-gates=APIServerIdentity=false',
    ...servingFlags(replica.file('service-network')),
    ...(settings.layout === 'kubeadm' ? [] : [...derived.map(sni), `${sni('named')}:${settings.namedHosts.join(',')}`]),
  ];
}

function controllerFlags(site: Site, replica: Replica): string[] {
  const { layout, release, leaderElection } = site.settings;
  const { component } = replica;
  const kubeconfig = writeKubeconfig(site, replica);
  return [
    `--kubeconfig=${kubeconfig}`,
    `--authentication-kubeconfig=${kubeconfig}`,
    `--authorization-kubeconfig=${kubeconfig}`,
    `--leader-elect-lease-duration=${leaderElection.leaseSeconds}s`,
    `--leader-elect-renew-deadline=${leaderElection.renewSeconds}s`,
    `--leader-elect-retry-period=${leaderElection.retrySeconds}s`,
    `--leader-elect-resource-namespace=${leaseNamespace(layout, component)}`,
    ...(release === '1.17.5' ? ['--port=0'] : []),
    ...(release === '1.17.5' && layout === 'openshift' ? ['--leader-elect-resource-lock=configmaps'] : []),
    ...(layout === 'kubeadm' ? [] : servingFlags(replica.file(certificateOf(component, 'serving')))),
    ...(component === 'kube-controller-manager' ? controllerManagerFlags(site, replica) : []),
  ];
}

function controllerManagerFlags({ folder }: Site, replica: Replica): string[] {
  const rootCa = join(replica.folder, 'root-ca.crt');
  writeFileSync(rootCa, replica.serverCas);
  return [
    `--root-ca-file=${rootCa}`,
    // The other controllers would evict the pods of nodes that have no kubelet.
    '--controllers=tokencleaner,serviceaccount,serviceaccount-token,root-ca-cert-publisher',
    '--use-service-account-credentials',
    `--service-account-private-key-file=${join(folder, SHARED_FILES.accountKey)}`,
  ];
}

/** Each replica is a client of the apiserver on its own node, so stopping that one cuts it off. */
function writeKubeconfig(site: Site, replica: Replica): string {
  const apiservers = site.replicas.filter(({ component }) => component === 'kube-apiserver');
  const port = (apiservers.find(({ node }) => node === replica.node) ?? apiservers[0])?.port;
  const client = certificateOf(replica.component, 'client');
  const embedded = site.settings.layout === 'kubeadm' ? replica.installed.get(client) : undefined;
  // Kubeconfigs got tls-server-name in 1.18.
  const address =
    site.settings.release === '1.17.5'
      ? { server: `https://localhost:${port}` }
      : { server: `https://${LOOPBACK}:${port}`, serverName: INTERNAL_HOST };
  const credential = embedded ? { certificate: embedded } : { pemFile: replica.file(client) };
  const path = join(replica.folder, 'kubeconfig');
  writeFileSync(path, kubeconfigText({ context: replica.component, ...address, ca: replica.serverCas, credential }));
  return path;
}
