import { expect, test } from '@jest/globals';
import type { Override } from '../../../shared/model/cluster.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { EntryWorld } from './entry-world.ts';
import { BROKEN, World } from './world.ts';

const OWNERS = ['payments', 'preview-7', 'shop'];
const PREVIEWS = { namespace: ['preview-*'] };

/** Each owner has an endpoint of its own name, with one server. */
function tenants(overrides: Override[], leaf = {}, policy = {}) {
  const world = new World({ overrides, ...policy });
  for (const owner of OWNERS) {
    const source = world.issue(leaf);
    world.endpoints[owner] = { owner, source, serves: { [`${owner}:443`]: source } };
  }
  return world.check();
}

const firing = ({ view }: World) =>
  view.findings
    .flatMap(({ state, namespace, severity }) => (state === 'firing' ? `${namespace} ${severity}` : []))
    .sort();
const EXPIRED = { life: 90 * DAY, age: 91 * DAY };
const OVERDUE = { life: 90 * DAY, age: 80 * DAY };

test('a dead preview namespace is a warning, and the others stay critical', () => {
  const world = tenants([{ ...PREVIEWS, severity: 'warning' }], EXPIRED);
  expect(firing(world)).toEqual(['payments critical', 'preview-7 warning', 'shop critical']);
});

test.each([
  ['a namespace', [{ namespace: ['payments'], severity: 'critical' }], ['payments']],
  ['a certificate', [{ certificate: ['*o*'], severity: 'critical' }], ['shop']],
  ['all that is given', [{ area: ['ingress'], namespace: ['payments'], severity: 'critical' }], []],
  ['one rule', [{ ...PREVIEWS, rules: { 'certificate-expired': { severity: 'critical' } } }], []],
  ['a threshold', [{ ...PREVIEWS, rules: { 'renewal-overdue': { criticalWithin: 14 * DAY } } }], ['preview-7']],
  [
    'the later of two',
    [
      { area: ['endpoints'], rules: { 'renewal-overdue': { severity: 'critical' } } },
      { ...PREVIEWS, severity: 'warning' },
    ],
    ['payments', 'shop'],
  ],
])('overdue renewals are made critical by %s', (_, overrides, critical) => {
  expect(firing(tenants(overrides, OVERDUE))).toEqual(
    OWNERS.map((owner) => `${owner} ${critical.includes(owner) ? 'critical' : 'warning'}`),
  );
});

test('a severity holds near the end of a certificate', () => {
  const world = tenants([{ ...PREVIEWS, severity: 'warning' }], { life: 90 * DAY, age: 89 * DAY });
  expect(firing(world)).toEqual(['payments critical', 'preview-7 warning', 'shop critical']);
});

test('a share of the lifetime applies only to what matches', () => {
  const overrides = [{ namespace: ['payments'], rules: { 'renewal-overdue': { lifeUsed: 0.5 } } }];
  expect(firing(tenants(overrides, { life: 90 * DAY, age: 50 * DAY }))).toEqual(['payments warning']);
});

test('a rule can be on for one namespace alone', () => {
  const overrides = [{ namespace: ['payments'], rules: { 'renewal-overdue': { enabled: true } } }];
  const rules = { 'renewal-overdue': { enabled: false } };
  expect(firing(tenants(overrides, OVERDUE, { rules }))).toEqual(['payments warning']);
});

test('turning a rule off for a namespace closes its finding as not repaired', () => {
  const world = tenants([], OVERDUE);
  world.spec.policy.overrides = [{ ...PREVIEWS, rules: { 'renewal-overdue': { enabled: false } } }];
  expect(world.run(5 * MINUTE).last.notices).toMatchObject([
    { kind: 'resolved', unrepaired: true, finding: { namespace: 'preview-7' } },
  ]);
});

test('a severity applies to an open finding that cannot be seen', () => {
  const world = tenants([], EXPIRED);
  world.api = BROKEN;
  world.spec.policy.overrides = [{ ...PREVIEWS, severity: 'warning' }];
  expect(firing(world.run(5 * MINUTE))).toEqual(['payments critical', 'preview-7 warning', 'shop critical']);
});

test('a grace moves the finding, and the deadline in the history', () => {
  const world = tenants([{ ...PREVIEWS, grace: { reload: 2 * HOUR } }]);
  for (const endpoint of Object.values(world.endpoints)) endpoint.source = world.issue();
  expect(firing(world.run(HOUR))).toEqual(['payments critical', 'shop critical']);
  const graces = world.eventsOf('rotation').flatMap(({ from, grace }) => (from ? grace : []));
  expect(graces).toEqual([10 * MINUTE, 2 * HOUR, 10 * MINUTE]);
  expect(firing(world.run(70 * MINUTE))).toHaveLength(3);
});

test("an area's grace is that of its own servers, where two areas have one Secret", () => {
  const world = new EntryWorld();
  world.spec.policy.overrides = [{ area: ['workloads'], grace: { reload: 2 * HOUR } }];
  world.check().renew(['proxy-0', 'app-0']);
  expect(world.run(HOUR).findings.sort()).toEqual([
    'firing rotation-not-reflected proxy-1',
    'pending rotation-not-reflected app-1',
  ]);
});

test('a grace applies to a certificate that clients refuse', () => {
  const world = new World({ overrides: [{ certificate: ['named'], grace: { rollout: 0 } }] });
  for (const replica of [world.apiservers[0], world.schedulers[0]]) replica.distrust = { kind: 'name' };
  expect(world.check().findings.sort()).toEqual([
    'firing certificate-untrusted api-0',
    'pending certificate-untrusted scheduler-0',
  ]);
});
