import type { Api } from './api.ts';
import type { Signer } from './catalog.ts';
import type { Settings } from './options.ts';
import type { Certificate } from './pki.ts';
import type { Lease } from './pool/lease.ts';
import type { Replica } from './replica.ts';
import type { OnStop } from './teardown.ts';

/** What the parts of one lab share. */
export interface Site {
  settings: Settings;
  lease: Lease;
  folder: string;
  etcdUrl: string;
  signers: Record<Signer, Certificate>;
  /** PEM of the CAs behind the apiserver's serving certificates. */
  caBundle: string;
  frontProxyCa: Certificate;
  admin: Certificate;
  adminToken: string;
  /** Reserved, so that nothing listens on it. */
  closedPort: number;
  replicas: Replica[];
  api: Api;
  onStop: OnStop;
}

export function answeringApiservers({ replicas }: Pick<Site, 'replicas'>): Replica[] {
  return replicas.filter(({ component, answering }) => component === 'kube-apiserver' && answering);
}
