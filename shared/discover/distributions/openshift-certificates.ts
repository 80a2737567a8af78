import { APISERVER, CONTROLLER_MANAGER } from '../../model/cluster.ts';
import { command } from '../../model/remedy.ts';
import { redeploy, reissue } from './openshift-remedies.ts';
import { APISERVER_NAMESPACE } from './openshift-sni.ts';
import type { CertificateProfile } from './profile.ts';

const STORED_ONLY = { usage: 'stored-only' } as const;

/** The apiserver's operator writes these where the apiserver reads them, so they have no copy. */
export function operatorSigned(
  name: string,
  serverNames: string[],
  arrival: CertificateProfile['arrival'] = 'reload',
): CertificateProfile {
  const source = { namespace: APISERVER_NAMESPACE, name };
  return {
    name,
    usage: 'serving',
    arrival,
    source,
    serverNames,
    remedies: {
      renew: reissue(APISERVER_NAMESPACE, name),
      ...(arrival === 'rollout' && { reload: redeploy(APISERVER) }),
    },
  };
}

/** What the apiserver shows to aggregated APIs, to kubelets and to etcd. */
export const APISERVER_CLIENTS: CertificateProfile[] = [
  { ...operatorSigned('aggregator-client', []), ...STORED_ONLY },
  { ...operatorSigned('kubelet-client', []), ...STORED_ONLY },
  {
    ...STORED_ONLY,
    name: 'etcd-client',
    arrival: 'rollout',
    source: { namespace: 'openshift-config', name: 'etcd-client' },
    copies: [{ namespace: APISERVER_NAMESPACE, name: 'etcd-client' }],
    serverNames: [],
    remedies: {
      renew: [
        "etcd's operator renews it. See why it has not:",
        command`oc get clusteroperator etcd`,
        command`oc -n openshift-etcd-operator logs deployment/etcd-operator --tail=100`,
      ],
    },
  },
];

const SIGNER_NAMESPACE = `openshift-${CONTROLLER_MANAGER}-operator`;

/** Signs the kubelets' certificates. The operator holds its copy back for five minutes, so it gets the longer grace. */
export const CSR_SIGNER: CertificateProfile = {
  ...STORED_ONLY,
  name: 'csr-signer',
  arrival: 'rollout',
  source: { namespace: SIGNER_NAMESPACE, name: 'csr-signer' },
  copies: [{ namespace: `openshift-${CONTROLLER_MANAGER}`, name: 'csr-signer' }],
  serverNames: [],
  remedies: { renew: reissue(SIGNER_NAMESPACE, 'csr-signer', CONTROLLER_MANAGER) },
};
