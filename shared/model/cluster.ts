import { type Area, areasIn, type Cover, coverNamed, type OptionalArea } from './area.ts';
import type { RuleId, RuleSettings, Severity } from './rules.ts';
import type { MaintenanceWindow } from './silence.ts';
import { type Duration, HOUR, type Instant, MINUTE, SECOND } from './time.ts';

export const PROFILE_NAMES = [
  'openshift',
  'hosted-openshift',
  'kubeadm',
  'rke2',
  'talos',
  'kops',
  'minikube',
  'k3s',
  'eks',
  'managed',
  'generic',
  'none',
] as const;
export type ProfileName = (typeof PROFILE_NAMES)[number];

export const CANARY_NAMESPACE = 'rotawatch';

export const APISERVER = 'kube-apiserver';
export const SCHEDULER = 'kube-scheduler';
export const CONTROLLER_MANAGER = 'kube-controller-manager';
export const CONTROL_PLANE_COMPONENTS: readonly string[] = [APISERVER, SCHEDULER, CONTROLLER_MANAGER];

/** A name that every apiserver's certificate has. */
export const IN_CLUSTER_NAME = 'kubernetes.default.svc';

export type Labels = Record<string, string>;

/** Where the way into a cluster comes from. */
export type ClusterSource =
  /** `path` is absolute. Without it the file is found as kubectl finds it. */
  | { type: 'kubeconfig'; path?: string; context?: string }
  | { type: 'secretsManager'; id: string; region?: string; context?: string }
  | { type: 'parameter'; name: string; region?: string; context?: string }
  /** The role is assumed in `watcherRegion`. `accessEntry` is false if the user has made the access entry. */
  | { type: 'eks'; name: string; region?: string; roleArn?: string; watcherRegion?: string; accessEntry?: boolean }
  /** Only the cluster's own pod has a way in. */
  | { type: 'pod' };

/** Where a cluster's load balancers are. The role is assumed in `watcherRegion`. */
export interface AwsSetting {
  region: string;
  roleArn?: string;
  watcherRegion?: string;
}

export interface Endpoint {
  name: string;
  component: string;
  secret?: { namespace: string; name: string; key: string };
  serverName?: string;
  /** `host:port`, with an IPv6 host in brackets. Empty with a `service`. */
  addresses: string[];
  /** Its ready pods are the replicas. `port` is the Service's, by name or number. */
  service?: { namespace: string; name: string; port?: string | number };
  /** False if each replica has a certificate of its own. */
  shared?: boolean;
  /** PEM certificates that its clients trust. */
  ca?: string[];
  starttls?: StartTls;
  proxyProtocol?: boolean;
  /** How a new certificate gets there, which picks the grace window. The default is `reload`. */
  arrival?: Arrival;
}

/** Says which pods serve an IngressClass or a GatewayClass, where they are not found by themselves. */
export interface IngressClassSetting {
  name: string;
  service: NonNullable<Endpoint['service']>;
  proxyProtocol?: boolean;
}

export const STARTTLS_PROTOCOLS = ['postgres', 'mysql'] as const;
export type StartTls = (typeof STARTTLS_PROTOCOLS)[number];

/** With `provider`, a cloud deploys it to servers of its own, in its own time. */
export type Arrival = 'reload' | 'rollout' | 'provider';

/** Things that a check tries by default, and that a user can tell it not to ask for. */
export const SKIPPABLE = ['secrets', 'client-secrets', 'port-forward', 'trust-bundles'] as const;
export type Skippable = (typeof SKIPPABLE)[number];

/** All that is given must match. In a namespace or a certificate's name, `*` stands for any text. */
export interface Selector {
  area?: Area[];
  namespace?: string[];
  certificate?: string[];
}

/** Gaps that the user does without. They do not make a cluster unknown. */
export interface Acceptance extends Selector {
  reason: string;
  component?: string[];
  until?: Instant;
}

/** Settings for some certificates and findings, in place of the cluster's. */
export interface Override extends Selector {
  severity?: Severity;
  grace?: Policy['grace'];
  rules?: Policy['rules'];
}

export interface Policy {
  /** A window that is set is exact. One that is not has its default, which shrinks for short-lived certificates. */
  grace: Partial<Record<Arrival, Duration>>;
  rules: Partial<Record<RuleId, RuleSettings>>;
  /** A later one wins. */
  overrides: Override[];
  accept: Acceptance[];
  /** A missing permission or route is unknown, not merely not covered. */
  strict: boolean;
  hibernates: boolean;
  /** Findings are recorded and no notice is raised. */
  recordOnly: boolean;
  /** The expected time between checks. A much longer one is recorded as a gap. */
  interval: Duration;
  /** The windows that apply to this cluster. */
  maintenance: MaintenanceWindow[];
}

export const NAMESPACE_PATTERN = /^(?=.{1,63}$)[-a-z0-9]*(\*[-a-z0-9]*){0,2}$/;

/** Which namespaces the areas look at. All that is given must hold. In a name, `*` stands for any text. */
export interface NamespaceChoice {
  include?: string[];
  exclude?: string[];
  /** A namespace must have all of these, and none of `excludeLabels`. */
  labels?: Labels;
  excludeLabels?: Labels;
}

/** Who a cluster is, in the table and in notices. */
export interface ClusterIdentity {
  /** Names its partition: the configured name or, with no configuration, `context@server`. */
  key: string;
  name: string;
  labels: Labels;
  /** What put it in the fleet: `config`, `kubeconfig`, or the id of the discovery that lists it. */
  origin: string;
  account?: string;
  region?: string;
  /** Present if its own pod reports to a stack's table. */
  checkedBy?: 'pod';
}

/** All that one check needs to know. Plain JSON without credentials, so it can travel in a queue. */
export interface ClusterSpec extends ClusterIdentity {
  source: ClusterSource;
  /** Without it, an `eks` source says where the load balancers are. */
  aws?: AwsSetting;
  profile: ProfileName | 'auto';
  endpoints: Endpoint[];
  cover: Cover;
  namespaces?: NamespaceChoice;
  ingressClasses?: IngressClassSetting[];
  /** PEM certificates to trust besides the kubeconfig's. */
  extraCas: string[];
  canary?: { namespace: string };
  /** Kubelets may be shown the credential, to read their metrics. */
  kubeletMetrics?: boolean;
  skip: Skippable[];
  /** The deadline for the whole cluster. */
  timeout: Duration;
  policy: Policy;
}

export const DEFAULT_GRACE: Record<Arrival, Duration> = {
  reload: 10 * MINUTE,
  rollout: 45 * MINUTE,
  provider: 6 * HOUR,
};

export const DEFAULT_POLICY: Policy = {
  grace: {},
  rules: {},
  overrides: [],
  accept: [],
  strict: false,
  hibernates: false,
  recordOnly: false,
  interval: 5 * MINUTE,
  maintenance: [],
};

/** A cluster with a default for all that is not given. */
export function clusterSpec(
  given: Pick<ClusterSpec, 'name' | 'source'> & Partial<Omit<ClusterSpec, 'policy'>> & { policy?: Partial<Policy> },
): ClusterSpec {
  return {
    key: given.name,
    labels: {},
    origin: 'config',
    profile: 'auto',
    endpoints: [],
    extraCas: [],
    skip: [],
    timeout: 30 * SECOND,
    ...given,
    cover: given.cover ?? 'auto',
    policy: { ...DEFAULT_POLICY, ...given.policy },
  };
}

/** Applies `--cover`. Its areas add to those that the configuration names. `auto` and `none` take their place. */
export function withCover<T extends ClusterSpec>(spec: T, flag: Cover | undefined): T {
  if (!flag) return spec;
  const { cover } = spec;
  if (flag === 'auto' || flag.length === 0 || cover === 'auto') return { ...spec, cover: flag };
  return { ...spec, cover: coverNamed([...cover, ...flag]) ?? flag };
}

/** The areas that are on if the credential may list everything. */
export function possibleAreas({ cover, profile }: Pick<ClusterSpec, 'cover' | 'profile'>): readonly OptionalArea[] {
  return cover === 'auto' && profile === 'none' ? [] : areasIn(cover);
}

export function identityOf(cluster: ClusterIdentity): ClusterIdentity {
  const { key, name, labels, origin, account, region, checkedBy } = cluster;
  return {
    key,
    name,
    labels,
    origin,
    ...(account && { account }),
    ...(region && { region }),
    ...(checkedBy && { checkedBy }),
  };
}
