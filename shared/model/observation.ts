import type { Area, OptionalArea } from './area.ts';
import type { Certificate, Chain, KeyFamily } from './certificate.ts';
import type { Arrival, ProfileName } from './cluster.ts';
import type { Binding, Expected } from './entry.ts';
import type { Outcome } from './failure.ts';
import type { IssuedLeaves } from './issued-leaves.ts';
import type { Metrics } from './metrics.ts';
import type { Negotiated } from './negotiated.ts';
import type { Probed, ProbeId, ProbeResult } from './probe.ts';
import type { ProbeSchedule } from './probe-schedule.ts';
import type { Renewer } from './renewer.ts';
import type { Severity } from './rules.ts';
import type { Duration, Instant } from './time.ts';
import type { BundleObservation, ClientCaObservation } from './trust.ts';
import type { Vantage } from './vantage.ts';

export type RouteName = 'direct' | 'port-forward';

/** What is wrong with the private key beside a certificate. */
export type KeyFault = 'mismatch' | 'unreadable' | 'absent';

/** A chain in an object of the cluster, such as a Secret. */
export interface StoredChain {
  /** `namespace/name`. */
  location: string;
  /** The object's own name. */
  name: string;
  /** Its key in the object, if that is not the usual one. */
  key?: string;
  chain: Probed<Chain>;
  keyFault?: KeyFault;
  /** Those of its Secret, which can show who made it. */
  labelKeys?: string[];
  /** Those of the `ca.crt` beside it, or of its request's CA. No server sends them, and they need not have signed it. */
  cas?: Certificate[];
  /** What else keeps it from being used, while an object of the cluster refers to it. */
  fault?: 'missing' | 'no-certificate' | 'lacks-name' | 'unanchored';
  /** The latest moment at which it can have changed, where the cluster records that truthfully. */
  writtenAt?: Instant;
}

/** The CAs that some clients trust. */
export interface TrustBundle {
  /** For people: where it was read. */
  location: string;
  /** Empty where the clients use their system's CAs. */
  certificates: Certificate[];
  /** The latest moment at which it can have changed, where the cluster records that truthfully. */
  writtenAt?: Instant;
}

/** What clients outside the cluster are taken to trust. */
export interface KnownRoots {
  /** Those of `extraCas`, and the public roots that some certificate of this check names as its issuer. */
  certificates: Certificate[];
  /** Those of `extraCas`. */
  extra: Certificate[];
}

/** What a server showed in one handshake. */
export interface Answer {
  /** The name or IP address that was asked for. */
  serverName?: string;
  /** The only family of keys that was offered, if the offer was limited. */
  onlyFamily?: KeyFamily;
  /** As it was sent. */
  chain: Chain;
  /** One for a handshake, and several where equal answers were joined. It does not tell two answers apart. */
  negotiated?: Negotiated[];
  /** OpenSSL's code for why it would refuse the chain, given the CAs of the certificate's `trust`. */
  verifyError?: string;
  /** The subjects of the CAs whose clients it accepts. Absent if it asked for no client certificate. */
  clientCas?: string[] | 'unreadable';
  /**
   * Of a `signing` certificate, whose `chain` starts with the CA: the server's own leaf. With `renewedBy` it gets no new leaf
   * when it loads a CA, so it may have loaded another since.
   */
  ownLeaf?: { notBefore: Instant; renewedBy?: Instant };
}

export interface ServedChains {
  /** The replica's key, or the address of a balancer. */
  key: string;
  name: string;
  node?: string;
  /** `host:port`. */
  address?: string;
  /** A balancer, whose answers come from replicas that cannot be told apart. */
  sampled?: boolean;
  /** Each distinct answer, over all of the certificate's names. */
  answers: Probed<Answer[]>;
  /** Present if it is not asked in every check, so that the answers may be those of an earlier one. */
  schedule?: ProbeSchedule;
  /** The schedule that it had until this check asked it. */
  previousSchedule?: ProbeSchedule;
}

/**
 * - Of a `stored-only` one, only the Secrets are followed. It is not what its component shows to the apiserver.
 * - A `signing` one is a CA that its servers load. A handshake shows it as the issuer of the server's own leaf.
 * - A `root` is a CA in a bundle that clients trust.
 */
export type Usage = 'serving' | 'client' | 'stored-only' | 'signing' | 'root';

export function isCaUsage(usage: Usage): boolean {
  return usage === 'signing' || usage === 'root';
}

/** What a discoverer says about a certificate that a workload should serve or use. */
export interface DeclaredCertificate {
  /** For people. Unique among those of its discoverer. */
  name: string;
  usage: Usage;
  arrival: Arrival;
  expected: Expected;
  binding: Binding;
  renewer: Renewer;
  /** Its clients refuse it if it lacks the name that it is asked for by. */
  mustHaveName: boolean;
  /** Of a stale replica. A warning becomes critical when what the replica serves is near its end. */
  staleSeverity: Severity;
  /** The list that decides which certificate a name gets. A change to it arrives by rollout. */
  sniConfig?: { hash: string; writtenAt?: Instant };
  /** The probes without which this certificate is not found, or is found with no names to ask for. */
  dependsOn: ProbeId[];
  /**
   * What its clients trust, where that is known. With `public` they trust the `KnownRoots`, and may also trust a
   * private CA that rotawatch was not told of.
   */
  trust?: (Outcome<TrustBundle> & { probe?: ProbeId }) | 'kubeconfig' | 'public';
  /** Of a proxy's host: the port at which clients ask for it, unless that is the proxy's port for HTTPS. */
  unusualPort?: number;
  notAsked?: NotAsked;
  /** A sentence on a change that its owner has asked for, and that has not reached its source. */
  pendingChange?: string;
  /** The namespace of whoever owns it, if that is not the workload's. */
  namespace?: string;
}

/**
 * `fixed` replicas each have a place, and their absence is news. `transient` ones come and go, and are dropped as
 * soon as a list lacks them. `listed` ones are addresses, such as those in the configuration.
 */
export type Membership = 'fixed' | 'transient' | 'listed';

/** Why some or all of a certificate's servers were not asked for it. */
export type NotAsked =
  | { why: 'no-servers' | 'limit' }
  /** Something should serve it, on a port that is not known. `gap` is the probe that says so. */
  | { why: 'no-port'; gap: ProbeId };

/** What one area found of a certificate on one workload. The judge joins those of one source into an entry. */
export interface CertificateObservation extends DeclaredCertificate {
  /** Unique in the cluster, and the same from check to check. */
  id: string;
  component: string;
  area: Area;
  membership: Membership;
  namedByUser: boolean;
  served: ServedChains[];
  /** Of a `signing` certificate. */
  issued?: IssuedLeaves;
}

export interface Termination {
  exitCode: number;
  /** Read from the log's tail, which is not kept because it can hold secrets. */
  why: 'unauthorized' | 'apiserver-away' | 'other';
}

export interface Container {
  id?: string;
  configHash?: string;
  revision?: string;
  image?: string;
  restartCount: number;
  ready: boolean;
  running: boolean;
  startedAt?: Instant;
  /** How long the kubelet now waits between restarts. */
  backOff?: Duration;
  lastTermination?: Termination;
}

export interface ReplicaObservation {
  key: string;
  name: string;
  node?: string;
  /** The probe of its handshakes. */
  probe: ProbeId;
  /** It is one of pods that come and go, so its restarts are shown and not judged. */
  transient?: boolean;
  container?: Container;
  route?: RouteName;
  metrics?: Probed<Metrics>;
  /** It was started with `--leader-elect=false`. */
  electionOff?: boolean;
  /** It answered 401 to the token that the API accepted. */
  refusedToken?: boolean;
  /** It answered 401 to the client certificate that the API accepted. */
  refusedCertificate?: boolean;
  /** It was verified and completed a handshake, and then failed to serve its metrics. */
  metricsBroken?: boolean;
}

/** One version of a component's pods, which an operator rolls out. */
export interface Revision {
  number: number;
  /** For people. */
  reason: string;
  createdAt: Instant;
  /** For each change that caused it, the words that may be the name of the changed object. */
  changes: string[][];
  trigger: 'upgrade' | 'redeployment' | 'other';
}

/** What a component shows besides its replicas. */
export interface ComponentSignals {
  lease?: Probed<{ holder: string; expiresAt: Instant }>;
  /** Changes whenever the operator moves a node to another revision. */
  nodeRevisions?: string;
  /** The latest one. */
  revision?: Revision;
  /** It reads its client certificate only when it starts. */
  readsAtStart?: boolean;
}

export interface ComponentObservation extends ComponentSignals {
  name: string;
  area: Area;
  replicas: ReplicaObservation[];
}

export interface NodeObservation {
  /** Cordoned, not ready, or being updated by the distribution. */
  updating: boolean;
  ready: boolean;
  /** When `ready` last changed. */
  changedAt?: Instant;
}

/** How a distribution dates and renews the certificates of its control plane. */
export interface Lifetimes {
  /** Some of its releases give each leaf its CA's `notBefore`. */
  mayCopyNotBefore?: boolean;
  /** It renews a leaf only when this much is left. */
  leftAtRenewal?: Duration;
  /** What it renews with no upgrade, restart or command. */
  renews?: 'leaves' | 'leaves-and-cas';
}

/** What discoverers read about the cluster as a whole. An area adds keys of its own, which only its own rules read. */
export interface ClusterSignals {
  bundles?: BundleObservation[];
  /** The keys of replicas that name the client CAs which they started with, while they accept those of their file. */
  namesOutdatedCas?: ReadonlySet<string>;
  lifetimes?: Lifetimes;
  /** By name, when each node that the cluster's owner keeps up to date joined. Absent where nodes are not listed. */
  nodesJoinedAt?: Record<string, Instant>;
}

/** The server that the kubeconfig names. */
export interface KubeconfigServer {
  url?: string;
  /** The server group and the location under which a certificate is followed that only this server shows. */
  followedAs?: { group: string; location: string };
  /** The kubeconfig's CAs and the extra ones. */
  trust: TrustBundle;
  /** Each distinct answer that it gave for its own name. */
  answers: Answer[];
  /** The kubeconfig's clients verify nothing. */
  insecure?: boolean;
  /** Read only where they give the ends of certificates, and no apiserver could be asked. */
  metrics?: Probed<Metrics>;
}

/** All that one check saw. Its times are by the cluster's clock. */
export interface Observation extends ClusterSignals {
  profile?: ProfileName;
  vantage?: Vantage;
  /** With `cover: auto`, the areas that are on. */
  listableAreas?: OptionalArea[];
  /** The cluster's clock minus ours. */
  clockOffset?: Duration;
  probes: ProbeResult[];
  /** The probes that were not made. Each says why. */
  skipped: ProbeResult[];
  certificates: CertificateObservation[];
  clientCas?: ClientCaObservation[];
  components: ComponentObservation[];
  /** Absent if the kubeconfig could not be read. */
  server?: KubeconfigServer;
  /** Present if the `trust` of some certificate is `public`. */
  knownRoots?: KnownRoots;
  /** By a certificate's SHA-256, the `keyId` that made its signature, where a certificate with that key was seen. */
  signers: Record<string, string>;
  nodes: Record<string, NodeObservation>;
  /** `moved` is absent where the leader's counter could not be read. */
  canary?: Probed<{ handled: boolean; moved?: boolean; leader?: string }>;
  credential?: { kind: string; notBefore: Instant; notAfter: Instant };
}
