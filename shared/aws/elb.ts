import * as classic from '@aws-sdk/client-elastic-load-balancing';
import * as v2 from '@aws-sdk/client-elastic-load-balancing-v2';
import type { Listener, LoadBalancer } from '../model/load-balancer.ts';
import { BALANCER_ACTIONS } from './balancer-actions.ts';
import { memoize } from './call.ts';
import { type PacedCall, pacedCall, pacedClientOptions, type Quota } from './paced-call.ts';
import type { Caller } from './sts.ts';

/** Each version of the API allows 40 calls at once and 10 a second. The account's controllers need their share. */
const RATE = { perSecond: 5, burst: 20 };
const V2_QUOTA: Quota = { name: 'elbv2', ...RATE };
const CLASSIC_QUOTA: Quota = { name: 'elb', ...RATE };
/** The most that ELB allows. */
const PageSize = 400;

const v2Client = memoize((caller: Caller) => new v2.ElasticLoadBalancingV2Client(pacedClientOptions(caller)));
const classicClient = memoize((caller: Caller) => new classic.ElasticLoadBalancingClient(pacedClientOptions(caller)));

type Listed = Pick<LoadBalancer, 'type' | 'name' | 'dnsName' | 'region'>;
export type ListedV2Balancer = Listed & { arn: string };
export type ListedClassicBalancer = Listed & { listeners: Listener[] };

/** Every application and network load balancer. ELB cannot look one up by its DNS name. */
export async function listV2Balancers(caller: Caller, signal: AbortSignal): Promise<ListedV2Balancer[]> {
  const client = v2Client(caller);
  const call = { caller, action: BALANCER_ACTIONS.balancers, quota: V2_QUOTA, signal, goesFirst: true };
  const pages = await readPages(call, (Marker, options) =>
    client.send(new v2.DescribeLoadBalancersCommand({ Marker, PageSize }), options),
  );
  const region = await client.config.region();
  return pages
    .flatMap((page) => page.LoadBalancers ?? [])
    .flatMap(({ Type: type = 'application', LoadBalancerName: name, LoadBalancerArn: arn, DNSName }) =>
      type !== 'gateway' && name && arn && DNSName ? { type, name, arn, dnsName: DNSName.toLowerCase(), region } : [],
    );
}

export async function listClassicBalancers(caller: Caller, signal: AbortSignal): Promise<ListedClassicBalancer[]> {
  const client = classicClient(caller);
  const call = { caller, action: BALANCER_ACTIONS.balancers, quota: CLASSIC_QUOTA, signal };
  const pages = await readPages(call, (Marker, options) =>
    client.send(new classic.DescribeLoadBalancersCommand({ Marker, PageSize }), options),
  );
  const region = await client.config.region();
  return pages
    .flatMap((page) => page.LoadBalancerDescriptions ?? [])
    .flatMap(({ LoadBalancerName: name, DNSName, ListenerDescriptions = [] }) => {
      if (!name || !DNSName) return [];
      const listeners = ListenerDescriptions.flatMap(({ Listener }) => (Listener ? classicListener(Listener) : []));
      return { type: 'classic' as const, name, dnsName: DNSName.toLowerCase(), region, listeners };
    });
}

function classicListener({ Protocol = '', LoadBalancerPort: port, SSLCertificateId }: classic.Listener): Listener[] {
  const endsTls = ['HTTPS', 'SSL'].includes(Protocol.toUpperCase());
  return endsTls && port && SSLCertificateId ? [{ port, certificates: [SSLCertificateId] }] : [];
}

/** The listeners that end TLS, by port. */
export async function readListeners(caller: Caller, LoadBalancerArn: string, signal: AbortSignal): Promise<Listener[]> {
  const call = { caller, action: BALANCER_ACTIONS.listeners, quota: V2_QUOTA, signal };
  const pages = await readPages(call, (Marker, options) =>
    v2Client(caller).send(new v2.DescribeListenersCommand({ LoadBalancerArn, Marker, PageSize }), options),
  );
  const reads = pages
    .flatMap((page) => page.Listeners ?? [])
    .map(async ({ Protocol, Port: port, ListenerArn: arn, Certificates: defaults = [] }) => {
      if (!port || !arn || (Protocol !== 'HTTPS' && Protocol !== 'TLS')) return [];
      const all = [...defaults, ...(await listenerCertificates(caller, arn, signal))];
      return { port, arn, certificates: [...new Set(all.flatMap(({ CertificateArn }) => CertificateArn ?? []))] };
    });
  return (await Promise.all(reads)).flat().sort((a, b) => a.port - b.port);
}

async function listenerCertificates(caller: Caller, ListenerArn: string, signal: AbortSignal) {
  const call = { caller, action: BALANCER_ACTIONS.listenerCertificates, quota: V2_QUOTA, signal, goesFirst: true };
  const pages = await readPages(call, (Marker, options) =>
    v2Client(caller).send(new v2.DescribeListenerCertificatesCommand({ ListenerArn, Marker, PageSize }), options),
  );
  return pages.flatMap((page) => page.Certificates ?? []);
}

/** Unlike with the SDK's paginators, each page waits for its turn, and one that is throttled is asked for again. */
async function readPages<Page extends { NextMarker?: string }>(
  call: PacedCall,
  send: (marker: string | undefined, options: { abortSignal: AbortSignal }) => Promise<Page>,
): Promise<Page[]> {
  const pages: Page[] = [];
  let marker: string | undefined;
  do {
    const page = await pacedCall(call, (options) => send(marker, options));
    pages.push(page);
    marker = page.NextMarker;
  } while (marker);
  return pages;
}
