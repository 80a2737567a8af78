import type { Area } from './area.ts';
import type { Certificate, Chain, KeyFamily } from './certificate.ts';
import type { Arrival, ProfileName } from './cluster.ts';
import type { Outcome } from './failure.ts';
import type { Metrics } from './metrics.ts';
import type { Probed, ProbeId, ProbeResult } from './probe.ts';
import type { ProbeSchedule } from './probe-schedule.ts';
import type { ReportedSignals } from './reported.ts';
import type { Duration, Instant } from './time.ts';
import type { BundleObservation } from './trust.ts';

export type RouteName = 'direct' | 'port-forward';

/** What is wrong with the private key beside a certificate. */
export type KeyFault = 'mismatch' | 'unreadable';

/** A chain in an object of the cluster, such as a Secret. */
export interface StoredChain {
  /** `namespace/name`. */
  location: string;
  /** The object's own name. */
  name: string;
  chain: Probed<Chain>;
  keyFault?: KeyFault;
  /** What else keeps it from being served, while an object of the cluster refers to it. */
  fault?: 'missing' | 'no-certificate' | 'lacks-name';
  /** The latest moment at which it can have changed, where the cluster records that truthfully. */
  writtenAt?: Instant;
}

/** The CAs that some clients trust. */
export interface TrustBundle {
  /** For people: where it was read. */
  location: string;
  /** Empty where the clients use their system's CAs. */
  certificates: Certificate[];
}

/** What a server showed in one handshake. */
export interface Answer {
  /** The name or IP address that was asked for. */
  serverName?: string;
  /** The only family of keys that was offered, if the offer was limited. */
  onlyFamily?: KeyFamily;
  /** As it was sent. */
  chain: Chain;
  /** OpenSSL's code for why it would refuse the chain, given the CAs of the certificate's `trust`. */
  verifyError?: string;
  /** The subjects of the CAs whose clients it accepts. Absent if it asked for no client certificate. */
  clientCas?: string[] | 'unreadable';
}

export interface ServedChains {
  /** The replica's key, or the address of a balancer. */
  key: string;
  name: string;
  node?: string;
  /** A balancer, whose answers come from replicas that cannot be told apart. */
  sampled?: boolean;
  /** Each distinct answer, over all of the certificate's names. */
  answers: Probed<Answer[]>;
  /** Present if it is not asked in every check, so that the answers may be those of an earlier one. */
  schedule?: ProbeSchedule;
  /** The schedule that it had until this check asked it. */
  previousSchedule?: ProbeSchedule;
}

/** What a discoverer says about a certificate that a workload should serve or use. */
export interface DeclaredCertificate {
  /** For people. Unique among those of its discoverer. */
  name: string;
  usage: 'serving' | 'client';
  arrival: Arrival;
  /** All replicas are meant to serve the same one. */
  shared: boolean;
  source?: StoredChain;
  copies: StoredChain[];
  /** The list that decides which certificate a name gets. A change to it arrives by rollout. */
  sniConfig?: { hash: string; writtenAt?: Instant };
  /** The probes without which this certificate is not found, or is found with no names to ask for. */
  dependsOn: ProbeId[];
  /** What its clients trust, where that is known. */
  trust?: (Outcome<TrustBundle> & { probe?: ProbeId }) | 'kubeconfig';
  /** It need not have the name that it was asked for by. */
  anyName?: boolean;
  /** A replica may not have it. One that answers with a certificate of another name is left out. */
  optional?: boolean;
  /** A new one on a node means that all of that node's certificates were renewed. */
  renewsNode?: boolean;
  /** Each process makes its own when it starts, so a new one is no rotation. */
  madeAtStart?: boolean;
  /** Only its Secrets are followed. It is not what its component shows to the apiserver. */
  storedOnly?: boolean;
  /** The namespace of whoever owns it, if that is not the workload's. */
  namespace?: string;
  /**
   * Replicas only have the source at hand, and nothing says that they serve it. Then a replica is stale only with
   * what the source held before, or with an older leaf of the same names and issuer.
   */
  onlyMounted?: boolean;
  /** Other sources that claim its names. What they hold is right as well. */
  alternatives?: StoredChain[];
  /** Hosts of such sources that could not be read. A leaf that has one of them may be theirs. */
  unreadHosts?: string[];
  /** By a replica's name, what its spec shows that would keep it from ever seeing a new certificate. */
  neverUpdated?: Record<string, 'subPath' | 'env'>;
  /** A stale replica is a warning until what it serves is near its end. Otherwise it is critical at once. */
  staleIsWarning?: boolean;
}

export interface CertificateObservation extends DeclaredCertificate {
  /** Unique in the cluster, and the same from check to check. */
  id: string;
  component: string;
  area: Area;
  served: ServedChains[];
  /** The id under which its remedies are, if that is not its own. */
  remediesOf?: string;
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
}

/** What discoverers read about the cluster as a whole. An area adds keys of its own, which only its own rules read. */
export interface ClusterSignals extends ReportedSignals {
  bundles?: BundleObservation[];
  /** By node, the minor version of its kubelet. */
  kubeletMinors?: Record<string, number>;

  lifetimes?: Lifetimes;
}

/** The server that the kubeconfig names. */
export interface KubeconfigServer {
  url?: string;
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
  /** The cluster's clock minus ours. */
  clockOffset?: Duration;
  probes: ProbeResult[];
  /** The probes that were not made. Each says why. */
  skipped: ProbeResult[];
  certificates: CertificateObservation[];
  components: ComponentObservation[];
  /** Absent if the kubeconfig could not be read. */
  server?: KubeconfigServer;
  /** By a certificate's SHA-256, the `keyId` that made its signature, where a certificate with that key was seen. */
  signers: Record<string, string>;
  nodes: Record<string, NodeObservation>;
  /** `moved` is absent where the leader's counter could not be read. */
  canary?: Probed<{ handled: boolean; moved?: boolean; leader?: string }>;
  credential?: { kind: string; notBefore: Instant; notAfter: Instant };
}
