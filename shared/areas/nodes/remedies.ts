import type { Profile } from '../../discover/distributions/profile.ts';
import { command, type Remedies, type Remedy, type Step, startingWith } from '../../model/remedy.ts';

/** For the kubelets of one distribution. */
export function kubeletRemedies({ name, cli }: Profile): Remedies {
  const approve = cli === 'oc' ? command`oc adm certificate approve NAME` : command`kubectl certificate approve NAME`;
  const csrs = [
    'Check that its latest CSR comes from your node, and approve it if it is pending:',
    command`${cli} get csr --sort-by=.metadata.creationTimestamp`,
    approve,
  ];
  const withOwn = (log: Step, restart: Remedy, renew: Remedy): Remedies => ({
    renew,
    restart,
    reload: [...csrs, ...startingWith('Otherwise the kubelet has missed it.', restart)],
    'read-log': ['Its log says why:', log, ...csrs],
  });
  const fromCsr = startingWith('A kubelet with serverTLSBootstrap asks for its own.', csrs);
  if (name === 'k3s' || name === 'rke2') {
    const [server, agent] = [name === 'k3s' ? 'k3s' : 'rke2-server', `${name}-agent`];
    const restart = [
      `Restart ${name} on each node named, one server at a time. On a server the unit is ${server}.`,
      command`sudo systemctl restart ${agent}`,
    ];
    return withOwn(command`sudo journalctl -u ${agent} -n 100`, restart, startingWith('A start renews it.', restart));
  }
  if (name === 'talos') {
    const restart = ['Restart the kubelet of each node named:', command`talosctl --nodes NODE service kubelet restart`];
    return withOwn(command`talosctl --nodes NODE logs kubelet`, restart, fromCsr);
  }
  const restart = [
    'Restart the kubelet on each node named. Its pods keep running.',
    command`sudo systemctl restart kubelet`,
  ];
  if (cli === 'oc') return withOwn(command`oc adm node-logs NODE -u kubelet --tail=100`, restart, csrs);
  const log = command`sudo journalctl -u kubelet -n 100`;
  if (name === 'eks' || name === 'managed' || name === 'kops')
    return withOwn(log, restart, [...fromCsr, 'If there is none, drain and replace each node named.']);
  return withOwn(log, restart, [
    'A kubelet that signed its own certificate never renews it, even when it restarts. Remove the files on each node named, and it makes new ones; its pods keep running.',
    command`sudo rm /var/lib/kubelet/pki/kubelet.crt /var/lib/kubelet/pki/kubelet.key && sudo systemctl restart kubelet`,
    ...fromCsr,
  ]);
}
