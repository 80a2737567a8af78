import type { Permission } from '../../kube/permission.ts';
import { APISERVER, CONTROLLER_MANAGER, IN_CLUSTER_NAME, SCHEDULER } from '../../model/cluster.ts';
import { startingWith } from '../../model/remedy.ts';
import { READ } from '../permissions.ts';
import { APISERVER_CLIENTS, CSR_SIGNER, operatorSigned } from './openshift-certificates.ts';
import { afterCertSyncer, redeploy, reissue, reissueByServiceCa, restartOperator } from './openshift-remedies.ts';
import { rolloutByOperator } from './openshift-rollout.ts';
import {
  APISERVER_NAMESPACE,
  EXTERNAL_BALANCER,
  INTERNAL_BALANCER,
  namedCertificateProfiles,
  withNamedCertificates,
} from './openshift-sni.ts';
import { type ComponentProfile, notFollowed, type Profile } from './profile.ts';

const apiserver: ComponentProfile = {
  name: APISERVER,
  pods: {
    namespace: APISERVER_NAMESPACE,
    selector: 'app=openshift-kube-apiserver',
    label: ['app', 'openshift-kube-apiserver'],
    container: APISERVER,
    port: 6443,
  },
  endpointSlice: true,
  behindKubeconfigServer: true,
  assignNames: withNamedCertificates,
  ...rolloutByOperator(APISERVER, APISERVER_NAMESPACE, 'kubeapiservers'),
  // In the order in which the operator passes them, which decides who gets a name that two of them have.
  certificates: [
    operatorSigned('localhost-serving-cert-certkey', ['localhost']),
    operatorSigned('service-network-serving-certkey', [IN_CLUSTER_NAME]),
    operatorSigned(EXTERNAL_BALANCER, []),
    operatorSigned(INTERNAL_BALANCER, []),
    // Unlike the others this one is kept with each revision, under static-pod-resources.
    operatorSigned('localhost-recovery-serving-certkey', ['localhost-recovery'], 'rollout'),
  ],
  storedOnly: APISERVER_CLIENTS,
  remedies: { restart: redeploy(APISERVER), reload: afterCertSyncer(APISERVER), copy: restartOperator(APISERVER) },
};

function controller(
  name: string,
  facts: { app: string; port: number; service: string; leaseNamespace: string },
): ComponentProfile {
  const namespace = `openshift-${name}`;
  const client = `${name}-client-cert-key`;
  const restart = redeploy(name);
  return {
    name,
    pods: { namespace, selector: `app=${facts.app}`, label: ['app', facts.app], container: name, port: facts.port },
    lease: { namespace: facts.leaseNamespace, name, orConfigMap: true },
    ...rolloutByOperator(name, namespace, `${name.replaceAll('-', '')}s`),
    certificates: [
      {
        name: `${name}-serving-cert`,
        usage: 'serving',
        arrival: 'rollout',
        source: { namespace, name: 'serving-cert' },
        serverNames: [`${facts.service}.${namespace}.svc`],
        trust: { namespace: 'openshift-service-ca', name: 'signing-cabundle', key: 'ca-bundle.crt' },
        remedies: { renew: reissueByServiceCa(name) },
      },
      {
        name: client,
        usage: 'client',
        arrival: 'reload',
        source: { namespace: 'openshift-config-managed', name: client },
        copies: [{ namespace, name: client }],
        serverNames: [],
        remedies: { renew: reissue('openshift-config-managed', client), reload: afterCertSyncer(name) },
      },
    ],
    storedOnly: name === CONTROLLER_MANAGER ? [CSR_SIGNER] : [],
    remedies: {
      restart,
      copy: restartOperator(name),
      'renew-client': (target) =>
        startingWith(
          `If openshift-config-managed/${client} is still valid, the process holds an old copy of it.`,
          afterCertSyncer(name)(target),
        ),
    },
  };
}

const CLUSTER_CONFIG = { ...READ, group: 'config.openshift.io', names: ['cluster'] };

export const READING_INFRASTRUCTURE: Permission = {
  ...CLUSTER_CONFIG,
  resource: 'infrastructures',
  purpose: "recognise OpenShift, and learn its load balancers' names",
  exposes: "the cluster's platform and API addresses",
  rules: ['rotation-not-reflected'],
};

export const openshift: Profile = {
  name: 'openshift',
  cli: 'oc',
  csrs: true,
  lifetimes: { renews: 'leaves-and-cas' },
  gaps: [
    notFollowed(
      "the operators' own signers, node-system-admin-client, control-plane-node-admin-client-cert-key, check-endpoints-client-cert-key, and the certificates of the machine config server and the OAuth server",
    ),
  ],
  nodeUpdateAnnotation: ['machineconfiguration.openshift.io/state', 'Working'],
  permissions: [
    READING_INFRASTRUCTURE,
    {
      ...CLUSTER_CONFIG,
      resource: 'apiservers',
      purpose: 'find the named certificates',
      exposes: "the apiserver's settings",
      rules: ['rotation-not-reflected', 'replicas-disagree'],
    },
  ],
  addedCertificates: {
    read: namedCertificateProfiles,
    caveat:
      'The Secrets of named certificates are not granted, since only the cluster can name them. Run this without --profile to include them.',
  },
  components: [
    apiserver,
    controller(SCHEDULER, {
      app: 'openshift-kube-scheduler',
      port: 10259,
      service: 'scheduler',
      leaseNamespace: 'openshift-kube-scheduler',
    }),
    controller(CONTROLLER_MANAGER, {
      app: CONTROLLER_MANAGER,
      port: 10257,
      service: CONTROLLER_MANAGER,
      leaseNamespace: 'kube-system',
    }),
  ],
};
