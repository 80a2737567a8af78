import { createHash } from 'node:crypto';
import type { OpenAccess } from '../access/access.ts';
import type { ClusterSource } from '../model/cluster.ts';
import type { FleetEntry } from '../model/head.ts';
import { SECOND } from '../model/time.ts';
import type { CheckStore } from '../store/store.ts';
import type { ConfigFile } from './config-file.ts';

/** Where a cluster is. Empty if its kubeconfig cannot be read. */
export interface ClusterAddress {
  /** The API's URL or, for a source in AWS, that source. */
  server?: string;
  /** A digest of the kubeconfig's CA. */
  ca?: string;
}

/** Whose a cluster's record is, in a state file that several configurations may share. */
export interface Owner extends ClusterAddress {
  /** Absent for a kubeconfig's context, and for a configuration that came through a pipe or the library. */
  file?: ConfigFile;
}

export interface OwnedEntry extends FleetEntry {
  owner?: Owner;
}

/** The stored origin ends with the file. In an entry from version 0.1, that is all that is known of its owner. */
const FILE_IN_ORIGIN = / of ((?:\/|[A-Za-z]:\\|\\\\).*)$/s;

export const storedOrigin = (origin: string, file: ConfigFile | undefined): string =>
  file ? `${origin} of ${file.path}` : origin;

export const configuredOrigin = ({ origin }: FleetEntry): string => origin.replace(FILE_IN_ORIGIN, '');

export function ownerOf({ owner, origin }: OwnedEntry): Owner {
  const [, path] = FILE_IN_ORIGIN.exec(origin) ?? [];
  return owner ?? (path ? { file: { path } } : {});
}

/** It contacts nothing and runs no plugin. */
export async function addressOf(source: ClusterSource, openAccess: OpenAccess): Promise<ClusterAddress> {
  if (source.type !== 'kubeconfig') return { server: JSON.stringify(Object.entries(source).sort()) };
  try {
    const { server, ca } = await openAccess(source, AbortSignal.timeout(5 * SECOND));
    return { server, ...(ca && { ca: createHash('sha256').update(ca).digest('hex').slice(0, 16) }) };
  } catch {
    return {};
  }
}

/** A cluster may get a new URL, or a new CA. With both at once it is another cluster. */
export function isAnotherCluster(a: ClusterAddress, b: ClusterAddress): boolean {
  return a.server !== b.server && a.ca !== undefined && b.ca !== undefined && a.ca !== b.ca;
}

/** A store that keeps the owner in each entry that is written. */
export function keepingOwners(store: CheckStore, entries: readonly OwnedEntry[]): CheckStore {
  const owners = new Map(entries.map(({ key, owner }) => [key, owner]));
  return {
    load: (key) => store.load(key),
    silences: (endingAfter) => store.silences(endingAfter),
    commit(commit) {
      const entry: OwnedEntry | undefined = commit.entry && { ...commit.entry, owner: owners.get(commit.key) };
      return store.commit({ ...commit, entry });
    },
  };
}
