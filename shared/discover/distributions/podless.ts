import { APISERVER, CONTROLLER_MANAGER, type ProfileName, SCHEDULER } from '../../model/cluster.ts';
import type { Remedy } from '../../model/remedy.ts';
import { DAY } from '../../model/time.ts';
import { READING_INFRASTRUCTURE } from './openshift.ts';
import { APISERVER_SERVING, type ComponentProfile, ONE_AT_A_TIME, type Profile } from './profile.ts';

/** The scheduler and the controller manager where no pod shows them. Their leases still do. */
export function controllers(restart: Remedy, metricsPaths: Record<string, string> = {}): ComponentProfile[] {
  return [SCHEDULER, CONTROLLER_MANAGER].map((name) => ({
    name,
    lease: { namespace: 'kube-system', name },
    metricsPath: metricsPaths[name],
    certificates: [],
    remedies: { restart },
  }));
}

export const NO_PODS = ['restart-on-rotation', 'restart-needed', 'crash-looping'] as const;
const NO_SECRETS = ['rotation-not-reflected', 'replicas-disagree'] as const;

const ASK_PROVIDER = 'The provider runs this control plane. Open a case with them.';

function hidden(name: ProfileName, cli: Profile['cli'], metricsPaths?: Record<string, string>): Profile {
  const noMetrics = metricsPaths ? [] : (['client-rejected', 'metrics-unavailable'] as const);
  const rules = [...NO_SECRETS, ...NO_PODS, 'certificate-untrusted' as const, ...noMetrics];
  return {
    name,
    cli,
    csrs: true,
    runByProvider: true,
    lifetimes: { renews: 'leaves' },
    components: controllers([ASK_PROVIDER], metricsPaths),
    renewServer: `${ASK_PROVIDER} If the certificate is your own, or a proxy's, replace it where you put it.`,
    gaps: [
      {
        name: 'replicas',
        label: 'control-plane replicas and stored certificates',
        cause: 'the provider hides them',
        code: 'provider-hides',
        rules,
      },
    ],
  };
}

export const managed = hidden('managed', 'kubectl');
export const hostedOpenshift: Profile = {
  ...hidden('hosted-openshift', 'oc'),
  permissions: [READING_INFRASTRUCTURE],
  lifetimes: { mayCopyNotBefore: true, leftAtRenewal: 30 * DAY, renews: 'leaves' },
};
export const eks = hidden('eks', 'kubectl', {
  [SCHEDULER]: '/apis/metrics.eks.amazonaws.com/v1/ksh/container/metrics',
  [CONTROLLER_MANAGER]: '/apis/metrics.eks.amazonaws.com/v1/kcm/container/metrics',
});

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
          ...APISERVER_SERVING,
          name: `${APISERVER}-serving`,
          expected: { from: 'per-replica', origin: 'file' },
          remedies: {
            renew: 'Issue a new certificate, and put it where --tls-cert-file points on each replica named.',
          },
        },
      ],
      remedies: { restart: [`${RESTART} ${ONE_AT_A_TIME}`] },
    },
    ...controllers([RESTART]),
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
