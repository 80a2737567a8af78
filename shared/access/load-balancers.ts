import { parseArn } from '../aws/arn.ts';
import type { ListedClassicBalancer, ListedV2Balancer } from '../aws/elb.ts';
import { type ReadOptions, readCache } from '../aws/read-cache.ts';
import type { Caller } from '../aws/sts.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import type { AcmCertificate, Listener, LoadBalancer } from '../model/load-balancer.ts';
import { type Duration, MINUTE } from '../model/time.ts';
import { failureOf, ProbeError } from '../net/failure.ts';

export type AwsCaller = Caller;
export type { ReadOptions };

/** How old an answer can be, unless `maxAge` asks for a newer one. */
export const KEPT_FOR = {
  /** Whether a name is found or not, so that made-up names cause no call. */
  listing: 2 * MINUTE,
  listeners: 15 * MINUTE,
  certificate: 30 * MINUTE,
} satisfies Record<string, Duration>;

const v2Listings = readCache<Map<string, ListedV2Balancer>>({ size: 256, keptFor: KEPT_FOR.listing });
const classicListings = readCache<Map<string, ListedClassicBalancer>>({ size: 256, keptFor: KEPT_FOR.listing });
const listenerLists = readCache<Listener[]>({ size: 4096, keptFor: KEPT_FOR.listeners });
const certificates = readCache<AcmCertificate>({ size: 4096, keptFor: KEPT_FOR.certificate });

/** Each client is loaded only by a fleet that uses it. */
const elb = () => import('../aws/elb.ts');
const acm = () => import('../aws/acm.ts');

/** Who reads the account in which a cluster's load balancers are. Undefined if that account is not known. */
export function awsAccountOf({ aws, source }: Pick<ClusterSpec, 'aws' | 'source'>): AwsCaller | undefined {
  const given = aws ?? (source.type === 'eks' ? source : undefined);
  return given && { region: given.region, roleArn: given.roleArn, watcherRegion: given.watcherRegion };
}

/** Undefined if the account has no balancer of that name in the region. Fails with a `ProbeError`. */
export async function readLoadBalancer(
  caller: AwsCaller,
  dnsName: string,
  options: ReadOptions,
): Promise<LoadBalancer | undefined> {
  const name = dnsName.toLowerCase().replace(/^(dualstack|ipv6)\.|\.$/g, '');
  const key = [caller.region, caller.roleArn];
  // A name keeps its ARN, so a caller that wants newer listeners needs no newer listing.
  const known = v2Listings.peek(key)?.get(name);
  if (known) return withListeners(caller, known, options);

  const [v2, classic] = await Promise.allSettled([
    v2Listings.get(key, options, async (signal) => byDnsName(await (await elb()).listV2Balancers(caller, signal))),
    classicListings.get(key, options, async (signal) =>
      byDnsName(await (await elb()).listClassicBalancers(caller, signal)),
    ),
  ]);
  const found = v2.status === 'fulfilled' && v2.value.get(name);
  if (found) return withListeners(caller, found, options);
  if (classic.status === 'fulfilled') {
    const old = classic.value.get(name);
    if (old) return { ...old, listeners: { value: old.listeners } };
  }
  for (const listing of [v2, classic]) if (listing.status === 'rejected') throw listing.reason;
  return undefined;
}

function byDnsName<T extends { dnsName: string }>(balancers: T[]): Map<string, T> {
  return new Map(balancers.map((balancer) => [balancer.dnsName, balancer]));
}

async function withListeners(
  caller: AwsCaller,
  balancer: ListedV2Balancer,
  options: ReadOptions,
): Promise<LoadBalancer | undefined> {
  try {
    const value = await listenerLists.get([caller.roleArn, balancer.arn], options, async (signal) =>
      (await elb()).readListeners(caller, balancer.arn, signal),
    );
    return { ...balancer, listeners: { value } };
  } catch (error) {
    const failure = failureOf(error);
    const wasDeleted = failure.kind === 'absent';
    return wasDeleted ? undefined : { ...balancer, listeners: { failure } };
  }
}

/**
 * Fails with a `ProbeError`. The calls are paced, and those that a check has no time for are the only ones left to
 * make in the next.
 */
export async function readAcmCertificate(
  caller: AwsCaller,
  arn: string,
  options: ReadOptions,
): Promise<AcmCertificate> {
  const { service, region } = parseArn(arn) ?? {};
  if (service === 'iam') throw new ProbeError('absent', 'it is a server certificate of IAM, and not in ACM');
  if (service !== 'acm') throw new ProbeError('absent', 'it is not the ARN of a certificate in ACM');
  if (caller.region && caller.region !== region) throw new ProbeError('absent', `it is not in ${caller.region}`);
  return certificates.get([caller.roleArn, arn], options, async (signal, previous) =>
    (await acm()).describeAcmCertificate(caller, arn, signal, previous),
  );
}
