import { redeploy, reissue } from '../../discover/distributions/openshift-remedies.ts';
import type { Profile } from '../../discover/distributions/profile.ts';
import type { ObjectKey } from '../../kube/resources/secrets.ts';
import type { ProfileName } from '../../model/cluster.ts';
import type { Failure } from '../../model/failure.ts';
import { command, type Remedies, type Remedy } from '../../model/remedy.ts';
import type { EtcdUse } from './listeners.ts';

/** How a distribution runs one etcd cluster as static pods. */
export interface EtcdLayout {
  component: string;
  namespace: string;
  selector: string;
  container: string;
  /** Where each member's certificates are stored, if not only in files on its node. */
  secretOf?(use: EtcdUse, node: string): ObjectKey;
  /** The CAs that its clients and its members trust. */
  trust?: Required<ObjectKey>;
  remedies(secret?: ObjectKey): Remedies;
}

export const OPENSHIFT_ETCD_NAMESPACE = 'openshift-etcd';

const KEEP_A_MAJORITY = 'Go one node at a time, and wait until its member is ready: etcd stops without a majority.';

const openshift: EtcdLayout = {
  component: 'etcd',
  namespace: OPENSHIFT_ETCD_NAMESPACE,
  selector: 'app=etcd',
  container: 'etcd',
  secretOf: (use, node) => ({ namespace: OPENSHIFT_ETCD_NAMESPACE, name: `etcd-${use}-${node}` }),
  trust: { namespace: OPENSHIFT_ETCD_NAMESPACE, name: 'etcd-ca-bundle', key: 'ca-bundle.crt' },
  remedies: (secret) => ({
    restart: [
      'The operator restarts no member while another is down. See what holds it up, and go on only if every member is well:',
      command`oc describe clusteroperator etcd`,
      ...redeploy('etcd'),
    ],
    renew: secret && reissue(secret.namespace, secret.name, 'etcd'),
  }),
};

const RENEW_WITH_KUBEADM = [
  'Renew them on each node named. etcd reads the files at each handshake, so it needs no restart.',
  command`sudo kubeadm certs renew etcd-server && sudo kubeadm certs renew etcd-peer`,
];
const RENEW_WITH_RKE2 = [
  `Renew them on each node named. ${KEEP_A_MAJORITY}`,
  command`sudo systemctl stop rke2-server && sudo rke2 certificate rotate --service etcd && sudo systemctl start rke2-server`,
];
const RENEW_WITH_KOPS = [
  'etcd-manager issues new certificates when it starts. This replaces the nodes one at a time:',
  command`kops rolling-update cluster --instance-group-roles=control-plane --force --yes`,
];
const RENEW_WITH_MINIKUBE = [
  'minikube renews an expired certificate when it starts:',
  command`minikube stop && minikube start`,
];
const RENEW_BY_HAND =
  'Put new certificates where --cert-file and --peer-cert-file point on each node named. etcd reads the files at each handshake, so it needs no restart.';

const RESTART = `Restart etcd on each node named. Deleting its mirror pod restarts nothing. ${KEEP_A_MAJORITY}`;
const RESTART_WITH_CRICTL = [RESTART, ['sudo', 'crictl', 'stop', { shell: `"$(sudo crictl ps -q --name '^etcd$')"` }]];

function inKubeSystem(renew: Remedy, restart: Remedy = [RESTART]): EtcdLayout {
  return {
    component: 'etcd',
    namespace: 'kube-system',
    selector: 'component=etcd',
    container: 'etcd',
    remedies: () => ({ renew, restart }),
  };
}

const LAYOUTS: Partial<Record<ProfileName, EtcdLayout[]>> = {
  openshift: [openshift],
  kubeadm: [inKubeSystem(RENEW_WITH_KUBEADM, RESTART_WITH_CRICTL)],
  generic: [inKubeSystem([RENEW_BY_HAND])],
  minikube: [inKubeSystem(RENEW_WITH_MINIKUBE)],
  rke2: [inKubeSystem(RENEW_WITH_RKE2)],
  kops: ['main', 'events'].map((name) => ({
    ...inKubeSystem(RENEW_WITH_KOPS),
    component: name === 'main' ? 'etcd' : `etcd-${name}`,
    selector: `k8s-app=etcd-manager-${name}`,
    container: 'etcd-manager',
  })),
};

/** None where no pod shows etcd. */
export function etcdLayouts({ name }: Profile): EtcdLayout[] {
  return LAYOUTS[name] ?? [];
}

export function whyNoPods(profile: ProfileName): Pick<Failure, 'cause' | 'code'> {
  if (profile === 'none') return { cause: 'the profile none looks for no pods' };
  if (profile !== 'k3s' && profile !== 'talos') return { cause: 'the provider hides them', code: 'provider-hides' };
  return { cause: `${profile} runs etcd with no pod; list the members under endpoints` };
}
