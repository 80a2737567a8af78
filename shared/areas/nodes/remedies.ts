import type { Profile } from '../../discover/distributions/profile.ts';
import type { Remedies } from '../../model/remedy.ts';

/** For the kubelets of one distribution. */
export function kubeletRemedies({ name, cli }: Profile): Remedies {
  const approve = cli === 'oc' ? 'oc adm certificate approve' : 'kubectl certificate approve';
  const csrs = `Check that its latest CSR comes from your node, and approve it if it is pending:\n$ ${cli} get csr --sort-by=.metadata.creationTimestamp\n$ ${approve} NAME`;
  const withOwn = (log: string, restart: string, renew: string): Remedies => ({
    renew,
    restart,
    reload: `${csrs}\nOtherwise the kubelet has missed it. ${restart}`,
    'read-log': `Its log says why:\n$ ${log}\n${csrs}`,
  });
  const fromCsr = `A kubelet with serverTLSBootstrap asks for its own. ${csrs}`;

  if (name === 'k3s' || name === 'rke2') {
    const [server, agent] = [name === 'k3s' ? 'k3s' : 'rke2-server', `${name}-agent`];
    const restart = `Restart ${name} on each node named, one server at a time. On a server the unit is ${server}.\n$ sudo systemctl restart ${agent}`;
    return withOwn(`sudo journalctl -u ${agent} -n 100`, restart, `A start renews it. ${restart}`);
  }
  if (name === 'talos') {
    const restart = 'Restart the kubelet of each node named:\n$ talosctl --nodes NODE service kubelet restart';
    return withOwn('talosctl --nodes NODE logs kubelet', restart, fromCsr);
  }
  const restart = 'Restart the kubelet on each node named. Its pods keep running.\n$ sudo systemctl restart kubelet';
  if (cli === 'oc') return withOwn('oc adm node-logs NODE -u kubelet --tail=100', restart, csrs);
  const log = 'sudo journalctl -u kubelet -n 100';
  if (name === 'eks' || name === 'managed' || name === 'kops')
    return withOwn(log, restart, `${fromCsr}\nIf there is none, drain and replace each node named.`);
  const selfSigned =
    'A kubelet that signed its own certificate never renews it, even when it restarts. Remove the files on each node named, and it makes new ones; its pods keep running.\n$ sudo rm /var/lib/kubelet/pki/kubelet.crt /var/lib/kubelet/pki/kubelet.key && sudo systemctl restart kubelet';
  return withOwn(log, restart, `${selfSigned}\n${fromCsr}`);
}
