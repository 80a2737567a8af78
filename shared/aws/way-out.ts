import type { Route, RouteTable, Subnet, VpcEndpoint } from '@aws-sdk/client-ec2';
import { groupBy } from '../model/group.ts';
import type { Vpc } from './vpc.ts';

/** How a function in a subnet reaches AWS. It has no public address, so an internet gateway is no way. */
export type WayOut =
  | { type: 'nat'; addresses: string[] }
  /** A transit gateway, a VPN, a firewall or an instance. What lies behind it cannot be read from this VPC. */
  | { type: 'gateway'; id: string }
  /** `lacking` has the services that the area `balancers` calls and that have no endpoint. */
  | { type: 'endpoints'; groupIds: string[]; lacking: string[] };

export interface FunctionSubnet {
  id: string;
  zone: string;
  ipv4Cidr: string;
  ipv6Cidr?: string;
  wayOut: WayOut;
}

const SUREST_FIRST: WayOut['type'][] = ['nat', 'gateway', 'endpoints'];

/** Old zones that EKS refuses. Lambda publishes no such list, and a deploy into a zone that it refuses fails. */
const OLD_ZONES = ['use1-az3', 'usw1-az2', 'cac1-az3'];

/** The cluster's own subnets that have a way out, or else one of the VPC's others for each zone. */
export function subnetsForFunction(vpc: Vpc, cluster: { subnetIds: string[]; ipv6: boolean }): FunctionSubnet[] {
  const usable = vpc.subnets
    .filter((subnet) => lambdaServes(subnet, vpc.region))
    .toSorted((a, b) => (b.AvailableIpAddressCount ?? 0) - (a.AvailableIpAddressCount ?? 0))
    .flatMap((subnet) => withWayOut(subnet, vpc) ?? [])
    .filter(({ ipv6Cidr }) => ipv6Cidr || !cluster.ipv6);
  const own = surestOf(cluster.subnetIds.flatMap((id) => usable.filter((subnet) => subnet.id === id)));
  return own.length > 0 ? own : [...groupBy(surestOf(usable), ({ zone }) => zone).values()].map(([first]) => first);
}

function surestOf(subnets: FunctionSubnet[]): FunctionSubnet[] {
  const surest = SUREST_FIRST.find((type) => subnets.some(({ wayOut }) => wayOut.type === type));
  return subnets.filter(({ wayOut }) => wayOut.type === surest);
}

function lambdaServes(subnet: Subnet, region: string): boolean {
  // The name of a Local Zone or a Wavelength Zone is longer, such as us-west-2-lax-1a.
  const inRegion = subnet.AvailabilityZone?.slice(0, -1) === region && !subnet.OutpostArn;
  const hasIpv4Addresses = !subnet.Ipv6Native && subnet.AvailableIpAddressCount !== 0;
  return inRegion && hasIpv4Addresses && !OLD_ZONES.includes(subnet.AvailabilityZoneId ?? '');
}

function withWayOut(subnet: Subnet, vpc: Vpc): FunctionSubnet | undefined {
  const { SubnetId: id = '', AvailabilityZone: zone = '', CidrBlock: ipv4Cidr = '' } = subnet;
  const table = routeTableOf(id, vpc);
  const wayOut = byDefaultRoute(table, vpc) ?? byEndpoints(table, vpc);
  const ipv6 = subnet.Ipv6CidrBlockAssociationSet?.find((each) => each.Ipv6CidrBlockState?.State === 'associated');
  return wayOut && { id, zone, ipv4Cidr, ipv6Cidr: ipv6?.Ipv6CidrBlock, wayOut };
}

function routeTableOf(subnetId: string, { routeTables }: Vpc): RouteTable | undefined {
  return (
    routeTables.find(({ Associations }) => Associations?.some(({ SubnetId }) => SubnetId === subnetId)) ??
    routeTables.find(({ Associations }) => Associations?.some(({ Main }) => Main))
  );
}

function defaultRouteOf(table: RouteTable | undefined): Route {
  return table?.Routes?.find((each) => each.DestinationCidrBlock === '0.0.0.0/0' && each.State !== 'blackhole') ?? {};
}

function byDefaultRoute(table: RouteTable | undefined, vpc: Vpc): WayOut | undefined {
  const route = defaultRouteOf(table);
  if (!route.NatGatewayId) return byGateway(route);
  const nat = vpc.natGateways.find(({ NatGatewayId }) => NatGatewayId === route.NatGatewayId);
  // An account that a VPC is shared with cannot see its NAT gateways.
  if (!nat) return { type: 'gateway', id: route.NatGatewayId };
  if (nat.State !== 'available' && nat.State !== 'pending') return undefined;
  if (nat.ConnectivityType === 'private') return byGateway(defaultRouteOf(routeTableOf(nat.SubnetId ?? '', vpc)));
  return { type: 'nat', addresses: nat.NatGatewayAddresses?.flatMap(({ PublicIp }) => PublicIp ?? []) ?? [] };
}

function byGateway({ GatewayId = '', ...route }: Route): WayOut | undefined {
  const vpnOrFirewall = /^(vgw|vpce)-/.test(GatewayId) ? GatewayId : undefined;
  const id =
    route.TransitGatewayId ?? route.CoreNetworkArn ?? route.InstanceId ?? route.NetworkInterfaceId ?? vpnOrFirewall;
  return id ? { type: 'gateway', id } : undefined;
}

/** A function that checks EKS clusters of its own account and region needs only DynamoDB and EKS. */
function byEndpoints(table: RouteTable | undefined, { endpoints }: Vpc): WayOut | undefined {
  const to = (service: string): VpcEndpoint[] =>
    endpoints.filter(
      ({ ServiceName, State }) => ServiceName?.endsWith(`.${service}`) && /^available$/i.test(State ?? ''),
    );
  const hasDynamoDb = to('dynamodb').some(({ RouteTableIds }) => RouteTableIds?.includes(table?.RouteTableId ?? ''));
  const byName = (service: string) => to(service).find(({ PrivateDnsEnabled }) => PrivateDnsEnabled);
  const eks = byName('eks');
  if (!hasDynamoDb || !eks) return undefined;
  const groupIds = eks.Groups?.flatMap(({ GroupId }) => GroupId ?? []) ?? [];
  return { type: 'endpoints', groupIds, lacking: ['elasticloadbalancing', 'acm'].filter((each) => !byName(each)) };
}
