import { BlockList, isIP } from 'node:net';

export interface Address {
  /** A name or an IP address, without brackets. */
  host: string;
  port: number;
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

export function addressOf(url: URL, defaultPort = 443): Address {
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port || defaultPort) };
}

/** Gives the test of whether a text is an IP address in one of the subnets. */
export function inSubnets(...subnets: string[]): (ip: string) => boolean {
  const list = new BlockList();
  const family = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 6 ? 'ipv6' : 'ipv4');
  for (const [network = '', bits] of subnets.map((subnet) => subnet.split('/'))) {
    list.addSubnet(network, Number(bits), family(network));
  }
  return (ip) => isIP(ip) !== 0 && list.check(ip, family(ip));
}

const loopback = inSubnets('127.0.0.0/8', '::1/128');
/** Link-local, and the other addresses at which clouds serve instance metadata, also through NAT64. */
const linkLocal = inSubnets(
  '169.254.0.0/16',
  'fe80::/10',
  'fd00:ec2::/32',
  '100.100.100.200/32',
  '168.63.129.16/32',
  '64:ff9b::a9fe:0/112',
);
const noHost = inSubnets('0.0.0.0/8', '224.0.0.0/3', '::/96', 'ff00::/8');

export function isLoopback(host: string): boolean {
  return host === 'localhost' || loopback(host);
}

/**
 * Why an address that a cluster gave may not be dialled, if it may not. A cluster must not be able to point
 * rotawatch at the machine that it runs on, or at that machine's metadata service.
 */
export function refusalToDial({ host, port }: Address, clusterIsLoopback: boolean): string | undefined {
  if (isIP(host) === 0 || host.includes('%')) return 'it is not an IP address';
  if (!Number.isInteger(port) || port < 1 || port > 65535) return 'its port is not valid';
  if (loopback(host)) return clusterIsLoopback ? undefined : 'it is a loopback address, and the cluster is elsewhere';
  if (linkLocal(host)) return 'it is a link-local address';
  return noHost(host) ? 'it is not the address of one host' : undefined;
}
