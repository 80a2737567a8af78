import { covers } from '../../model/certificate.ts';
import { APISERVER } from '../../model/cluster.ts';
import { declaredSource } from '../../model/entry.ts';
import { command, type Remedy, startingWith } from '../../model/remedy.ts';
import type { ConnectedContext } from '../context.ts';
import type { PlannedCertificate } from '../workload.ts';
import { controllers, NO_PODS } from './podless.ts';
import { APISERVER_SERVING, notFollowed, ONE_AT_A_TIME, type Profile } from './profile.ts';

const HOW: Remedy = [`Pods keep running. ${ONE_AT_A_TIME}`, command`sudo systemctl restart k3s`];
const RESTART = startingWith('Restart k3s on each server named.', HOW);
const RENEW: Remedy = [
  'On each server, see which certificates end:',
  command`sudo k3s certificate check`,
  ...startingWith('Where some do, restart k3s, which renews those with less than 90 days left.', HOW),
];

/** A name that k3s does not know makes it reissue its certificate. */
async function onlyNamesItHas(
  { cluster: { server } }: ConnectedContext,
  own: Promise<PlannedCertificate[]>,
): Promise<PlannedCertificate[]> {
  return (await own).map((certificate) => {
    const chains = [declaredSource(certificate)?.chain.value, ...server.answers.map(({ chain }) => chain)];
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
  lifetimes: { mayCopyNotBefore: true, renews: 'leaves' },
  expiryMetric: 'k3s_certificate_expiration_seconds',
  components: [
    {
      name: APISERVER,
      endpointSlice: true,
      behindKubeconfigServer: true,
      assignNames: onlyNamesItHas,
      certificates: [
        {
          ...APISERVER_SERVING,
          name: 'k3s-serving',
          source: { namespace: 'kube-system', name: 'k3s-serving' },
          remedies: { renew: RENEW },
        },
      ],
      remedies: { restart: RESTART, renew: RENEW },
    },
    ...controllers(RESTART),
  ],
  gaps: [
    {
      name: 'controllers',
      label: 'scheduler and controller manager',
      cause: 'k3s runs them inside its own process, with no pod',
      rules: [...NO_PODS, 'client-rejected'],
    },
    notFollowed('the certificates of agents, and the CAs other than that of the servers'),
  ],
};
