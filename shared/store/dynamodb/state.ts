import assert from 'node:assert/strict';
import type { ClusterIdentity } from '../../model/cluster.ts';
import { StoreError } from '../../model/errors.ts';
import { printable } from '../../model/text.ts';
import { stateFormatInTable } from '../migrations/table-format.ts';
import { joinState, splitState } from '../state-parts.ts';
import { parseState } from '../state-text.ts';
import type { ClusterSnapshot, LoadOptions } from '../store.ts';
import { partitionOf, TABLE_SHAPE } from '../table-shape.ts';
import { ATTEMPTS, backOff } from './failure.ts';
import { bodyText, type Item, keyOf, numeric, packText } from './item.ts';
import type { Table } from './table.ts';

/*
 * A state's part is named `VERSION.TOKEN.HASH`, for the commit that wrote it, and is never changed. A commit refers
 * only to its own parts and to those of the version before. So a part that is no newer than the head, and that the
 * head's state does not use, will never be used again, and anyone may delete it at any time.
 */
const PART_PREFIX = 'state#';
const versionOf = (name: string): number => Number.parseInt(name, 10);
const hashOf = (name: string): string => name.slice(name.lastIndexOf('.') + 1);

/** The names of a cluster's parts, and the digest of its summary, as they were at one version of its head. */
export interface PartInventory {
  version: number;
  inUse: string[];
  present: string[];
  summaryDigest?: string;
}

export interface EncodedState {
  text: string;
  format: number;
}

export function clusterPartition(key: string): string {
  return partitionOf(TABLE_SHAPE.partitions.clusters, key);
}

/** A role that may write one partition must not speak for another cluster. In a table, a cluster's name is its key. */
export function isInOwnPartition({ pk }: Item, { key, name }: ClusterIdentity): boolean {
  return name === key && pk?.S === clusterPartition(key);
}

/** Undefined if the state was last written by an earlier release, which leaves the head's `summary` as it was. */
export function summaryDigestIn({ summary, stateVersion }: Item): string | undefined {
  const [version, digest] = summary?.S?.split(':') ?? [];
  return version === stateVersion?.N ? digest : undefined;
}

export async function readSnapshot(
  table: Table,
  key: string,
  options?: LoadOptions,
): Promise<{ snapshot: ClusterSnapshot; inventory: PartInventory } | undefined> {
  // A query is not a snapshot. A commit that lands during it shows as versions that differ, or as a missing part.
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    if (attempt > 0) await backOff(attempt);
    const found = await table.all(clusterPartition(key), 'head', `${PART_PREFIX}~`);
    const items = new Map(found.map((item) => [item.sk?.S ?? '', item]));
    const [head, root] = [items.get('head'), items.get('state')];
    if (!head && !root) return undefined;
    if (!head || !root || head.stateVersion?.N !== root.version?.N) continue;
    const textOf = (name: string): string | undefined => {
      const part = items.get(PART_PREFIX + name);
      return part && table.decoding(part, () => bodyText(part));
    };
    const joined = table.decoding(root, () => joinState(bodyText(root), textOf));
    if (!joined) continue;
    const present = [...items.keys()].flatMap((sort) => sort.split(PART_PREFIX)[1] ?? []);
    const { state, format } = table.decoding(root, () => parseState(joined.text, options));
    table.decoding(root, () => assert(isInOwnPartition(root, state.identity)));
    const snapshot: ClusterSnapshot = { head: table.unpack(head), state };
    const summaryDigest = summaryDigestIn(head);
    if (!summaryDigest || format < stateFormatInTable(await table.stateFormat(), snapshot)) snapshot.migrated = true;
    return {
      snapshot,
      inventory: { version: Number(head.version?.N), inUse: joined.names, present, summaryDigest },
    };
  }
  throw new StoreError(
    `The table ${printable(table.name)} has a head and a state for ${printable(key)} that do not belong together, or ` +
      `a part of that state is missing. Delete the items "head", "state" and "state#…" of ${clusterPartition(key)} ` +
      'to start this cluster afresh.',
  );
}

/** The item `state`, the parts that must be written before it, and the names of all the parts that it uses. */
export function stateItems(
  key: string,
  { text, format }: EncodedState,
  { version, token, reusable }: { version: number; token: string; reusable: string[] },
): { root: Item; newParts: Item[]; inUse: string[] } {
  const partition = clusterPartition(key);
  const byHash = new Map(reusable.map((name) => [hashOf(name), name]));
  const { root, parts } = splitState(text, (hash) => byHash.get(hash) ?? `${version}.${token}.${hash}`);
  return {
    root: { ...packText(partition, 'state', root), format: numeric(format), version: numeric(version) },
    newParts: [...parts]
      .filter(([name]) => !byHash.has(hashOf(name)))
      .map(([name, part]) => packText(partition, PART_PREFIX + name, part)),
    inUse: [...parts.keys()],
  };
}

/** The keys of the parts that no state can use any more. */
export function unusedParts(key: string, { version, inUse, present }: PartInventory): Item[] {
  const used = new Set(inUse);
  return present
    .filter((name) => versionOf(name) <= version && !used.has(name))
    .map((name) => keyOf(clusterPartition(key), PART_PREFIX + name));
}
