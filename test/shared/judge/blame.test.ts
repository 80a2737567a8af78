import { expect, test } from '@jest/globals';
import { remedyText } from '../../../shared/model/remedy-text.ts';
import { HOUR } from '../../../shared/model/time.ts';
import { World, watched } from './world.ts';

test('a certificate from a new CA on one replica is one finding, which names that replica and points at trust', () => {
  const world = watched();
  world.rotate('named', [world.apiservers[0]]);
  world.apiservers[0].distrust = { kind: 'chain' };
  expect([world.run(2 * HOUR).findings, world.sent]).toEqual([
    ['firing certificate-untrusted api-0'],
    ['firing certificate-untrusted'],
  ]);
  const [finding] = world.view.findings;
  expect(remedyText(finding.remedy)).toMatch(/^reissue it\n.*do not restart or redeploy the other replicas/);
  expect(JSON.stringify(finding)).not.toMatch(/api-[12]/);
});

test('one that clients accept is a rotation that has not reached the other two', () => {
  const world = watched();
  world.rotate('named', [world.apiservers[0]]);
  expect(world.run(2 * HOUR).findings).toEqual(['firing rotation-not-reflected api-1,api-2']);
});

test.each([
  [90, []],
  [93, ['firing renewal-overdue']],
])("a kubelet's certificate at %d%% of its life", (age, findings) => {
  const world = new World();
  world.rotate('scheduler-client', [], world.issue({ age: age * HOUR, life: 100 * HOUR, commonName: 'system:node:a' }));
  expect(world.check().findings).toEqual(findings);
});
