import { createHash } from 'node:crypto';
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Running, run } from '../process.ts';
import { Hopeless, until } from '../wait.ts';
import { systemProgram } from './availability.ts';
import type { Sandbox } from './namespaces.ts';

export const IMAGE = 'images.lab.test/busybox:1';
export const CRI_SOCKET = 'unix:///run/containerd/containerd.sock';
export const CTR = ['ctr', '--namespace=k8s.io'];

const CONTAINERD_CONFIG = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${IMAGE}"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
[plugins."io.containerd.grpc.v1.cri".cni]
conf_dir = "/etc/cni"
`;

// A node is not ready without a pod network, although pods on the host network never use it.
const POD_NETWORK = { cniVersion: '0.4.0', name: 'unused', plugins: [{ type: 'loopback' }] };

/** Builds the only image, a static busybox. Pods mount their real programs from the host. */
export async function buildImage(folder: string): Promise<string> {
  const parts = join(folder, 'image');
  mkdirSync(parts);
  copyFileSync(systemProgram('busybox') ?? 'busybox', join(parts, 'busybox'));
  await run(['tar', '--owner=0', '--group=0', '-cf', 'layer.tar', 'busybox'], { cwd: parts });
  const digest = createHash('sha256')
    .update(readFileSync(join(parts, 'layer.tar')))
    .digest('hex');
  const config = {
    os: 'linux',
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    config: { Cmd: ['/busybox', 'sleep', '2147483647'], Env: ['PATH=/usr/local/bin'] },
    rootfs: { type: 'layers', diff_ids: [`sha256:${digest}`] },
  };
  const manifest = [{ Config: 'config.json', RepoTags: [IMAGE], Layers: ['layer.tar'] }];
  writeFileSync(join(parts, 'config.json'), JSON.stringify(config));
  writeFileSync(join(parts, 'manifest.json'), JSON.stringify(manifest));
  await run(['tar', '-cf', 'image.tar', 'manifest.json', 'config.json', 'layer.tar'], { cwd: parts });
  return join(parts, 'image.tar');
}

export async function startContainerd(host: Sandbox, etc: string, image: string): Promise<Running> {
  writeFileSync(join(etc, 'containerd.toml'), CONTAINERD_CONFIG);
  mkdirSync(join(etc, 'cni'));
  writeFileSync(join(etc, 'cni/unused.conflist'), JSON.stringify(POD_NETWORK));
  const containerd = host.launch(['containerd', '--config=/etc/containerd.toml']);
  await until('containerd serves', () => {
    if (!containerd.alive()) throw new Hopeless(`containerd exited:\n${containerd.log().slice(-4000)}`);
    return containerd.log().includes('containerd successfully booted');
  });
  await host.run([...CTR, 'images', 'import', '--snapshotter=native', image]);
  return containerd;
}

export function startKubelet(host: Sandbox, etc: string, binary: string, address: string, bootstrap: boolean): Running {
  const config = {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    address,
    healthzPort: 0,
    serverTLSBootstrap: bootstrap,
    rotateCertificates: bootstrap,
    authentication: { x509: { clientCAFile: '/etc/kubernetes/pki/ca.crt' } },
    containerRuntimeEndpoint: CRI_SOCKET,
    staticPodPath: '/etc/kubernetes/manifests',
    volumePluginDir: '/var/lib/kubelet/volume-plugins',
    featureGates: { KubeletInUserNamespace: true, KubeletCrashLoopBackOffMax: true },
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    failSwapOn: false,
    failCgroupV1: false,
    makeIPTablesUtilChains: false,
    localStorageCapacityIsolation: false,
    // Neither evict pods nor remove the image, however full the machine is.
    evictionHard: { 'memory.available': '0%' },
    imageGCHighThresholdPercent: 100,
    // Stories would otherwise wait up to a minute for each step.
    syncFrequency: '2s',
    fileCheckFrequency: '1s',
    crashLoopBackOff: { maxContainerRestartPeriod: '2s' },
  };
  writeFileSync(join(etc, 'kubelet.json'), JSON.stringify(config));
  return host.launch([
    binary,
    '--config=/etc/kubelet.json',
    '--kubeconfig=/etc/kubernetes/kubelet.conf',
    `--node-ip=${address}`,
  ]);
}
