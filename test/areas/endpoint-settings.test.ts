import { expect, test } from '@jest/globals';
import { createCa } from '../lab/pki.ts';
import { ca, madeUp } from '../shared/probe/made-up.ts';
import { certificateFor, clusterOf } from './made-up-proxy.ts';

const HOST = 'store.test';
const [old, renewed, otherCa] = await Promise.all([
  certificateFor(HOST),
  certificateFor(HOST, 1),
  createCa({ commonName: 'other' }),
]);

async function firing(rule: string, settings, leaves = [old]) {
  const servers = await Promise.all(leaves.map((leaf) => madeUp('v1.31.4', undefined, () => leaf)));
  const addresses = servers.map(({ port }) => `127.0.0.1:${port}`);
  const cluster = await clusterOf([], {});
  const configure = (more) => {
    cluster.spec.endpoints = [{ name: 'store', component: 'store', serverName: HOST, addresses, ...more }];
  };
  configure(settings);
  expect(await cluster.told(12)).toEqual([`firing ${rule}`]);
  return { configure, told: cluster.told };
}

test.each([
  ['ca', 'certificate-untrusted', { ca: [otherCa.cert] }, {}, [old]],
  ['serverName', 'certificate-untrusted', { serverName: 'other.test' }, { serverName: undefined }, [old]],
  ['shared', 'replicas-disagree', {}, { shared: false }, [old, renewed]],
])("doing without an endpoint's %s closes %s without a repair", async (_, rule, before, after, leaves) => {
  const { configure, told } = await firing(rule, before, leaves);
  configure(after);
  expect(await told()).toEqual([`closed ${rule}`]);
});

test('adding the CA that clients now trust is a repair', async () => {
  const { configure, told } = await firing('certificate-untrusted', { ca: [otherCa.cert] });
  configure({ ca: [otherCa.cert, ca.cert] });
  expect(await told()).toEqual(['resolved certificate-untrusted']);
});
