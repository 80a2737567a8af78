import type { Release } from './packages.ts';
import type { KeyType } from './pki.ts';

/** `plain` has OpenShift's certificates and Secrets, but none of its resources and no pods. */
export type Layout = 'openshift' | 'kubeadm' | 'plain';

export interface Settings {
  layout: Layout;
  release: Release;
  keyType: KeyType;
  apiservers: number;
  schedulers: number;
  controllerManagers: number;
  leaderElection: { leaseSeconds: number; renewSeconds: number; retrySeconds: number };
  /** The names of the named certificate. `api.lab.test` here hides the load balancer's certificate. */
  namedHosts: string[];
  /** Whether a replica that exits by itself is started again, as a kubelet would. */
  autoRestart: boolean;
  /** Whether apiservers log each request, for `auditLog`. */
  audit: boolean;
}

export type LabOptions = Partial<Settings>;

export const DEFAULTS: Settings = {
  layout: 'openshift',
  release: '1.34',
  keyType: 'ecdsa',
  apiservers: 3,
  schedulers: 2,
  controllerManagers: 0,
  // OpenShift's lease, which outlasts an apiserver's restart, with a quicker retry so that handovers are short.
  leaderElection: { leaseSeconds: 137, renewSeconds: 107, retrySeconds: 2 },
  namedHosts: ['api.example.test'],
  autoRestart: true,
  audit: false,
};
