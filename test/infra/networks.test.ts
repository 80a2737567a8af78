import { beforeAll, describe, expect, test } from '@jest/globals';
import { warningsAbout } from '../../infra/accounts.ts';
import { configOf, functionOf, HOME, useApps } from './apps.ts';

const { synth } = useApps();
const network = (name, more = {}) => ({ name, vpcId: 'vpc-0a1b2c3d', subnetIds: ['subnet-0a1b2c3d'], ...more });

describe('a stack with networks', () => {
  let made: ReturnType<typeof synth>;
  let template = {};
  beforeAll(() => {
    const networks = [
      network('four'),
      network('six', { ipv6: true }),
      network('own', { securityGroupIds: ['sg-0a1b2c3d'] }),
    ];
    made = synth(
      configOf({
        accounts: [{ ...HOME, networks }],
        notify: { webhooks: [{ url: 'http://alertmanager.internal:9093', format: 'alertmanager', network: 'six' }] },
        clusters: ['a', 'b'].map((name) => ({ name, eks: name })),
      }),
    );
    template = made.templates['rotawatch-home'];
  });
  const groupIdOf = (name) => functionOf(template, name).VpcConfig.SecurityGroupIds[0];
  const groupOf = (name) => template.Resources[groupIdOf(name)['Fn::GetAtt'][0]].Properties;

  test('has each generated security group as an output', () => {
    expect(Object.entries(template.Outputs).filter(([name]) => name.includes('SecurityGroup'))).toEqual([
      ['CheckFourSecurityGroupId', { Value: groupIdOf('check-four') }],
      ['CheckSixSecurityGroupId', { Value: groupIdOf('check-six') }],
      ['RelaySixSecurityGroupId', { Value: groupIdOf('relay-six') }],
    ]);
  });

  test.each(['check-six', 'relay-six'])('with ipv6, %s may connect over both families', (name) => {
    expect(functionOf(template, name).VpcConfig.Ipv6AllowedForDualStack).toBe(true);
    expect(groupOf(name).SecurityGroupEgress).toEqual([
      { IpProtocol: '-1', CidrIp: '0.0.0.0/0' },
      { IpProtocol: '-1', CidrIpv6: '::/0' },
    ]);
  });

  test('without ipv6, the function and its group have nothing of it', () => {
    expect(Object.keys(functionOf(template, 'check-four').VpcConfig)).toEqual(['SecurityGroupIds', 'SubnetIds']);
    expect(groupOf('check-four')).toEqual({ GroupDescription: 'rotawatch checks from four', VpcId: 'vpc-0a1b2c3d' });
  });

  test('warns once of all the clusters that no function reaches', () => {
    expect(made.assembly.stacks[0].messages.map(({ level, entry }) => [level, entry.data])).toEqual([
      ['warning', expect.stringMatching(/of a and b, .* nodes, webhooks, ingress and workloads\. .*inCluster.*accept/)],
    ]);
  });
});

function warningsOf(fleet, account = {}) {
  const config = configOf({ accounts: [{ ...HOME, networks: [network('private')], ...account }], ...fleet });
  const warnings = Object.entries(warningsAbout(config, config.accounts[0]));
  return Object.fromEntries(warnings.filter(([, text]) => text));
}
const stored = (settings) => ({ clusters: [{ name: 'prod', parameter: '/prod', ...settings }] });
const accepting = (more) =>
  stored({ cover: 'workloads', accept: [{ area: 'workloads', reason: 'no route', ...more }] });

test.each([
  [
    'every area',
    stored({}),
    'of prod, so the status will be unknown for nodes, etcd, webhooks, ingress and workloads.',
  ],
  [
    'an area beside an accepted one',
    stored({ ...accepting({}).clusters[0], cover: ['nodes', 'workloads'] }),
    'for nodes.',
  ],
  ['an area of which one namespace is accepted', accepting({ namespace: 'shop' }), 'for workloads.'],
  ['an acceptance that has ended', accepting({ until: '2020-01-01' }), 'for workloads.'],
  ['a discovery', { discover: [{ secretsManager: 'clusters/' }] }, 'of the discovery home:secretsManager'],
])('synth warns of %s without a route', (_, fleet, text) => {
  expect(warningsOf(fleet)).toEqual({ noRouteToPods: expect.stringContaining(text) });
  expect(warningsOf(fleet, { acknowledge: 'no-route-to-pods' })).toEqual({});
});

test.each([
  ['a cluster with a network', stored({ network: 'private' })],
  ['a discovery with a network', { discover: [{ secretsManager: 'clusters/', network: 'private' }] }],
  ['a stack whose only cluster checks itself', { clusters: [{ name: 'prod', eks: 'prod', inCluster: true }] }],
  ['the control plane alone', stored({ cover: 'none' })],
  [
    'endpoints alone',
    stored({ profile: 'none', endpoints: [{ name: 'a', component: 'a', addresses: ['192.0.2.1:443'] }] }),
  ],
  ['an accepted area', accepting({})],
  ['areas that need no pod', stored({ cover: ['mesh', 'balancers'] })],
  ['the etcd of EKS', { clusters: [{ name: 'prod', eks: 'prod', cover: 'etcd' }] }],
])('synth does not warn of %s', (_, fleet) => {
  expect(warningsOf(fleet)).toEqual({});
});
