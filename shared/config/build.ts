import { parseArn } from '../aws/arn.ts';
import { balancerRoleName } from '../aws/names.ts';
import type { Caller } from '../aws/sts.ts';
import { type ClusterSource, clusterSpec, type Policy } from '../model/cluster.ts';
import type {
  Account,
  CheckerPod,
  ClusterSettings,
  Config,
  ConfiguredCluster,
  Discovery,
  Placement,
} from '../model/config.ts';
import { InputError } from '../model/errors.ts';
import { RULE_IDS } from '../model/rules.ts';
import { coversCluster } from '../model/silence.ts';
import { byText } from '../model/text.ts';
import { accountsCalled } from './cross-check.ts';
import type { LocalFiles } from './local-files.ts';
import type { WrittenCluster, WrittenConfig, WrittenDiscovery } from './schema.ts';
import type { WrittenSettings } from './settings-schema.ts';

/** Merges the fleet's settings into each cluster of a file that has passed every check. */
export function buildConfig(written: WrittenConfig, files: LocalFiles): Config {
  const { id, accounts = [], maintenance = [], concurrency, state, reportSchedule } = written;
  const { key, name, source, origin, ...builtIn } = clusterSpec({ name: '', source: { type: 'kubeconfig' } });
  // Until a cluster has a name and labels, every window may apply. Whoever names it narrows them.
  const defaults = merged({ ...builtIn, policy: { ...builtIn.policy, maintenance } }, written, files);

  function placed(entry: WrittenCluster | WrittenDiscovery): [ClusterSettings, Placement, Account | undefined] {
    const [account] = accountsCalled(entry.account, accounts);
    const settings = { ...merged(defaults, entry, files), ...(entry.aws && { aws: withCaller(entry.aws, account) }) };
    if (!account) return [settings, {}, undefined];
    return [
      { ...settings, policy: { ...settings.policy, interval: account.interval } },
      { stack: account.name, ...(entry.network && { network: entry.network }) },
      account,
    ];
  }

  function cluster(entry: WrittenCluster): ConfiguredCluster {
    const [settings, placement, account] = placed(entry);
    const source = sourceOf(entry, account, files);
    const windows = maintenance.filter((window) =>
      coversCluster(window, { name: entry.name, labels: settings.labels }),
    );
    return {
      key: entry.name,
      name: entry.name,
      origin: 'config',
      ...accountAndRegion(source.type === 'eks' ? source : {}, account),
      source,
      ...settings,
      endpoints: (entry.endpoints ?? []).map((endpoint) => withCaRead(endpoint, files)),
      policy: { ...settings.policy, maintenance: windows },
      ...placement,
      ...(entry.inCluster && { inCluster: withBalancerRole(entry.inCluster, source, account) }),
    };
  }

  function discovery(entry: WrittenDiscovery): Discovery {
    const [settings, placement, account] = placed(entry);
    const id = (...parts: (string | undefined)[]): string => [placement.stack, ...parts].filter(Boolean).join(':');
    if (entry.eks) {
      const eks = withCaller(entry.eks, account);
      const tags = Object.entries(eks.tags).map(([name, value]) => `${name}=${value}`);
      return {
        type: 'eks',
        id: id('eks', eks.region, eks.roleArn?.split(':')[4], tags.sort(byText).join(',')),
        ...eks,
        settings: { ...settings, ...accountAndRegion(eks, account) },
        ...placement,
      };
    }
    const secrets = inRegion(entry.secretsManager as { prefix: string }, '', account);
    return {
      type: 'secretsManager',
      id: id('secretsManager', secrets.region, secrets.prefix),
      ...secrets,
      settings: { ...settings, ...accountAndRegion({}, account) },
      ...placement,
    };
  }

  return {
    ...(id && { id }),
    clusters: (written.clusters ?? []).map(cluster),
    discover: (written.discover ?? []).map(discovery),
    notify: {
      ...written.notify,
      webhooks: (written.notify?.webhooks ?? []).map((webhook) => withCaRead(webhook, files)),
      email: written.notify?.email ?? [],
    },
    ...(reportSchedule && { reportSchedule }),
    maintenance,
    defaults,
    ...(concurrency && { concurrency }),
    ...(state && { state: files.path(state) }),
    accounts,
  };
}

/**
 * A pod may not assume the role of its `eks`, which can open other clusters. With Pod Identity the deploy already has a
 * stack in the cluster's account, and so can make a role there that reads only load balancers.
 */
function withBalancerRole(pod: CheckerPod, source: ClusterSource, watcher: Account | undefined): CheckerPod {
  if (!watcher || source.type !== 'eks' || pod.oidcIssuer) return pod;
  const arn = parseArn(source.roleArn ?? '');
  if (!arn || arn.account === watcher.id) return pod;
  const roleArn = `arn:${arn.partition}:iam::${arn.account}:role/${balancerRoleName(watcher)}`;
  return { ...pod, aws: withCaller({ region: source.region ?? watcher.region, roleArn }, watcher) };
}

function withCaRead<T extends { ca?: string }>(
  { ca, ...rest }: T,
  files: LocalFiles,
): Omit<T, 'ca'> & { ca?: string[] } {
  return { ...rest, ...(ca && { ca: casIn(ca, files) }) };
}

function casIn(written: string, files: LocalFiles): string[] {
  const pems = files.cas(written);
  if (pems instanceof InputError) throw pems;
  return pems;
}

function merged(base: ClusterSettings, own: WrittenSettings, files: LocalFiles): ClusterSettings {
  const { canary: inherited, ...rest } = base;
  const canary = own.canary ?? inherited;
  const cas = (own.extraCas ?? []).flatMap((written) => casIn(written, files));
  const rules: Policy['rules'] = { ...base.policy.rules };
  for (const id of RULE_IDS) if (own.rules?.[id]) rules[id] = { ...rules[id], ...own.rules[id] };
  return {
    ...rest,
    labels: { ...base.labels, ...own.labels },
    profile: own.profile ?? base.profile,
    cover: own.cover ?? base.cover,
    ...(own.ingressClasses && { ingressClasses: own.ingressClasses }),
    ...(own.namespaces && { namespaces: own.namespaces }),
    extraCas: [...new Set([...base.extraCas, ...cas])],
    ...(canary && { canary }),
    ...(own.kubeletMetrics !== undefined && { kubeletMetrics: own.kubeletMetrics }),
    skip: [...new Set(own.skip ?? base.skip)],
    timeout: own.timeout ?? base.timeout,
    policy: {
      grace: { ...base.policy.grace, ...own.grace },
      rules,
      overrides: [...base.policy.overrides, ...(own.overrides ?? [])],
      accept: [...base.policy.accept, ...(own.accept ?? [])],
      strict: own.strict ?? base.policy.strict,
      hibernates: own.hibernates ?? base.policy.hibernates,
      recordOnly: own.recordOnly ?? base.policy.recordOnly,
      interval: own.interval ?? base.policy.interval,
      maintenance: base.policy.maintenance,
    },
  };
}

function sourceOf(entry: WrittenCluster, account: Account | undefined, files: LocalFiles): ClusterSource {
  const { secretsManager, parameter, eks, kubeconfig } = entry;
  const context = entry.context === undefined ? {} : { context: entry.context };
  if (secretsManager)
    return { type: 'secretsManager', ...inRegion(secretsManager, secretsManager.id, account), ...context };
  if (parameter) return { type: 'parameter', ...inRegion(parameter, parameter.name, account), ...context };
  if (eks) return { type: 'eks', ...withCaller(eks, account) };
  // The current context of whoever runs a command with a fleet's file is seldom this cluster.
  if (entry.inCluster && account && !kubeconfig && !entry.context) return { type: 'pod' };
  return { type: 'kubeconfig', ...(kubeconfig && { path: files.path(kubeconfig) }), ...context };
}

/** A laptop also assumes the role where the function does. */
function withCaller<T extends object>(eks: T, account: Account | undefined): T & Caller {
  const placed: T & Caller = inRegion(eks, '', account);
  const isElsewhere = account && placed.roleArn && placed.region !== account.region;
  return isElsewhere ? { ...placed, watcherRegion: account.region } : placed;
}

/** The region is spelled out, so that a laptop looks where the function does. */
function inRegion<T extends object>(source: T, name: string, account: Account | undefined): T & { region?: string } {
  const region = (name.startsWith('arn:') && name.split(':')[3]) || account?.region;
  return { ...(region && { region }), ...source };
}

/** An EKS cluster says where it is. Any other is taken to be where it is watched from. */
function accountAndRegion(
  eks: { region?: string; roleArn?: string },
  watcher: Account | undefined,
): { account?: string; region?: string } {
  const account = eks.roleArn?.split(':')[4] ?? watcher?.id;
  const region = eks.region ?? watcher?.region;
  return { ...(account && { account }), ...(region && { region }) };
}
