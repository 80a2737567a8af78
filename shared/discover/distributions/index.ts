import type { ProfileName } from '../../model/cluster.ts';
import { k3s } from './k3s.ts';
import { openshift } from './openshift.ts';
import { eks, generic, hostedOpenshift, managed, none } from './podless.ts';
import type { Profile } from './profile.ts';
import { kops, kubeadm, minikube, rke2, talos } from './static-pods.ts';

export const PROFILES: Record<ProfileName, Profile> = {
  openshift,
  'hosted-openshift': hostedOpenshift,
  kubeadm,
  rke2,
  talos,
  kops,
  minikube,
  k3s,
  eks,
  managed,
  generic,
  none,
};
