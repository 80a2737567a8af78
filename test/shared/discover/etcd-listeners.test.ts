import { expect, test } from '@jest/globals';
import { listenerOf } from '../../../shared/areas/etcd/listeners.ts';

const POD_IP = '192.0.2.1';
const at = (port, onLoopback, host = POD_IP) => ({ port, host, onLoopback });

test.each([
  [
    'kubeadm',
    ['--listen-client-urls=https://127.0.0.1:2379,https://192.0.2.1:2379', '--listen-peer-urls=https://192.0.2.1:2380'],
    [at(2379, true), at(2380, false)],
  ],
  [
    'a node with two networks, and flags apart from their values',
    ['--listen-client-urls', 'https://[2001:db8::1]:12379', '--listen-peer-urls', 'https://[::]:12380'],
    [at(12379, false, '2001:db8::1'), at(12380, true)],
  ],
  [
    "OpenShift's script",
    [
      'sh',
      '-c',
      'find --endpoints=$ALL\nexec etcd \\\n  --listen-client-urls=https://0.0.0.0:2379,unixs://$IP:0 \\\n  --listen-peer-urls="https://$IP:2380" || true',
    ],
    [at(2379, true), at(2380, true)],
  ],
  [
    "kOps's etcd-manager",
    [
      '--quarantine-client-urls=https://__name__:3995 --client-urls=https://__name__:4002 --peer-urls=https://__name__:2381',
    ],
    [at(4002, true), at(2381, true)],
  ],
  ['RKE2', ['--config-file=/var/lib/rancher/rke2/server/db/etcd/config'], [at(2379, true), at(2380, true)]],
  [
    'loopback only, and plain HTTP',
    ['--listen-client-urls=https://localhost:2379', '--listen-peer-urls=http://192.0.2.1:2380'],
    [{ port: 2379, onLoopback: true }, undefined],
  ],
  ['no declared address', ['etcd', '--config-file=/etc/etcd.yaml'], [undefined, undefined]],
])('the TLS ports of %s', (_, command, expected) => {
  expect((['serving', 'peer'] as const).map((use) => listenerOf({ command }, use, POD_IP))).toEqual(expected);
});

test('the environment stands in for a flag', () => {
  const env = [{ name: 'ETCD_LISTEN_CLIENT_URLS', value: 'https://0.0.0.0:2379' }];
  expect(listenerOf({ env }, 'serving', POD_IP)).toEqual(at(2379, true));
});
