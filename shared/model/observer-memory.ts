import type { OptionalArea } from './area.ts';
import type { Certificate } from './certificate.ts';
import type { ProfileName } from './cluster.ts';
import type { Failure } from './failure.ts';
import type { SecretCasMemory } from './issuer-bundle.ts';
import type { Answer, Revision, RouteName } from './observation.ts';
import type { Instant } from './time.ts';

export interface FailedRoute {
  failure: Failure;
  /** It is not tried first before this. */
  retryAt: Instant;
  /** It failed by a timeout. */
  slow: boolean;
  /** The port refused, and its workload had never answered. A digest of all that could end the refusal. */
  refusedAs?: string;
}

/** What the observer knows of a replica with a fixed place, or of all the replicas of a workload whose pods come and go. */
export interface KnownReplica {
  node?: string;
  /** It has completed a handshake at some time. */
  answered: boolean;
  /** It has served metrics at some time. */
  servedMetrics: boolean;
  /** Of an apiserver whose `/metrics` worked when it was last due: whether `/metrics/slis` can stand in for that. */
  slis?: 'served' | 'refused';
  /** The server name under which the last check could send it the client certificate. */
  scrapedAs?: string;
  /** Of pods that come and go: when the youngest that has answered was started, by the cluster's clock. */
  newestStart?: Instant;
  /** No check has listed it since. */
  unlistedSince?: Instant;
}

/** Its chain is given by short fingerprints. What it negotiated is in `NegotiatedMemory`. */
export type CachedAnswer = Omit<Answer, 'chain' | 'negotiated'> & { chain: string[] };

/** What was negotiated for one answer of one server, each as its `negotiatedText`. */
export interface RecentlyNegotiated {
  /** Absent while the address is taken to have several servers that differ. */
  current?: string;
  /** The others, each with the last day on which it was seen, counted from 1970. */
  lastDays: Record<string, number>;
}

/** An answer's key is a digest of its certificate, its server, the name that was asked for and its leaf. */
export interface NegotiatedMemory {
  /** By what was negotiated, the keys of the answers that never had anything else. */
  unchanged: Record<string, string[]>;
  changed: Record<string, RecentlyNegotiated>;
}

/** The last answers of the replicas that are not asked in every check. */
export interface HandshakeCache {
  /** By certificate and replica. `since` is its schedule's, and is absent while every check asks it. */
  replies: Record<string, { digest: string; route: RouteName; since?: Instant; answers: CachedAnswer[] }>;
  /** By short fingerprint. `signer` is the `keyId` that made its signature. */
  certificates: Record<string, Omit<Certificate, 'pem'> & { signer?: string }>;
}

export interface IssuedRequests {
  /** By namespace, then by the name of the Certificate. `certificate` and `ca` refer to `certificates`. */
  byNamespace: Record<
    string,
    Record<string, { revision: number; signedAt?: Instant; certificate: string[]; ca: string[] }>
  >;
  /** The base64 of each one's DER, by a digest. */
  certificates: Record<string, string>;
}

/** What the observer keeps between checks. The judge never reads it, and the observer reads nothing else. */
export interface ObserverMemory {
  observedBefore: boolean;
  /** The last check could send the client certificate to the kubeconfig's server. */
  serverTookClient: boolean;
  profile?: { name: ProfileName; server: string };
  /** With `cover: auto`, the areas that the credential could list at some time. They stay on. */
  listableAreas?: OptionalArea[];
  /** The components whose pods could be listed at some time. */
  podsListed: string[];
  /** By replica key. */
  replicas: Record<string, KnownReplica>;
  /** By replica key, the routes that failed. */
  routes: Record<string, Partial<Record<RouteName, FailedRoute>>>;
  /** By component. A revision's reason never changes. */
  revisions: Record<string, Revision>;
  /** By certificate id, the latest fingerprints that its Secret held, the newest first. */
  vouched: Record<string, string[]>;
  /** For each sampled address and certificate, a digest of what was stored and served. */
  sampled: Record<string, string>;
  handshakes: HandshakeCache;
  negotiated?: NegotiatedMemory;
  /** For each handshake or replica that was due and was not asked, the first check that left it out. */
  waitingSince: Record<string, Instant>;
  /** By name, what is known of large lists, so that a check reads only what has changed or can matter. A full read drops it. */
  lists?: Record<string, unknown>;
  /** The periods of the full reads are counted from this. */
  fullReadsFrom?: Instant;
  /** For each controller that is recognised by what tenants can imitate, the namespace in which it was last found. */
  chosenNamespaces?: Record<string, string>;
  /** The servers behind Services that the area `workloads` left to another area. It still does while that area is hidden. */
  leftToOtherAreas?: string[];
  /** The ports of Services whose webhook has opted out, for a check that does not read the webhooks. */
  ignoredWebhooks?: string[];
  /** Which hand-made `ca.crt` a leaf of its Secret has verified against. */
  secretCas?: SecretCasMemory;
  /** The requests that show what cert-manager's Secrets hold. cert-manager deletes one as soon as the next exists. */
  issuedRequests?: IssuedRequests;
  /** By signing certificate whose servers do not answer: the CA that its leaves show, as PEM, and the first such leaf's dates. */
  signersInLeaves?: Record<string, { pem: string; notBefore: Instant; notAfter: Instant }>;
  /** By ARN or DNS name, a digest of what AWS last said of a certificate or a load balancer. */
  awsReadings?: Record<string, string>;
  /** Digests of the hosts that no object declares to have TLS, and that their load balancer has had a certificate for. */
  hostsWithTls?: string[];
  /** By the name of a certificate for which several on a load balancer are right: the one that was last served. */
  servedArns?: Record<string, string>;
}

export function emptyObserverMemory(): ObserverMemory {
  return {
    observedBefore: false,
    serverTookClient: false,
    podsListed: [],
    replicas: {},
    routes: {},
    revisions: {},
    vouched: {},
    sampled: {},
    handshakes: { replies: {}, certificates: {} },
    waitingSince: {},
  };
}
