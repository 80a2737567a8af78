import { APISERVER, CONTROLLER_MANAGER, type ProfileName, SCHEDULER } from '../../model/cluster.ts';
import { command, type Remedy, startingWith } from '../../model/remedy.ts';
import { commandLine } from '../../model/remedy-text.ts';
import { APISERVER_SERVING, type ComponentProfile, notFollowed, ONE_AT_A_TIME, type Profile } from './profile.ts';
import type { PodProfile } from './static-pod-replicas.ts';

const PORTS = { [APISERVER]: 6443, [SCHEDULER]: 10259, [CONTROLLER_MANAGER]: 10257 };

export function selectorFor(label: string): string {
  return `${label} in (${Object.keys(PORTS).join(',')})`;
}

interface StaticPodDistribution {
  /** The label that names a pod's component, and the one to try if no pod has it. */
  labels: [string, string?];
  /** How all of a node's certificates are renewed. */
  renew: Remedy;
  restart(component: string): Remedy;
  /** A renewal leaves the scheduler and the controller manager running with their old client certificates. */
  restartsByHand?: boolean;
  /** Those two serve a certificate from a file, which a restart does not renew. */
  servesFiles?: boolean;
  lifetimes?: Profile['lifetimes'];
}

/** kubeadm and its relatives: static pods in kube-system, and certificates in files on each node. */
function staticPods(distribution: ProfileName, how: StaticPodDistribution): Profile {
  const components = Object.entries(PORTS).map(([component, port]): ComponentProfile => {
    const podsBy = (label: string): PodProfile => ({
      namespace: 'kube-system',
      selector: selectorFor(label),
      label: [label, component],
      container: component,
      port,
    });
    const [label, otherLabel] = how.labels;
    const outage = component === APISERVER ? ` ${ONE_AT_A_TIME}` : '';
    const restart = [
      `Restart ${component} on each node named. Deleting its mirror pod restarts nothing.${outage}`,
      ...how.restart(component),
    ];
    const { renew } = how;
    const name = `${component}-serving`;
    const common = {
      name: component,
      pods: podsBy(label),
      otherPods: otherLabel ? podsBy(otherLabel) : undefined,
      remedies: { restart, 'renew-client': renew },
    };
    if (component === APISERVER) {
      const expected = { from: 'per-replica', origin: how.restartsByHand ? 'node-files' : 'file' } as const;
      const certificate = { ...APISERVER_SERVING, name, expected, remedies: { renew } };
      return { ...common, endpointSlice: true, certificates: [certificate] };
    }
    return {
      ...common,
      lease: { namespace: 'kube-system', name: component },
      readsAtStart: true,
      certificates: [
        {
          name,
          usage: 'serving',
          arrival: 'rollout',
          expected: { from: 'per-replica', origin: 'file' },
          mustHaveName: false,
          serverNames: ['localhost'],
          remedies: {
            renew: how.servesFiles
              ? renew
              : startingWith('Unless you gave it one, it signs its own at each start.', restart),
          },
        },
      ],
    };
  });
  const cause = 'this distribution keeps them in files on each node, and in no Secret';
  const rules = ['rotation-not-reflected', 'restart-on-rotation'] as const;
  return {
    name: distribution,
    cli: 'kubectl',
    csrs: true,
    components,
    lifetimes: how.lifetimes,
    gaps: [
      { name: 'stored-certificates', label: 'stored certificates', cause, rules: [...rules] },
      notFollowed(
        "the client certificates of the scheduler and the controller manager, the apiserver's for etcd, the kubelets and the front proxy, and the CAs of etcd and the front proxy",
      ),
    ],
  };
}

function stopContainer(components: string, crictl = ['sudo', 'crictl']): Remedy {
  const ids = { shell: `$(${commandLine([...crictl, 'ps', '-q', '--name', `^${components}$`])})` };
  return [[...crictl, 'stop', ids]];
}

export const kubeadm = staticPods('kubeadm', {
  labels: ['component'],
  renew: [
    'On each node named, see which certificates end, and renew them:',
    command`sudo kubeadm certs check-expiration`,
    command`sudo kubeadm certs renew all`,
    `Then restart the control plane there, since not all of it reads the new files. ${ONE_AT_A_TIME}`,
    ...stopContainer('kube-(apiserver|controller-manager|scheduler)'),
  ],
  restart: stopContainer,
  restartsByHand: true,
  lifetimes: { mayCopyNotBefore: true },
});

const RESTART_MINIKUBE: Remedy = [
  'This stops the whole cluster. YOUR_PROFILE is its name in minikube.',
  command`minikube stop -p YOUR_PROFILE && minikube start -p YOUR_PROFILE`,
];

export const minikube = staticPods('minikube', {
  labels: ['component'],
  renew: startingWith('minikube renews a certificate when it starts, but only one that has run out.', RESTART_MINIKUBE),
  restart: () => RESTART_MINIKUBE,
  restartsByHand: true,
});

/** RKE2 hashes a pod's files into its manifest, so a renewal restarts the pod. */
export const rke2 = staticPods('rke2', {
  labels: ['component'],
  renew: [
    'If Rancher made this cluster, rotate its certificates in Rancher. Otherwise, on each server named, see which end:',
    command`sudo rke2 certificate check`,
    `Then rotate them. ${ONE_AT_A_TIME}`,
    command`sudo systemctl stop rke2-server && sudo rke2 certificate rotate ; sudo systemctl start rke2-server`,
  ],
  restart: (component) =>
    stopContainer(component, [
      'sudo',
      '/var/lib/rancher/rke2/bin/crictl',
      '--config',
      '/var/lib/rancher/rke2/agent/etc/crictl.yaml',
    ]),
  servesFiles: true,
  lifetimes: { mayCopyNotBefore: true },
});

const TALOSCTL = ['talosctl', '--context', 'YOUR_TALOS_CONTEXT', '--nodes', 'NODE_ADDRESS'];

/**
 * Talos restarts the pods when it renews their client certificates, and reissues the apiserver's alone when a node's
 * addresses change. Up to 1.8 its pods have only the label `k8s-app`, so that is the one which finds all in an upgrade.
 */
export const talos = staticPods('talos', {
  labels: ['k8s-app', 'component'],
  renew: [
    'Talos renews them by itself at half of their life. On each node named, see why it has not:',
    command`${TALOSCTL} logs controller-runtime`,
    `A reboot makes new ones, and stops every pod of the node. ${ONE_AT_A_TIME}`,
    command`${TALOSCTL} reboot`,
  ],
  restart: () => [command`${TALOSCTL} containers -k`, command`${TALOSCTL} restart -k CONTAINER_ID`],
  lifetimes: { renews: 'leaves' },
});

export const kops = staticPods('kops', {
  labels: ['k8s-app'],
  renew: [
    'kOps issues them when it sets a node up, so replace each node named. YOUR_CLUSTER is the name in kOps.',
    command`kops get instancegroups --name YOUR_CLUSTER`,
    command`kops rolling-update cluster --name YOUR_CLUSTER --instance-group GROUP_OF_THE_NODE --force`,
    `That only shows its plan. With --yes it drains and deletes the machines. ${ONE_AT_A_TIME}`,
  ],
  restart: stopContainer,
  restartsByHand: true,
  servesFiles: true,
});
