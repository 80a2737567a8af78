import { execFileSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import { HOUR, MINUTE } from '../../../shared/model/time.ts';
import { program } from '../../lab/programs.ts';
import { madeUp } from './made-up.ts';

const openssl = await program('openssl');
const ago = (time: number) => new Date(Date.now() - time).toISOString();
const APPROVED = { conditions: [{ type: 'Approved', lastUpdateTime: ago(8 * HOUR) }] };
const ISSUED = { ...APPROVED, certificate: btoa('a certificate') };
const CLIENT = 'kubernetes.io/kube-apiserver-client-kubelet';

const csr = (name: string, age: number, status = {}, spec = {}) => ({
  metadata: { name, creationTimestamp: ago(age) },
  spec: { signerName: 'kubernetes.io/kubelet-serving', username: 'system:node:worker', ...spec },
  status,
});

function joining(node: string) {
  const key = ['-newkey', 'ed25519', '-nodes', '-keyout', '/dev/null'];
  const pem = execFileSync(openssl, ['req', '-new', ...key, '-subj', `/O=system:nodes/CN=system:node:${node}`], {
    stdio: 'pipe',
  });
  return { signerName: CLIENT, username: 'system:bootstrap:abcdef', request: pem.toString('base64') };
}

async function clusterWith(items: object[], node: object | number = {}) {
  const cluster = await madeUp('v1.31.4', () => ({ certificatesigningrequests: { items }, 'nodes/worker': node }));
  cluster.spec.profile = 'kubeadm';
  return cluster;
}

const old = csr('old', 8 * HOUR);
const FIRES = ['firing csr-pending'];

test.each([
  ['is unanswered', [old], {}, FIRES],
  ['has a node that is gone', [old], 404, []],
  ['has a node that may not be read', [old], 403, FIRES],
  ['was replaced by an issued one', [old, csr('new', MINUTE, ISSUED)], {}, []],
  ['follows an issued one', [old, csr('older', 9 * HOUR, ISSUED)], {}, FIRES],
  ["is followed by another signer's", [old, csr('new', MINUTE, ISSUED, { signerName: CLIENT })], {}, FIRES],
  [
    'is of a node that has since joined',
    [csr('a', 8 * HOUR, {}, joining('x')), csr('b', MINUTE, ISSUED, joining('x'))],
    404,
    [],
  ],
  [
    'is of a node that cannot join',
    [csr('a', 8 * HOUR, {}, joining('x')), csr('b', MINUTE, ISSUED, joining('y'))],
    404,
    FIRES,
  ],
  ['has a request that is damaged', [csr('a', 8 * HOUR, {}, { username: 'admin', request: '%%%' })], {}, FIRES],
  ['was approved and issued', [csr('a', 8 * HOUR, ISSUED)], {}, []],
  [
    'was approved a moment ago',
    [csr('a', 8 * HOUR, { conditions: [{ type: 'Approved', lastUpdateTime: ago(0) }] })],
    {},
    [],
  ],
])('a CSR of 8 hours that %s', async (_, items, node, sent) => {
  const cluster = await clusterWith(items, node);
  await cluster.check();
  expect(cluster.sent).toEqual(sent);
});

test('a replaced CSR stays replaced after Kubernetes has deleted the issued one', async () => {
  const items = [old, csr('new', MINUTE, ISSUED)];
  const cluster = await clusterWith(items);
  await cluster.check();
  items.pop();
  for (const _ of [1, 2]) expect((await cluster.check(HOUR)).findings).toEqual([]);
});

test('CSRs that were approved and never issued name their signer', async () => {
  const cluster = await clusterWith(['a', 'b', 'c', 'd'].map((name) => csr(name, 8 * HOUR, APPROVED)));
  expect((await cluster.check()).findings).toMatchObject([
    {
      rule: 'csr-pending',
      state: 'firing',
      summary: expect.stringMatching(/^4 .* approved, but the signer of kubernetes.io\/kubelet-serving has/),
      remedy: expect.not.stringContaining('certificate approve'),
    },
  ]);
});
