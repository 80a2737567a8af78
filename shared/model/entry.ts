import type { Ownership } from './area.ts';
import type { Certificate } from './certificate.ts';
import type { Arrival } from './cluster.ts';
import type { CertificateObservation, StoredChain } from './observation.ts';
import type { Instant } from './time.ts';

/** A Secret is one entry, whichever areas find it. Its name and its owner are those of its first server group. */
export interface CertificateEntry extends Ownership {
  id: string;
  /** For people, and unique in the cluster. */
  name: string;
  component: string;
  servers: [ServerGroup, ...ServerGroup[]];
}

/** The servers of one workload that should serve an entry's certificate. Its `name` is the entry's. */
export interface ServerGroup extends CertificateObservation {
  /** The name that its discoverer gave it. */
  foundAs: string;
  /** Tells its findings from those of the entry's other groups. */
  subject: string;
  /** The id under which its remedies are. */
  remediesOf: string;
}

/**
 * Whether replicas are compared with each other. `peers-once-agreed` is for replicas that may each make their own
 * certificate: it is `none` until two of them were seen with the same leaf, and `peers` from then on.
 */
export type Sharing = 'peers' | 'peers-once-agreed' | 'none';

/** What says which certificate is the right one. */
export type Expected =
  /** A Secret or a Route. `otherwise` applies if it cannot be read and nothing is known of it. */
  | { from: 'source'; source: StoredChain; copies: StoredChain[]; otherwise: Sharing }
  /**
   * Each replica has its own. A new one from `node-files` means that all of that node's certificates were renewed. One
   * from `process-start` is made when the process starts, so a new one is no rotation. `issued` has, by replica, the
   * `notBefore` of the last certificate that is known to have been issued to it.
   */
  | {
      from: 'per-replica';
      origin: 'csr' | 'file' | 'node-files' | 'process-start';
      issued?: ReadonlyMap<string, Instant>;
    }
  | { from: Sharing };

/** Another source that claims a certificate's names. What it holds is right as well. */
export type OtherSource =
  | { kind: 'read'; leaf: Certificate }
  /** It could not be read, so any leaf that has this host may be its leaf. */
  | { kind: 'unread'; host: string };

/** By name, the replicas whose copy of a Secret cannot change. */
export type NeverUpdated = Record<string, 'subPath' | 'env'>;

/** What ties a workload's servers to a certificate. */
export type Binding = { otherSources: OtherSource[]; neverUpdated?: NeverUpdated } & (
  | /** An object or the configuration says that they serve it. Any other certificate is wrong. */ { kind: 'declared' }
  /** They may have it. A replica that answers with a certificate for another name is left out. */
  | { kind: 'inferred'; from: 'name' }
  /**
   * They mount the source. A replica is stale only with what the source held before, or with an older leaf for one of
   * its names.
   */
  | { kind: 'inferred'; from: 'mount' }
);

export const DECLARED: Binding = { kind: 'declared', otherSources: [] };
export const INFERRED_FROM_NAME: Binding = { kind: 'inferred', from: 'name', otherSources: [] };

type WithExpected = { expected: Expected };

/** With no source, the replicas are compared with each other. */
export function fromSource(source: StoredChain | undefined, copies: StoredChain[] = []): Expected {
  return source ? { from: 'source', source, copies, otherwise: 'peers' } : { from: 'peers' };
}

/** What a certificate's source is called in a sentence. */
export function sourceNoun(arrival: Arrival): string {
  return arrival === 'provider' ? 'source' : 'Secret';
}

export function declaredSource({ expected }: WithExpected): StoredChain | undefined {
  return expected.from === 'source' ? expected.source : undefined;
}

/** The source, and then its copies. */
export function storedChains({ expected }: WithExpected): StoredChain[] {
  return expected.from === 'source' ? [expected.source, ...expected.copies] : [];
}

export function sharingOf({ expected }: WithExpected): Sharing {
  if (expected.from === 'per-replica') return 'none';
  return expected.from === 'source' ? expected.otherwise : expected.from;
}

/** Whether all replicas should serve the same certificate. */
export function isShared(certificate: WithExpected): boolean {
  return sharingOf(certificate) === 'peers';
}

export function hasOrigin({ expected }: WithExpected, origin: 'csr' | 'node-files' | 'process-start'): boolean {
  return expected.from === 'per-replica' && expected.origin === origin;
}

export function isInferredFrom({ binding }: { binding: Binding }, from: 'name' | 'mount'): boolean {
  return binding.kind === 'inferred' && binding.from === from;
}

export function otherLeaves({ otherSources }: Binding): Certificate[] {
  return otherSources.flatMap((other) => (other.kind === 'read' ? other.leaf : []));
}

/** Those of these sources that could be read. */
export function asOtherSources(sources: readonly StoredChain[]): OtherSource[] {
  return sources.flatMap(({ chain }) => (chain.value ? { kind: 'read', leaf: chain.value[0] } : []));
}

/** Whether a socket may hold an RSA and an ECDSA certificate for it. */
export function hasOtherKeyFamily(certificate: WithExpected & { binding: Binding }): boolean {
  const family = declaredSource(certificate)?.chain.value?.[0].keyFamily;
  return otherLeaves(certificate.binding).some(({ keyFamily }) => keyFamily !== family);
}
