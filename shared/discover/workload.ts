import type { Permission } from '../kube/permission.ts';
import type { Area } from '../model/area.ts';
import type { Certificate } from '../model/certificate.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import { DECLARED } from '../model/entry.ts';
import type { Failure, Outcome } from '../model/failure.ts';
import type { IssuedLeaves, LeafHolder } from '../model/issued-leaves.ts';
import type {
  ClusterSignals,
  ComponentSignals,
  Container,
  DeclaredCertificate,
  Membership,
  RouteName,
} from '../model/observation.ts';
import type { ProbeId, ReplicaRef } from '../model/probe.ts';
import type { Remedies } from '../model/remedy.ts';
import type { Renewer } from '../model/renewer.ts';
import type { DeclaredClientCas } from '../model/trust.ts';
import type { Route } from '../net/dial.ts';
import type { ConnectedContext, Probe, ProbeContext } from './context.ts';
import type { Profile } from './distributions/profile.ts';

/** Turns a cluster's objects into workloads, and declares the permissions that this needs. */
export interface Discoverer {
  /** Part of its certificates' ids, so changing it makes them new certificates. */
  name: string;
  area: Area;
  /**
   * - `components` finds the cluster's own components. The certificate of the kubeconfig's server counts as one of
   *   theirs, and their nodes are read.
   * - `trusted` reads what administrators write. Like `components` it runs first, and all its replicas are asked.
   * - `untrusted` reads what tenants can write. It runs after those, and its replicas are asked when they are due.
   */
  kind: 'components' | 'trusted' | 'untrusted';
  /** It finds trust bundles and no workloads. */
  onlyBundles?: boolean;
  /** Its servers log each handshake, so they are asked in turn however few they are. */
  logsHandshakes?: boolean;
  /**
   * Never fails: each read is a probe, which carries its own failure. For an untrusted discoverer, `earlier` gives the
   * workloads of those that come before it, so that it can leave their sockets to them.
   */
  discover(context: ProbeContext, earlier?: () => Promise<Workload[]>): Promise<Discovered>;
  /** What it needs on any cluster of this profile. */
  permissions(spec: ClusterSpec, profile: Profile): Permission[];
  /** The same, with the names that only the cluster can tell. Its reads are recorded as probes. */
  permissionsIn?(context: ConnectedContext): Promise<Permission[]>;
}

export interface Discovered {
  /** Each is probed as soon as it is known. */
  workloads: (Workload | Promise<Workload>)[];
  signals?: Promise<ClusterSignals>;
  /**
   * Of an untrusted discoverer: reads counters that stand in for replicas which were not seen. `seen` gives the
   * components of which every replica has answered. A check calls it once, and `wait` never does.
   */
  readCounters?(seen: Promise<ReadonlySet<string>>): Promise<ClusterSignals>;
  /** For findings about the cluster as a whole. */
  remedies?: Remedies;
}

/** Anything that serves certificates. */
export interface Workload {
  /** Workloads with one name are shown as one component. */
  component: string;
  namespace?: string;
  membership: Membership;
  /** The user named it, so no failure to reach a replica is excused. */
  configured?: boolean;
  replicas: Replica[];
  /** Where its replicas are pods: the `podPortKey` of each, also of those that are not asked. */
  podPorts?: string[];
  certificates: PlannedCertificate[];
  /** Renews those of its certificates whose renewer is not known. */
  renewer?: Renewer;
  /** Lists transient replicas anew, to tell one that has just gone from one that is down. */
  listAgain?(): Promise<Replica[]>;
  /** How many handshakes each name gets, where one address can stand for several servers. The default is one. */
  samples?: number;
  /** A socket may hold an RSA and an ECDSA certificate, so each is asked for. */
  bothKeyFamilies?: boolean;
  /** Without this a replica gets handshakes and nothing else. With `if-any`, it may turn out to have no metrics. */
  metrics?: 'expected' | 'if-any';
  /** An API path that serves the metrics of a hidden replica. */
  hiddenMetricsPath?: string;
  /** If no replica can be reached, the kubeconfig's server is sampled in their place. */
  behindKubeconfigServer?: boolean;
  /** If no replica can be reached, the address that its clients use is sampled in their place. */
  published?: { name: string; route: RouteOption };
  signals?: Promise<ComponentSignals>;
  remedies: Remedies;
}

/** Replicas that come and go are remembered as one. */
export function workloadKey({ component, namespace = '' }: Pick<Workload, 'component' | 'namespace'>): string {
  return `${component}/${namespace}/*`;
}

export type ReplicaList = Pick<Workload, 'replicas' | 'podPorts' | 'listAgain' | 'renewer'>;

/** A route to one replica, or the reason that it may not be tried. */
export type RouteOption = { name: RouteName } & Outcome<Route>;

export interface Replica {
  ref: ReplicaRef;
  /** Its pod's name, or else its address. */
  name: string;
  node?: string;
  /** `host:port`. */
  address?: string;
  /** What is asked for where a certificate has no server name. */
  host?: string;
  /** The probe of the list that it was found in. */
  listedBy?: ProbeId;
  /** In the order in which they are tried. */
  routes: RouteOption[];
  /** The application protocols that its handshakes offer. */
  protocols?: string[];
  container?: Container;
  /** With no container: changes whenever the cluster shows that it may serve something else. */
  version?: string;
  electionOff?: boolean;
  /** Another workload has this server as a replica. Here it is only asked for its certificates. */
  duplicate?: boolean;
  /** It has only just started, and nothing checked that it listens before it was called ready. */
  mayNotListenYet?: boolean;
  /** A mesh's sidecar takes its direct connections, and may answer in its place. */
  hasSidecar?: boolean;
  /** What the cluster says is the cause, if its port is open and the handshake fails. */
  ifHandshakeFails?: Failure;
}

/** A certificate whose stored forms have been read, and whose replicas are still to be asked. */
export interface PlannedCertificate extends DeclaredCertificate {
  /** The names to ask for. None for a certificate that is not served. */
  serverNames: (string | undefined)[];
  /** It is served, but no replica is asked for it in this observation. */
  unasked?: boolean;
  /** Set by the probe for a workload that is past its limit: only this many of the replicas are asked for it. */
  mostReplicas?: number;
  /** Where many tenants share the replicas, a failed handshake for its names is this probe's and not the replica's. */
  ownProbe?: Probe;
  /** Its replicas start without it, as a proxy does without one tenant's. Otherwise a bad key keeps them from starting. */
  notNeededAtStart?: boolean;
  /** Its handshakes are made only for the CAs that they name, so the judge does not get it as a certificate. */
  asksForClientCas?: DeclaredClientCas;
  /** Where its servers choose between several sources: gives the one to follow, once their leaves are known. */
  sourceFor?(served: readonly Certificate[]): Promise<ChosenSource>;
  /** Of a `signing` certificate: the pods that have its leaves. */
  issues?: Pick<IssuedLeaves, 'life'> & { holders: PlannedHolder[] };
  remedies: Remedies;
}

export interface PlannedHolder extends LeafHolder {
  /** How its leaf is asked for. Absent if it cannot be asked now. Few are asked, so this is worked out only for those. */
  handshake?(): Pick<Replica, 'routes' | 'protocols' | 'host'>;
}

export type ChosenSource = Pick<PlannedCertificate, 'expected' | 'binding' | 'renewer' | 'remedies'>;

/** What holds for a served certificate, unless its discoverer knows more. */
export const SERVING_DEFAULTS = {
  usage: 'serving',
  arrival: 'reload',
  binding: DECLARED,
  renewer: { kind: 'unknown' },
  mustHaveName: false,
  staleSeverity: 'warning',
} as const satisfies Partial<PlannedCertificate>;
