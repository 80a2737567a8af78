import { parseArn } from '../aws/arn.ts';
import type { Config, ConfiguredCluster, Discovery, Placement } from '../model/config.ts';
import type { FleetEntry } from '../model/head.ts';
import { coversCluster } from '../model/silence.ts';
import { discover, type Found, type Listing } from './discover.ts';
import { nameChooser } from './names.ts';

export type FleetConfig = Pick<Config, 'clusters' | 'discover' | 'maintenance'>;

export interface Fleet {
  clusters: ConfiguredCluster[];
  /** The discoveries whose clusters may not all be in `clusters`. */
  failed: { id: string; cause: string }[];
}

export interface ListOptions {
  /** Only what this account's stack watches. */
  stack?: string;
  /** The table's list of clusters, by which a discovered cluster keeps its name when a namesake appears. */
  known?: readonly FleetEntry[];
  signal?: AbortSignal;
}

const LABEL_TAG = 'rotawatch:label:';
const RECORD_ONLY_TAG = 'rotawatch:record-only';

/** The configured clusters, then the discovered ones. A discovery that fails does not stop the others. */
export async function listFleet(config: FleetConfig, { stack, known = [], signal }: ListOptions = {}): Promise<Fleet> {
  const watched = (each: Placement): boolean => stack === undefined || each.stack === stack;
  const configured = config.clusters.filter(watched);
  const listings = await Promise.all(config.discover.filter(watched).map((each) => discover(each, signal)));

  const isNew = notYetListedFilter(configured);
  for (const listing of listings) listing.found = listing.found.filter(isNew);
  const chooseName = nameChooser(configured, listings, known);
  const discovered = listings.flatMap((listing) =>
    listing.found.flatMap((found) => {
      const name = chooseName(found, listing.discovery.id);
      if (name !== undefined) return specOf(found, name, listing.discovery, config);
      listing.failure ??= `Other clusters are named ${found.name} and ${found.longName}, so ${found.arn} has no name.`;
      return [];
    }),
  );
  return { clusters: [...configured, ...discovered].map(withProfile), failed: listings.flatMap(failureOf) };
}

function withProfile(cluster: ConfiguredCluster): ConfiguredCluster {
  return cluster.profile === 'auto' && cluster.source.type === 'eks' ? { ...cluster, profile: 'eks' } : cluster;
}

function failureOf({ discovery, failure }: Listing): Fleet['failed'] {
  return failure === undefined ? [] : [{ id: discovery.id, cause: failure }];
}

/** A cluster that is configured, or was found by an earlier discovery, is watched once, with those settings. */
function notYetListedFilter(configured: readonly ConfiguredCluster[]): (found: Found) => boolean {
  const seen = new Set<string>();
  for (const { source, account } of configured) {
    if (source.type === 'secretsManager') {
      const arn = parseArn(source.id);
      const { region = '*', account: owner = '*' } = arn ?? { region: source.region, account };
      seen.add(`${region} ${owner} ${arn?.resource ?? `secret:${source.id}`}`);
    } else if (source.type === 'eks') {
      const owner = parseArn(source.roleArn ?? '')?.account ?? account ?? '*';
      seen.add(`${source.region ?? '*'} ${owner} cluster/${source.name}`);
    }
  }
  return ({ arn, source }) => {
    const { region, account, resource = '' } = parseArn(arn) ?? {};
    // A secret's full ARN ends in six random characters, which its name lacks.
    const resources = source.type === 'eks' ? [resource] : [resource, resource.replace(/-\w{6}$/, '')];
    const places = [`${region} ${account}`, `${region} *`, `* ${account}`, '* *'];
    if (seen.has(arn) || places.some((place) => resources.some((each) => seen.has(`${place} ${each}`)))) return false;
    seen.add(arn);
    return true;
  };
}

function specOf(found: Found, name: string, discovery: Discovery, { maintenance }: FleetConfig): ConfiguredCluster {
  const { settings, stack, network } = discovery;
  const { account, region } = parseArn(found.arn) ?? {};
  const tagged = Object.entries(found.tags)
    .filter(([key]) => key.startsWith(LABEL_TAG) && key.length > LABEL_TAG.length)
    .map(([key, value]) => [key.slice(LABEL_TAG.length), value]);
  const labels = { ...settings.labels, ...Object.fromEntries(tagged) };
  return {
    ...settings,
    key: name,
    name,
    labels,
    origin: discovery.id,
    account,
    region,
    source: found.source,
    policy: {
      ...settings.policy,
      recordOnly: settings.policy.recordOnly || found.tags[RECORD_ONLY_TAG] === 'true',
      maintenance: maintenance.filter((window) => coversCluster(window, { name, labels })),
    },
    ...(stack && { stack }),
    ...(network && { network }),
  };
}
