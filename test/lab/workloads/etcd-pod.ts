import type { Json } from '../api.ts';
import { IMAGE } from '../mirror-pod.ts';
import { asMirror } from './pod.ts';

export type EtcdLayout = 'kubeadm' | 'openshift';
export const ETCD_NAMESPACES = { kubeadm: 'kube-system', openshift: 'openshift-etcd' };

export interface EtcdFiles {
  /** The paths of a certificate and of its key. */
  serving: [string, string];
  peer: [string, string];
  cas: string;
}

export function memberFlags(node: string, host: string, { serving, peer, cas }: EtcdFiles, listen = host): string[] {
  return [
    `--name=${node}`,
    `--advertise-client-urls=https://${host}:2379`,
    `--listen-client-urls=https://${listen}:2379`,
    `--initial-advertise-peer-urls=https://${host}:2380`,
    `--listen-peer-urls=https://${listen}:2380`,
    `--cert-file=${serving[0]}`,
    `--key-file=${serving[1]}`,
    '--client-cert-auth=true',
    `--trusted-ca-file=${cas}`,
    `--peer-cert-file=${peer[0]}`,
    `--peer-key-file=${peer[1]}`,
    '--peer-client-cert-auth=true',
    `--peer-trusted-ca-file=${cas}`,
  ];
}

const pair = (stem: string): [string, string] => [`${stem}.crt`, `${stem}.key`];

/** A member's mirror pod, with the labels, containers and paths of its distribution. Neither declares port 2379. */
export function etcdPod(layout: EtcdLayout, node: string, host: string): Json {
  if (layout === 'kubeadm') {
    const pki = '/etc/kubernetes/pki/etcd';
    const files = { serving: pair(`${pki}/server`), peer: pair(`${pki}/peer`), cas: `${pki}/ca.crt` };
    return asMirror({
      metadata: {
        labels: { component: 'etcd', tier: 'control-plane' },
        annotations: { 'kubeadm.kubernetes.io/etcd.advertise-client-urls': `https://${host}:2379` },
      },
      spec: { containers: [{ name: 'etcd', image: IMAGE, command: ['etcd', ...memberFlags(node, host, files)] }] },
    });
  }
  const certs = '/etc/kubernetes/static-pod-certs';
  const files = {
    serving: pair(`${certs}/secrets/etcd-all-certs/etcd-serving-${node}`),
    peer: pair(`${certs}/secrets/etcd-all-certs/etcd-peer-${node}`),
    cas: `${certs}/configmaps/etcd-serving-ca/ca-bundle.crt`,
  };
  const script = ['exec etcd', ...memberFlags(node, host, files, '0.0.0.0')].join(' \\\n  ');
  const containers = [
    { name: 'etcdctl' },
    { name: 'etcd', command: ['/bin/sh', '-c', script] },
    { name: 'etcd-metrics' },
    { name: 'etcd-readyz', ports: [{ name: 'readyz', containerPort: 9980 }] },
  ];
  return asMirror({
    metadata: { labels: { app: 'etcd', 'k8s-app': 'etcd', etcd: 'true', revision: '1' } },
    spec: { containers: containers.map((container) => ({ ...container, image: IMAGE })) },
  });
}
