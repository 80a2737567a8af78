import { isDeepStrictEqual } from 'node:util';
import type { OpenAccess } from '../access/access.ts';
import { loadConfig } from '../config/load.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import type { Config } from '../model/config.ts';
import type { CheckStore } from '../store/store.ts';
import {
  type ConfigFile,
  isSameFile,
  lastingPath,
  mayBeEarlierRelease,
  presentPath,
  withEarlierLink,
} from './config-file.ts';
import {
  addressOf,
  type ClusterAddress,
  isAnotherCluster,
  type OwnedEntry,
  type Owner,
  ownerOf,
  storedOrigin,
} from './owner.ts';

/** The record in a state file by which a cluster is judged. */
export interface Claim {
  /** With the record's key and origin. */
  spec: ClusterSpec;
  owner?: Owner;
  /** Absent if the record is yet to be made. */
  entry?: OwnedEntry;
  /** The record was made with another credential. What only that could see would otherwise be unknown for good. */
  startsAnew?: boolean;
  /** The record is another file's, and is only read. */
  readOnly?: boolean;
}

export interface Claims {
  claims: Claim[];
  /** The entries of this file, with those that it had before it was moved. */
  owned: OwnedEntry[];
}

export interface Claimant {
  config: Config;
  file?: ConfigFile;
  openAccess: OpenAccess;
  store: Pick<CheckStore, 'load'>;
  /** An edited copy is being tried out, which should leave no second record of a cluster behind. */
  isTrial?: boolean;
}

/**
 * How a record of another file passes to this one.
 * - `file-moved`: this is that file, so its other records are this one's too.
 * - `cluster-moved`: that file no longer has the cluster.
 * - `shared`: this is a copy that judges alike and tells nobody new. The record stays the original's.
 */
type Passage = 'file-moved' | 'cluster-moved' | 'shared';

const isContext = ({ origin }: { origin: string }): boolean => origin === 'kubeconfig';

/** Finds each cluster's record. It writes nothing: a claim is stored by the cluster's next commit. */
export async function claimRecords(
  clusters: readonly ClusterSpec[],
  entries: readonly OwnedEntry[],
  claimant: Claimant,
): Promise<Claims> {
  const { file, openAccess, store } = claimant;
  const byKey = new Map(entries.map((entry) => [entry.key, entry]));
  const byName = new Map<string, OwnedEntry[]>();
  const activeFirst = entries.toSorted((a, b) => Number(Boolean(a.retiredAt)) - Number(Boolean(b.retiredAt)));
  for (const entry of activeFirst) byName.set(entry.name, [...(byName.get(entry.name) ?? []), entry]);
  const passageOf = passageFinder(claimant);
  const formerPaths = new Set<string | undefined>();
  const newKeys = new Set<string>();

  function claimContext(cluster: ClusterSpec): Claim {
    const key = firstKey([cluster.key], (each) => isContext(byKey.get(each) ?? cluster));
    return { spec: { ...cluster, key }, entry: byKey.get(key) };
  }

  async function claimConfigured(cluster: ClusterSpec): Promise<Claim> {
    const address = await addressOf(cluster.source, openAccess);
    const origin = storedOrigin(cluster.origin, file);
    const take = (entry: OwnedEntry): Claim => {
      const earlier = ownerOf(entry);
      const known = file && withEarlierLink(file, earlier.file?.path === file.path ? earlier.file : undefined);
      const owner = { ...(address.server ? address : { server: earlier.server, ca: earlier.ca }), file: known };
      return { spec: { ...cluster, key: entry.key, origin }, owner, entry };
    };
    const namesakes = (byName.get(cluster.name) ?? []).filter((entry) => !isContext(entry));

    const own = namesakes.filter((entry) => isSameFile(ownerOf(entry).file, file));
    const kept =
      own.find((entry) => ownerOf(entry).server === address.server) ??
      own.find((entry) => !isAnotherCluster(ownerOf(entry), address));
    if (kept) return take(kept);

    for (const entry of namesakes.filter((each) => !own.includes(each))) {
      const passage = await passageOf(entry, cluster, address);
      if (passage === 'shared') {
        return { spec: { ...cluster, key: entry.key, origin: entry.origin }, owner: entry.owner, entry };
      }
      if (passage === 'file-moved') formerPaths.add(ownerOf(entry).file?.path);
      if (passage) return take(entry);
    }

    const original = namesakes.find((entry) => !entry.retiredAt && ownerOf(entry).server === address.server);
    if (original && address.server && claimant.isTrial) {
      return { spec: { ...cluster, key: original.key }, entry: original, readOnly: true };
    }

    // A context that was tried out before it was configured. With a finding open, it stays with whoever watches it.
    const tried = byKey.get(`${cluster.name}@${address.server}`);
    if (tried && isContext(tried)) {
      const stored = await store.load(tried.key).catch(() => undefined);
      if (stored?.state.view.findings.length === 0) return { ...take(tried), startsAnew: true };
    }

    const choices = [cluster.key, `${cluster.name}@${file ? lastingPath(file) : 'pipe'}`];
    const key = firstKey(choices, (each) => !byKey.has(each) && !newKeys.has(each));
    newKeys.add(key);
    return { spec: { ...cluster, key, origin }, owner: { ...address, file } };
  }

  const claims: Claim[] = [];
  for (const cluster of clusters)
    claims.push(isContext(cluster) ? claimContext(cluster) : await claimConfigured(cluster));
  const owned = entries.filter((entry) => {
    const owner = ownerOf(entry).file;
    return file && owner && (isSameFile(owner, file) || formerPaths.has(owner.path));
  });
  return { claims, owned };
}

function firstKey(choices: string[], isFree: (key: string) => boolean): string {
  for (let index = 0; ; index++) {
    const key = choices[index] ?? `${choices.at(-1)}#${index + 2 - choices.length}`;
    if (isFree(key)) return key;
  }
}

function passageFinder({ config, file, openAccess }: Claimant) {
  const loaded = new Map<string, Config | undefined>();
  function configAt(path: string): Config | undefined {
    try {
      if (!loaded.has(path)) loaded.set(path, loadConfig(path));
    } catch {
      loaded.set(path, undefined);
    }
    return loaded.get(path);
  }

  return async (entry: OwnedEntry, cluster: ClusterSpec, { server }: ClusterAddress): Promise<Passage | undefined> => {
    const owner = ownerOf(entry);
    if (owner.server && server && owner.server !== server) return undefined;
    if (!owner.file) return 'cluster-moved';
    const isNextRelease = file !== undefined && !entry.owner && mayBeEarlierRelease(owner.file, file);
    const path = presentPath(owner.file);
    // A name alone is too little to take the file's other records by.
    if (!path) return isNextRelease || (server && server === owner.server) ? 'file-moved' : 'cluster-moved';

    const theirs = configAt(path);
    const listed = theirs?.clusters.find(({ name }) => name === cluster.name);
    const theirServer = listed && (await addressOf(listed.source, openAccess)).server;
    const pointsElsewhere = Boolean(theirServer && server && theirServer !== server);
    if (pointsElsewhere) return owner.server ? 'cluster-moved' : undefined;
    if (isNextRelease) return 'file-moved';
    if (!theirs) return undefined;

    const settings = settingsOf(theirs, cluster);
    if (!settings) return (owner.server ? owner.server === server : !entry.retiredAt) ? 'cluster-moved' : undefined;
    const isSameServer = server !== undefined && server === (owner.server ?? theirServer ?? server);
    const judgesAlike = isDeepStrictEqual(settings, settingsOf(config, cluster));
    const known = destinationsOf(theirs);
    const tellsNobodyNew = destinationsOf(config).every((one) => known.some((other) => isDeepStrictEqual(one, other)));
    return isSameServer && judgesAlike && tellsNobodyNew ? 'shared' : undefined;
  };
}

/** What a configuration says of a cluster, but for the way into it. Undefined if it does not have it. */
function settingsOf({ clusters, discover }: Config, { name, origin }: ClusterSpec): object | undefined {
  const listed = clusters.find((cluster) => cluster.name === name);
  return listed ? { ...listed, source: undefined } : discover.find(({ id }) => id === origin)?.settings;
}

function destinationsOf({ notify }: Config): unknown[] {
  return [notify.sns, notify.snsJson, ...notify.webhooks].filter(Boolean);
}
