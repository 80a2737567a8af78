import { expect, test } from '@jest/globals';
import { filterPolicies } from '../../infra/subscriptions.ts';
import { alarmAddresses, listenersOf } from '../../shared/fleet/subscribers.ts';

const address = 'a@example.com';

test.each([
  ['no filter', [{}], undefined],
  [
    'a label and a severity',
    [{ labels: { team: 'web' }, severity: ['critical'] }],
    { labels: ['team=web'], severity: ['critical'] },
  ],
  [
    'two entries',
    [{ labels: { team: 'web' } }, { severity: ['critical'] }],
    { $or: [{ labels: ['team=web'] }, { severity: ['critical'] }] },
  ],
  [
    'an area and namespaces',
    [{ area: ['ingress'], namespace: ['a', 'b'] }],
    { area: ['ingress'], namespace: ['a', 'b'] },
  ],
  ['the same entry twice', [{ severity: ['critical'] }, { severity: ['critical'] }], { severity: ['critical'] }],
  ['an entry with no filter beside another', [{ severity: ['critical'] }, {}], undefined],
])('an address with %s gets one subscription', (_, filters, policy) => {
  expect([...filterPolicies(filters.map((filter) => ({ address, ...filter })))]).toEqual([[address, policy]]);
});

test('a filter with more combinations than SNS allows is refused', () => {
  const filter = (count) => [{ address, severity: ['critical', 'warning'], namespace: [...Array(count).keys()] }];
  expect(filterPolicies(filter(75)).size).toBe(1);
  expect(() => filterPolicies(filter(76))).toThrow('152 combinations');
});

test("of the stacks that share a topic, that of the topic's account subscribes everyone", () => {
  const accounts = [
    { id: '444455556666', email: [{ address: 'b@example.com' }] },
    { id: '111122223333', email: [] },
  ];
  const config = { accounts, notify: { sns: 'arn:aws:sns:us-east-1:111122223333:alerts', email: [{ address }] } };
  const email = [{ address }, { address: 'b@example.com' }];
  expect(accounts.map((account) => listenersOf(account, config))).toEqual([
    { email, subscribes: false },
    { email, subscribes: true },
  ]);
});

test('alarms go to the addresses with no filter, unless the account names others', () => {
  const config = { notify: { email: [{ address }, { address: 'team@example.com', labels: { team: 'web' } }] } };
  expect(alarmAddresses({ email: [{ address }] }, config)).toEqual([address]);
  expect(alarmAddresses({ email: [], alarmEmail: ['c@example.com'] }, config)).toEqual(['c@example.com']);
});
