import { covers } from '../../model/certificate.ts';
import { APISERVER, CONTROLLER_MANAGER, IN_CLUSTER_NAME, type ProfileName, SCHEDULER } from '../../model/cluster.ts';
import type { ConnectedContext } from '../context.ts';
import type { PlannedCertificate } from '../workload.ts';
import { READING_INFRASTRUCTURE } from './openshift.ts';
import type { ComponentProfile, Profile } from './profile.ts';

/** The scheduler and the controller manager where no pod shows them. Their leases still do. */
function controllers(restart: string, metricsPaths: Record<string, string> = {}): ComponentProfile[] {
  return [SCHEDULER, CONTROLLER_MANAGER].map((name) => ({
    name,
    lease: { namespace: 'kube-system', name },
    metricsPath: metricsPaths[name],
    certificates: [],
    remedies: { restart },
  }));
}

const NO_PODS = ['restart-on-rotation', 'restart-needed', 'crash-looping'] as const;
const NO_SECRETS = ['rotation-not-reflected', 'replicas-disagree'] as const;

function hidden(name: ProfileName, cli: Profile['cli'], metricsPaths?: Record<string, string>): Profile {
  const noMetrics = metricsPaths ? [] : (['client-rejected', 'metrics-unavailable'] as const);
  const rules = [...NO_SECRETS, ...NO_PODS, 'certificate-untrusted' as const, ...noMetrics];
  return {
    name,
    cli,
    csrs: true,
    components: controllers('The provider runs this control plane. Open a case with them.', metricsPaths),
    gaps: [
      {
        name: 'replicas',
        label: 'control-plane replicas and stored certificates',
        cause: 'the provider hides them',
        rules,
      },
    ],
  };
}

export const managed = hidden('managed', 'kubectl');
export const hostedOpenshift: Profile = { ...hidden('hosted-openshift', 'oc'), permissions: [READING_INFRASTRUCTURE] };
export const eks = hidden('eks', 'kubectl', {
  [SCHEDULER]: '/apis/metrics.eks.amazonaws.com/v1/ksh/container/metrics',
  [CONTROLLER_MANAGER]: '/apis/metrics.eks.amazonaws.com/v1/kcm/container/metrics',
});

const RESTART_K3S = 'Restart k3s on each server named:\n$ sudo systemctl restart k3s';

/** A name that k3s does not know makes it reissue its certificate. */
async function onlyNamesItHas(
  { cluster: { server } }: ConnectedContext,
  own: Promise<PlannedCertificate[]>,
): Promise<PlannedCertificate[]> {
  return (await own).map((certificate) => {
    const chains = [certificate.source?.chain.value, ...server.answers.map(({ chain }) => chain)];
    const names = certificate.serverNames.filter(
      (name) => name && chains.some((chain) => chain && covers(chain[0], name)),
    );
    return { ...certificate, serverNames: names.length > 0 ? names : [server.name] };
  });
}

export const k3s: Profile = {
  name: 'k3s',
  cli: 'kubectl',
  csrs: true,
  components: [
    {
      name: APISERVER,
      endpointSlice: true,
      behindKubeconfigServer: true,
      assignNames: onlyNamesItHas,
      certificates: [
        {
          name: 'k3s-serving',
          usage: 'serving',
          arrival: 'reload',
          shared: true,
          source: { namespace: 'kube-system', name: 'k3s-serving' },
          serverNames: [IN_CLUSTER_NAME],
          anyName: true,
          trust: 'kubeconfig',
          remedies: { renew: `k3s renews a certificate that is near its end when it starts. ${RESTART_K3S}` },
        },
      ],
      remedies: { restart: RESTART_K3S },
    },
    ...controllers(RESTART_K3S),
  ],
  gaps: [
    {
      name: 'controllers',
      label: 'scheduler and controller manager',
      cause: 'k3s runs them inside its own process, with no pod',
      rules: [...NO_PODS, 'client-rejected'],
    },
  ],
};

const RESTART = 'Restart it on each replica named.';

export const generic: Profile = {
  name: 'generic',
  cli: 'kubectl',
  csrs: true,
  components: [
    {
      name: APISERVER,
      endpointSlice: true,
      certificates: [
        {
          name: `${APISERVER}-serving`,
          usage: 'serving',
          arrival: 'reload',
          shared: false,
          serverNames: [IN_CLUSTER_NAME],
          anyName: true,
          trust: 'kubeconfig',
          remedies: {
            renew: 'Issue a new certificate, and put it where --tls-cert-file points on each replica named.',
          },
        },
      ],
      remedies: { restart: RESTART },
    },
    ...controllers(RESTART),
  ],
  gaps: [
    {
      name: 'pods',
      label: 'control-plane pods and stored certificates',
      cause: 'no distribution that rotawatch knows was detected; list what you have under endpoints',
      rules: [...NO_SECRETS, ...NO_PODS, 'client-rejected'],
    },
  ],
};

export const none: Profile = { name: 'none', cli: 'kubectl', csrs: false, components: [], gaps: [] };
