import type { Area, Ownership } from './area.ts';
import type { Certificate } from './certificate.ts';
import type { Arrival } from './cluster.ts';
import type { ServedChains } from './observation.ts';
import type { Probed, ProbeId } from './probe.ts';
import type { Remedy } from './remedy.ts';
import type { Instant } from './time.ts';
import type { ExpectedMemory, LocationMemory } from './tracked.ts';

/** The CAs in one object of the cluster. */
export interface StoredBundle {
  /** For people, and unique among a bundle's copies. */
  location: string;
  namespace?: string;
  certificates: Probed<Certificate[]>;
  /** Skipped if its object opts out. Only a copy that a list has found can. */
  optOutProbe?: ProbeId;
  /** The latest moment at which it can have changed, where the cluster records that truthfully. */
  writtenAt?: Instant;
  /** Of a copy that a process made of the source when it started. It then has at most its `certificates`. */
  readAt?: Instant;
  /** How to bring a copy up to date, where no controller does. */
  update?: Remedy;
}

/** A trust bundle, from its source to its copies. */
export interface BundleObservation {
  /** Unique in the cluster, and the same from check to check. */
  id: string;
  name: string;
  component: string;
  area: Area;
  /** Without one, the copies are compared with each other. */
  source?: StoredBundle;
  copies: StoredBundle[];
  copiesFoundBy: 'name' | 'list';
  /** A copy may rightly hold more than the source. */
  copiesMayKeep?: boolean;
  /**
   * `verifies-apiservers` is what pods trust when they call the API. `published-by-apiservers` has the apiservers'
   * client CAs as its source.
   */
  role?: 'verifies-apiservers' | 'published-by-apiservers';
  /** The id of the CA whose leaves its holders verify. */
  signingCertificate?: string;
  /** The probes without which its copies are not found. */
  dependsOn: ProbeId[];
  /** What to do about a copy that is behind. */
  remedy: Remedy;
}

/** What an object says of the CAs whose clients a proxy accepts for some hosts. */
export interface DeclaredClientCas {
  /** Each is a name or a wildcard. `all` includes those of other owners. */
  hosts: string[] | 'all';
  /** Absent where it may not be read. The replicas are then compared with each other. */
  source?: StoredBundle;
  /** Subjects that a replica may rightly name besides those of the source. */
  mayAlsoName: string[];
}

/** The client CAs that one owner has declared on one proxy, and what its replicas answered for one of those hosts. */
export interface ClientCaObservation extends DeclaredClientCas, Ownership {
  id: string;
  name: string;
  component: string;
  arrival: Arrival;
  dependsOn: ProbeId[];
  served: ServedChains[];
}

/** A CA in a list. A handshake shows only subjects, so there the id is made from the subject. */
export interface CaRef {
  id: string;
  subject: string;
}

export type TrustStage = 'source' | 'copy' | 'replica';

/** What the judge remembers of a bundle, or of the client CAs of a component's replicas. */
export interface TrustMemory extends ExpectedMemory<{ id: string }> {
  /** Each distinct list once, by a digest. The other fields refer to it. */
  lists: Record<string, CaRef[]>;
  /** By replica key or location. */
  locations: Record<string, LocationMemory<{ id: string }, TrustStage>>;
  /** The keys of the locations that lack or keep a CA. */
  behind: string[];
  /** The last list on which all agreed, and the one before that. */
  agreed?: string;
  agreedBefore?: string;
  /** When a location last caught up while others stayed behind. */
  steppedAt?: Instant;
}

/** The CAs of a source, copy or replica have changed, or it has fallen behind or caught up. */
export interface TrustEvent extends Ownership {
  type: 'trust';
  /** The bundle's name, or `client CAs of` a component. */
  bundle: string;
  component: string;
  holder: string;
  stage: TrustStage;
  /** A digest of the whole list. `from` is absent at first sight, and `to` when the location has gone. */
  from?: string;
  to?: string;
  /** Subjects, cut to a few. `cas` are those that it has now. */
  cas: string[];
  added: string[];
  removed: string[];
  behind: boolean;
}
