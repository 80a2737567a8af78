import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Api, servedAt } from '../api.ts';
import { corePath, ensureNamespace, writeTlsSecret } from '../objects.ts';
import { type Certificate, chain, createCa, type MintOptions, mint } from '../pki.ts';
import { LOOPBACK } from '../ports.ts';
import { program } from '../programs.ts';
import { until } from '../wait.ts';
import { podTemplate, TLS_FOLDER } from '../workloads/pod.ts';
import { startBridge } from './bridge.ts';
import { mountPrograms } from './kubeadm.ts';
import type { Sandbox } from './namespaces.ts';
import { CTR, IMAGE } from './runtime.ts';
import type { Place } from './static-pod.ts';

export interface NginxOptions {
  name?: string;
  namespace?: string;
  /** A second nginx needs another. */
  port?: number;
  mount?: 'volume' | 'subPath';
}

const configuration = (port: number) => `daemon off;
user root;
pid /tmp/nginx.pid;
error_log stderr info;
events {}
http {
  ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path /tmp/${kind};`).join(' ')}
  access_log /dev/stdout;
  server {
    listen ${LOOPBACK}:${port} ssl;
    ssl_certificate ${TLS_FOLDER}/tls.crt;
    ssl_certificate_key ${TLS_FOLDER}/tls.key;
    return 200;
  }
}
`;

/** A real nginx pod behind a Service. It listens on its localhost only, so only a port-forward reaches it. */
export async function startNginx(
  { api, network, folder, node, host }: Place & { api: Api; network: Sandbox; folder: string },
  { name = 'nginx', namespace = 'shop', port = 8443, mount = 'volume' }: NginxOptions = {},
) {
  const prefix = dirname(dirname(realpathSync(await program('nginx'))));
  // conda-forge's bin/nginx is a shell script, and the image has no shell.
  const binary = join(prefix, 'sbin/nginx');
  const secret = { namespace, name: `${name}-tls` };
  const serverName = `${name}.${namespace}.svc`;
  const subject = { issuer: await createCa({ commonName: `${name}-ca` }), names: [serverName] };
  let current = await mint(subject);

  await ensureNamespace(api, namespace);
  await writeTlsSecret(api, secret, current);
  await api('POST', corePath('configmaps', { namespace }), {
    metadata: { name },
    data: { 'nginx.conf': configuration(port), passwd: 'root:x:0:0::/:\n', group: 'root:x:0:\n' },
  });
  await api('POST', corePath('services', { namespace }), {
    metadata: { name },
    spec: { selector: { app: name }, ports: [{ name: 'https', port: 443, targetPort: 'https' }] },
  });

  const template = podTemplate(name, { https: port }, secret.name, mount);
  const [container] = template.spec.containers;
  const command = [binary, '-e', 'stderr', '-c', '/etc/nginx.conf'];
  Object.assign(container, { image: IMAGE, imagePullPolicy: 'Never', command });
  Object.assign(template.spec, { nodeName: node, hostNetwork: true, automountServiceAccountToken: false });
  template.metadata.name = name;
  template.spec.volumes.push({ name: 'config', configMap: { name } }, { name: 'tmp', emptyDir: {} });
  container.volumeMounts.push(
    { name: 'tmp', mountPath: '/tmp' },
    ...['nginx.conf', 'passwd', 'group'].map((file) => ({ name: 'config', mountPath: `/etc/${file}`, subPath: file })),
  );
  mountPrograms(template, prefix, prefix);
  const { metadata } = await until('the namespace has its default account', () =>
    api('POST', corePath('pods', { namespace }), template),
  );

  const socketPath = join(folder, `${namespace}-${name}.sock`);
  await startBridge(network, [{ socketPath, host: LOOPBACK, port }]);
  const pod = () => api('GET', corePath('pods', { namespace, name }));
  const served = () => servedAt({ socketPath }, serverName);
  const log = () => host.run(['sh', '-c', `cat /var/log/pods/${namespace}_${name}_*/*/*.log`]);
  const ready = async () => (await pod()).status.containerStatuses[0].ready && served();
  await until(`${name} is ready`, ready, { intervalMs: 250 }).catch(async (error) => {
    throw new Error(`${error.message}\n${JSON.stringify((await pod()).status)}\n${await log().catch(() => '')}`);
  });

  return {
    /** The pod's name, and the Service's. */
    name,
    namespace,
    service: `${namespace}/${name}`,
    secret: `${namespace}/${secret.name}`,
    serverName,
    ca: subject.issuer,
    current: () => current,
    pod,
    served,
    log,
    /** Resolves once the kubelet has put the new Secret in the volume. nginx keeps the old certificate. */
    async rotate(options: MintOptions = {}): Promise<Certificate> {
      current = await mint({ ...subject, ...options });
      await writeTlsSecret(api, secret, current);
      const file = `/var/lib/kubelet/pods/${metadata.uid}/volumes/kubernetes.io~secret/tls/tls.crt`;
      const arrived = async () => (await host.run(['cat', file])) === chain(current);
      await until('the volume has the new Secret', arrived, { intervalMs: 250 });
      return current;
    },
    /** Resolves once nginx serves its files, which under `subPath` are still the old ones. */
    async sighup(): Promise<void> {
      const exits = async () => (await log()).match(/worker process \d+ exited/g)?.length ?? 0;
      const before = await exits();
      const { containerID } = (await pod()).status.containerStatuses[0];
      await host.run([...CTR, 'tasks', 'kill', '--signal=SIGHUP', containerID.replace('containerd://', '')]);
      await until('the old worker has gone', async () => (await exits()) > before, { intervalMs: 250 });
    },
  };
}
