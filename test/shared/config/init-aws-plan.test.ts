import { expect, test } from '@jest/globals';
import { awsStarterConfig } from '../../../shared/config/init-aws-config.ts';
import { planFleet } from '../../../shared/config/init-aws-plan.ts';
import { parseConfig } from '../../../shared/config/load.ts';
import { remedyText } from '../../../shared/model/remedy-text.ts';

const HOME = { account: '111122223333', region: 'us-east-1' };
const ANYWHERE = [{ IpProtocol: '-1', IpRanges: [{ CidrIp: '0.0.0.0/0' }] }];
const NAT = { NatGatewayId: 'nat-1' };
const DUAL_STACK = {
  Ipv6CidrBlockAssociationSet: [{ Ipv6CidrBlock: '2001:db8::/64', Ipv6CidrBlockState: { State: 'associated' } }],
};

const subnet = (SubnetId, more = {}) => ({
  SubnetId,
  AvailabilityZone: 'us-east-1a',
  CidrBlock: '10.0.1.0/24',
  ...more,
});
const table = (route, Associations = [{ Main: true }]) => ({
  RouteTableId: 'rtb-1',
  Associations,
  Routes: [{ DestinationCidrBlock: '0.0.0.0/0', State: 'active', ...route }],
});
const group = (GroupId, more = {}) => ({
  GroupId,
  GroupName: 'group',
  IpPermissions: [{ IpProtocol: '-1', UserIdGroupPairs: [{ GroupId }] }],
  IpPermissionsEgress: ANYWHERE,
  ...more,
});
const nat = (more = {}) => ({ ...NAT, State: 'available', NatGatewayAddresses: [{ PublicIp: '192.0.2.7' }], ...more });
const endpoints = (dynamoDb = {}, eks = {}, acm = {}) => ({
  routeTables: [table({ State: 'blackhole' })],
  endpoints: [
    { ServiceName: 'com.amazonaws.us-east-1.dynamodb', State: 'available', RouteTableIds: ['rtb-1'], ...dynamoDb },
    { ServiceName: 'com.amazonaws.us-east-1.eks', State: 'available', PrivateDnsEnabled: true, ...eks },
    { ServiceName: 'com.amazonaws.us-east-1.elasticloadbalancing', State: 'available', PrivateDnsEnabled: true },
    { ServiceName: 'com.amazonaws.us-east-1.acm', State: 'available', PrivateDnsEnabled: true, ...acm },
  ],
});

function cluster(vpc = {}, more = {}, name = 'prod') {
  const healthy = { subnets: [subnet('subnet-1')], routeTables: [table(NAT)], natGateways: [nat()], endpoints: [] };
  const survey = {
    type: 'read',
    vpc: { id: 'vpc-1', region: HOME.region, ...healthy, groups: [group('sg-1')], ...vpc },
    subnetIds: ['subnet-1'],
    groupIds: ['sg-1'],
    nodeGroupSets: [],
    ipv6: false,
    privateAccess: true,
    publicAccessCidrs: ['0.0.0.0/0'],
    hasAccessEntries: true,
    ...more,
  };
  return { name, context: name, eks: { partition: 'aws', ...HOME, name }, survey };
}

/** What the written file loads as, and what is said of it. */
function planOf(clusters, home = HOME) {
  const plan = planFleet({ clusters, failures: [] }, home, false);
  const config = parseConfig(awsStarterConfig('fleet', plan), 'rotawatch.yaml');
  return { config, networks: config.accounts[0].networks, said: plan.notes.map(remedyText).join('\n') };
}

test.each([
  ['a NAT gateway in the main table', {}],
  ['a transit gateway', { routeTables: [table({ TransitGatewayId: 'tgw-1' })] }],
  ['an appliance', { routeTables: [table({ NetworkInterfaceId: 'eni-1' })] }],
  ['a firewall', { routeTables: [table({ GatewayId: 'vpce-1' })] }],
  ['endpoints', endpoints()],
])('%s is a way out', (_, vpc) => {
  expect(planOf([cluster(vpc)]).networks).toMatchObject([{ subnetIds: ['subnet-1'] }]);
});

test.each([
  ['an internet gateway', { routeTables: [table(NAT), table({ GatewayId: 'igw-1' }, [{ SubnetId: 'subnet-1' }])] }],
  ['a blackhole', { routeTables: [table({ ...NAT, State: 'blackhole' })] }],
  ['a failed NAT gateway', { natGateways: [nat({ State: 'failed' })] }],
  ['a private NAT gateway that leads nowhere', { natGateways: [nat({ ConnectivityType: 'private' })] }],
  ['a peering', { routeTables: [table({ VpcPeeringConnectionId: 'pcx-1' })] }],
  ["a DynamoDB endpoint in another subnet's table", endpoints({ RouteTableIds: ['rtb-2'] })],
  ['an EKS endpoint without private DNS', endpoints({}, { PrivateDnsEnabled: false })],
  ['a Local Zone', { subnets: [subnet('subnet-1', { AvailabilityZone: 'us-east-1-bos-1a' })] }],
  ['an Outpost', { subnets: [subnet('subnet-1', { OutpostArn: 'arn' })] }],
  ['an old zone', { subnets: [subnet('subnet-1', { AvailabilityZoneId: 'use1-az3' })] }],
  ['no free address', { subnets: [subnet('subnet-1', { AvailableIpAddressCount: 0 })] }],
])('with only %s, the cluster checks itself', (_, vpc) => {
  const { config, networks, said } = planOf([cluster(vpc)]);
  expect([networks, Boolean(config.clusters[0].inCluster), said]).toEqual([
    [],
    true,
    expect.stringContaining('way out'),
  ]);
});

test("an IPv6 cluster gets dual-stack subnets, one for each zone where they are not the cluster's own", () => {
  const subnets = [
    subnet('subnet-1'),
    subnet('subnet-2', { ...DUAL_STACK, AvailableIpAddressCount: 3 }),
    subnet('subnet-3', { ...DUAL_STACK, AvailableIpAddressCount: 200 }),
    subnet('subnet-4', { ...DUAL_STACK, AvailabilityZone: 'us-east-1b' }),
    subnet('subnet-5', { ...DUAL_STACK, AvailabilityZone: 'us-east-1c', Ipv6Native: true }),
  ];
  expect(planOf([cluster({ subnets }, { ipv6: true })]).networks).toMatchObject([
    { subnetIds: ['subnet-3', 'subnet-4'], ipv6: true },
  ]);
});

const publicOnly = (...publicAccessCidrs) => ({ privateAccess: false, publicAccessCidrs });
const nodesAdmitting = (CidrIp) => ({
  groups: [group('sg-1'), group('sg-2', { IpPermissions: [{ IpProtocol: '-1', IpRanges: [{ CidrIp }] }] })],
});
const onNodes = (...groups) => ({ nodeGroupSets: [groups] });
const toKubelets = { IpProtocol: 'tcp', FromPort: 10250, ToPort: 10250, UserIdGroupPairs: [{ GroupId: 'sg-1' }] };
const narrow = { groups: [group('sg-1'), group('sg-2', { IpPermissions: [toKubelets] })] };

test.each([
  ['lacks 192.0.2.7', cluster({}, publicOnly('192.0.2.8/29')), cluster({}, publicOnly('192.0.2.0/29'))],
  ['no route to the internet', cluster(endpoints(), publicOnly('0.0.0.0/0')), cluster(endpoints())],
  [
    'to no port',
    cluster(nodesAdmitting('10.0.1.0/25'), onNodes('sg-2')),
    cluster(nodesAdmitting('10.0.0.0/16'), onNodes('sg-2')),
  ],
  ['no endpoint for acm, so', cluster(endpoints({}, {}, { PrivateDnsEnabled: false })), cluster(endpoints())],
  ['to only TCP 10250', cluster(narrow), cluster(narrow, onNodes('sg-1', 'sg-2'))],
  ['to the private API', cluster({ groups: [group('sg-1', { IpPermissions: [] })] }), cluster()],
  ['authorize-security-group-egress', cluster({ groups: [group('sg-1', { IpPermissionsEgress: [] })] }), cluster()],
  [
    'endpoint for EKS does not admit',
    cluster(endpoints({}, { Groups: [{ GroupId: 'sg-9' }] })),
    cluster(endpoints({}, { Groups: [{ GroupId: 'sg-1' }] })),
  ],
])('it says "%s" of the fault, and nothing of its healthy twin', (text, faulty, healthy) => {
  expect([planOf([faulty]).said, planOf([healthy]).said]).toEqual([expect.stringContaining(text), '']);
});

const numbers = (count) => [...Array(count).keys()];

test('clusters of one VPC share a function, up to five groups', () => {
  const groups = numbers(7).map((index) => group(`sg-${index}`));
  const { networks, config } = planOf(
    groups.map(({ GroupId }) => cluster({ groups }, { groupIds: [GroupId] }, GroupId)),
  );
  expect(networks.map(({ securityGroupIds }) => securityGroupIds.length)).toEqual([5, 2]);
  for (const { name, network } of config.clusters) {
    expect(networks.find((each) => each.name === network).securityGroupIds).toContain(name);
  }
});

test('a cluster does not share a function whose NAT address its API shuts out', () => {
  const vpc = {
    subnets: [subnet('subnet-1'), subnet('subnet-2')],
    routeTables: [table(NAT), table({ NatGatewayId: 'nat-2' }, [{ SubnetId: 'subnet-2' }])],
    natGateways: [nat(), nat({ NatGatewayId: 'nat-2', NatGatewayAddresses: [{ PublicIp: '192.0.2.9' }] })],
  };
  const { networks, said } = planOf([
    cluster(vpc),
    cluster(vpc, { ...publicOnly('192.0.2.9/32'), subnetIds: ['subnet-2'] }, 'b'),
  ]);
  expect([networks.map(({ subnetIds }) => subnetIds), said]).toEqual([[['subnet-1'], ['subnet-2']], '']);
});

test('of 30 clusters in 30 VPCs, those beyond the limit of networks check themselves', () => {
  const { networks, config } = planOf(numbers(30).map((index) => cluster({ id: `vpc-${index}` }, {}, `Prod_${index}`)));
  expect([networks.length, config.clusters.filter(({ inCluster }) => inCluster).length]).toEqual([20, 10]);
});

test('a default region that has no cluster gets no stack', () => {
  expect(planOf([cluster()], { ...HOME, region: 'eu-west-1' }).config.accounts).toMatchObject([
    { name: 'main', region: 'us-east-1' },
  ]);
});

test("a group's name stays a comment", () => {
  const groups = [group('sg-1', { GroupName: 'a\n        ipv6: true #' })];
  expect(planOf([cluster({ groups })]).networks[0].ipv6).toBeUndefined();
});
