import type { AwsSetting, ClusterSpec, Labels } from './cluster.ts';
import type { NotifyConfig, Subscription } from './notify-config.ts';
import type { MaintenanceWindow } from './silence.ts';
import type { Duration } from './time.ts';

/** rotawatch.yaml, validated, with the fleet's settings merged into each cluster. Plain JSON. */
export interface Config {
  /** Names the owner of its records in a state file. Without it, the file's path does. */
  id?: string;
  clusters: ConfiguredCluster[];
  discover: Discovery[];
  notify: NotifyConfig;
  /** When a service sends the summary: `rate(…)`, `cron(…)` or `off`. */
  reportSchedule?: string;
  /** Every window of the file. Each cluster's policy holds those that apply to it. */
  maintenance: MaintenanceWindow[];
  /** The fleet's settings, for clusters that the command line takes from a kubeconfig's contexts. */
  defaults: ClusterSettings;
  concurrency?: number;
  /** Absolute path of the embedded database. */
  state?: string;
  /** One stack each. */
  accounts: Account[];
}

export type ClusterSettings = Omit<ClusterSpec, 'key' | 'name' | 'source' | 'origin'>;

/** Which stack watches a cluster, and from where. */
export interface Placement {
  /** The `name` of an account. With a single account it is filled in. */
  stack?: string;
  /** The `name` of one of that account's networks. */
  network?: string;
}

/** The pod that checks its own cluster, as the stack's role for it knows that pod. */
export interface CheckerPod {
  namespace: string;
  serviceAccount: string;
  /** The https URL of the cluster's issuer of tokens. With it the pod gets its role by IRSA, not by Pod Identity. */
  oidcIssuer?: string;
  /** For an EKS cluster in another account than its stack's: the generated role that reads load balancers there. */
  aws?: AwsSetting;
}

/** Where the chart puts its pod, unless it is told otherwise. */
export const DEFAULT_CHECKER_POD: CheckerPod = { namespace: 'rotawatch-system', serviceAccount: 'rotawatch-checker' };

export interface ConfiguredCluster extends ClusterSpec, Placement {
  /** This pod checks it and reports to the stack. No function does. */
  inCluster?: CheckerPod;
}

export type Discovery = Placement & {
  /** Stable across edits of other entries. It becomes the `origin` of the clusters that it finds. */
  id: string;
  settings: ClusterSettings;
} & (
    | { type: 'secretsManager'; prefix: string; region?: string }
    | { type: 'eks'; tags: Labels; region?: string; roleArn?: string; watcherRegion?: string }
  );

export interface Network {
  name: string;
  vpcId: string;
  subnetIds: string[];
  securityGroupIds: string[];
  /** Its functions can also reach IPv6 addresses. */
  ipv6?: boolean;
}

/** The warnings of synth that can be wrong, since the configuration does not show all that they depend on. */
export const ACKNOWLEDGEABLE_WARNINGS = ['no-route-to-pods'] as const;

export interface Account {
  /** Unique. The default is `<id>-<region>`. */
  name: string;
  id: string;
  region: string;
  /** An EventBridge Scheduler expression, `rate(…)` or `cron(…)`. */
  schedule: string;
  /** The longest time between two runs of that schedule. */
  interval: Duration;
  /** The daily summary's schedule. */
  reportSchedule: string;
  /** An existing topic to use instead of making one. */
  topicArn?: string;
  /** Make a second topic, for JSON. */
  jsonTopic: boolean;
  kmsKeyArn?: string;
  permissionsBoundary?: string;
  tags: Labels;
  networks: Network[];
  /** Subscriptions of this stack, besides the fleet's. */
  email: Subscription[];
  /** Who hears of rotawatch's own alarms. The default is every address that has no filter. */
  alarmEmail?: string[];
  /** An existing bucket that receives the daily HTML report. */
  reportBucket?: string;
  /** The most instances that each `check` function runs at once. By default it follows from the fleet. */
  checkConcurrency?: number;
  /** ARNs of the roles, users and whole accounts (`:root`) that may read the table. */
  tableReaders?: string[];
  /** Import findings into the Security Hub of this account and region. */
  securityHub?: boolean;
  /** Warnings that synth does not give for this stack. */
  acknowledge?: (typeof ACKNOWLEDGEABLE_WARNINGS)[number][];
}
