import { expect, test } from '@jest/globals';
import { withProbeContext } from '../../../shared/discover/open.ts';
import { probeUntrustedArea } from '../../../shared/probe/area.ts';
import { madeUp } from './made-up.ts';

test.each([
  ['throws', () => Promise.reject(new TypeError('a tenant wrote something odd')), { kind: 'broken' }],
  ['finds nothing', async () => ({ workloads: [] }), undefined],
])('a discoverer that %s leaves the check standing', async (_, discover, failure) => {
  const { spec, openAccess } = await madeUp('v1.31.4');
  const probes = await withProbeContext(spec, { openAccess }, async (context) => {
    await probeUntrustedArea(
      context,
      { kind: 'full' },
      { name: 'odd', area: 'workloads', kind: 'untrusted', permissions: () => [], discover },
    );
    return context.probes;
  });
  expect(probes.filter(({ area }) => area === 'workloads')).toMatchObject([{ failure }]);
});
