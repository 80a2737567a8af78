import { APISERVER, CONTROLLER_MANAGER, IN_CLUSTER_NAME, type ProfileName, SCHEDULER } from '../../model/cluster.ts';
import type { ComponentProfile, Profile } from './profile.ts';

const PORTS = { [APISERVER]: 6443, [SCHEDULER]: 10259, [CONTROLLER_MANAGER]: 10257 };

export function selectorFor(label: string): string {
  return `${label} in (${Object.keys(PORTS).join(',')})`;
}

/** kubeadm and its relatives: static pods in kube-system, and certificates in files on each node. */
function staticPods(
  name: ProfileName,
  label: string,
  how: { renew: string; restart: (component: string) => string },
): Profile {
  const components = Object.entries(PORTS).map(([component, port]): ComponentProfile => {
    const restart = `Restart ${component} on each node named. Deleting its mirror pod restarts nothing.\n${how.restart(component)}`;
    const renew = `Renew the certificates on each node named.\n${how.renew}`;
    const own = { name: `${component}-serving`, usage: 'serving', shared: false, anyName: true } as const;
    const common = {
      name: component,
      pods: {
        namespace: 'kube-system',
        selector: selectorFor(label),
        label: [label, component] as const,
        container: component,
        port,
      },
      remedies: { restart, 'renew-client': `${renew}\n${restart}` },
    };
    if (component === APISERVER) {
      return {
        ...common,
        endpointSlice: true,
        certificates: [
          {
            ...own,
            arrival: 'reload',
            serverNames: [IN_CLUSTER_NAME],
            trust: 'kubeconfig',
            renewsNode: true,
            remedies: { renew },
          },
        ],
      };
    }
    return {
      ...common,
      lease: { namespace: 'kube-system', name: component },
      readsAtStart: true,
      certificates: [
        {
          ...own,
          arrival: 'rollout',
          serverNames: ['localhost'],
          remedies: { renew: `Unless you gave it one, it signs its own at each start. ${restart}` },
        },
      ],
    };
  });
  const cause = 'this distribution keeps them in files on each node, and in no Secret';
  const rules = ['rotation-not-reflected', 'replicas-disagree', 'restart-on-rotation'] as const;
  return {
    name,
    cli: 'kubectl',
    csrs: true,
    components,
    gaps: [{ name: 'stored-certificates', label: 'stored certificates', cause, rules: [...rules] }],
  };
}

const stopContainer = (component: string): string =>
  `$ sudo crictl stop "$(sudo crictl ps -q --name '^${component}$')"`;

export const kubeadm = staticPods('kubeadm', 'component', {
  renew: '$ sudo kubeadm certs renew all',
  restart: stopContainer,
});

export const minikube = staticPods('minikube', 'component', {
  renew: '$ minikube stop && minikube start',
  restart: () => '$ minikube stop && minikube start',
});

export const rke2 = staticPods('rke2', 'component', {
  renew: '$ sudo systemctl stop rke2-server && sudo rke2 certificate rotate && sudo systemctl start rke2-server',
  restart: stopContainer,
});

export const talos = staticPods('talos', 'component', {
  renew: 'Talos renews them by itself, at the latest when the node starts.',
  restart: () => '$ talosctl reboot --nodes NODE',
});

export const kops = staticPods('kops', 'k8s-app', {
  renew: '$ kops rolling-update cluster --instance-group-roles=control-plane --force --yes',
  restart: stopContainer,
});
