import { afterAll, expect, test } from '@jest/globals';
import { watchClusters } from '../../../shared/commands/wait/watch.ts';
import { issue } from '../../lab/pki.ts';
import { startTlsServer } from '../../lab/workloads/tls-server.ts';
import { ca, madeUp } from './made-up.ts';

const names = ['127.0.0.1'];
const [ecdsa, rsa] = [await issue(ca, { names }), await issue(ca, { names, keyType: 'rsa' })];
const [web, other] = [
  await startTlsServer({ certificate: [rsa, ecdsa] }),
  await startTlsServer({ certificate: ecdsa }),
];
afterAll(() => Promise.all([web.stop(), other.stop()]));

test.each([
  ['its own name, and asks no other', 'web', ecdsa, false],
  ['the name that its key family gives it', 'web (RSA)', rsa, true],
])(
  'wait finds a certificate by %s',
  async (_, name, { sha256 }, asksAll) => {
    const { spec, openAccess } = await madeUp('v1.31.4');
    spec.profile = 'none';
    spec.endpoints = Object.entries({ web, other }).map(([name, { address }]) => ({
      name,
      component: name,
      addresses: [address],
    }));
    const before = other.connections;
    const options = {
      goal: { certificates: [name], sha256 },
      interval: 0,
      openAccess,
      signal: AbortSignal.timeout(20_000),
      onPoll() {},
    };
    expect(await watchClusters([spec], options)).toMatchObject([{ done: true, holders: [{ certificate: name }] }]);
    expect(other.connections > before).toBe(asksAll);
  },
  30_000,
);
