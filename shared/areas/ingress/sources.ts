import pLimit from 'p-limit';
import type { ConnectedContext } from '../../discover/context.ts';
import { renewerOf } from '../../discover/renewals.ts';
import { sourceOf } from '../../discover/secret-source.ts';
import { unreadSource } from '../../discover/stored.ts';
import { readCertificates } from '../../input/certificates.ts';
import { qualifiedName } from '../../kube/resources/secrets.ts';
import type { Chain } from '../../model/certificate.ts';
import type { Renewer } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import { LIMITS } from '../../model/limits.ts';
import type { StoredChain } from '../../model/observation.ts';
import { API_PROBE } from '../../model/probe.ts';
import { AREA, type Claim } from './claim.ts';

/** One certificate of one proxy, with all the claims that refer to it. */
export interface Claimed {
  name: string;
  namespace: string;
  /** The oldest first. */
  claims: [Claim, ...Claim[]];
  source: StoredChain | undefined;
  renewer: Renewer;
}

type Unread = Omit<Claimed, 'source' | 'renewer'>;

/** Equal for the claims that refer to one certificate. */
export function certificateKey({ owner, secret, inline }: Claim): string {
  if (inline) return `${owner.namespace} ${inline.pem}`;
  return secret ? qualifiedName(secret) : 'default';
}

const READS_AT_ONCE = 24;

/** Takes the claims of one proxy, the oldest first. */
export async function readSources(context: ConnectedContext, claims: readonly Claim[]): Promise<Claimed[]> {
  const inTurn = await context.once('ingress/reads', async () => pLimit(READS_AT_ONCE));
  const certificates = [...groupBy(withDefaultResolved(claims), certificateKey).values()].map(claimedBy);
  const reading = namespacesInTurn(certificates).map(async (certificate) => ({
    ...certificate,
    source: await inTurn(() => sourceFor(context, certificate)),
    renewer: await renewerFor(context, certificate),
  }));
  return Promise.all(reading);
}

/** A host gets the default certificate only if no claim brings another for it. */
function withDefaultResolved(claims: readonly Claim[]): Claim[] {
  const bringsOwn = ({ secret, inline }: Claim): boolean => secret !== undefined || inline !== undefined;
  const taken = new Set(claims.filter(bringsOwn).flatMap(({ hosts }) => hosts));
  return claims.map((claim) => {
    if (bringsOwn(claim)) return claim;
    const hosts = claim.hosts.filter((host) => !taken.has(host));
    return { ...claim, hosts, secret: claim.proxy.defaultSecret, unpermitted: true };
  });
}

function claimedBy(claims: [Claim, ...Claim[]]): Unread {
  const [{ proxy, owner, secret, inline }] = claims;
  if (inline) return { name: `Route ${qualifiedName(owner)}`, namespace: owner.namespace, claims };
  if (secret) return { name: qualifiedName(secret), namespace: secret.namespace, claims };
  return { name: `default of ${proxy.component}`, namespace: proxy.namespace, claims };
}

/** Each namespace's first, then each one's second. If time runs out, it does so for the namespace that has most. */
function namespacesInTurn(certificates: readonly Unread[]): Unread[] {
  return [...groupBy(certificates, ({ namespace }) => namespace).values()]
    .flatMap((own) => own.map((certificate, turn) => ({ certificate, turn })))
    .sort((a, b) => a.turn - b.turn)
    .map(({ certificate }) => certificate);
}

async function renewerFor(context: ConnectedContext, { claims }: Unread): Promise<Renewer> {
  const [{ secret, inline }] = claims;
  if (!secret || inline) return { kind: 'unknown' };
  return renewerOf(context, secret, { inUse: true, dependsOn: claims.flatMap(({ dependsOn }) => dependsOn) });
}

async function sourceFor(context: ConnectedContext, { name, claims }: Unread): Promise<StoredChain | undefined> {
  const [{ owner, secret, inline, dependsOn }] = claims;
  const isReferredTo = claims.some(({ unpermitted }) => !unpermitted);
  if (!inline) return secret && sourceOf(context, secret, AREA, isReferredTo);
  try {
    const chain = readCertificates(inline.pem).map(({ certificate }) => certificate);
    const value = chain.slice(0, LIMITS.chainLength) as Chain;
    const probe = dependsOn.at(-1) ?? API_PROBE;
    return { location: name, name: owner.name, chain: { probe, value }, writtenAt: inline.writtenAt };
  } catch {
    // The router refuses such a Route, and its status says so.
    return unreadSource({ location: name, name: owner.name });
  }
}
