import { type ClusterSpec, possibleAreas } from '../model/cluster.ts';
import type { FleetEntry } from '../model/head.ts';
import type { ClusterSize } from '../model/work.ts';
import { LEAST_SHARE, WHOLE_SHARE } from './size.ts';

/** A cluster in a queue's message. It carries its stored size, so that its check need not read that. */
export type QueuedCluster = ClusterSpec & { size?: ClusterSize };

/** Clusters with thousands of endpoints must not take a message past what SQS allows. */
const BATCH_CHARACTERS = 256 * 1024;

/** Divides clusters into those that one invocation checks together. Each batch is one message. */
export function inBatches(specs: readonly ClusterSpec[], entries: ReadonlyMap<string, FleetEntry>): QueuedCluster[][] {
  const placed = specs.map((spec) => {
    const entry = entries.get(spec.key);
    const cluster: QueuedCluster = { ...spec, size: entry?.size };
    return { cluster, share: reservedShare(spec, entry), characters: JSON.stringify(cluster).length };
  });
  const batches: QueuedCluster[][] = [];
  const room = { share: 0, characters: 0 };
  for (const { cluster, share, characters } of placed.sort((a, b) => a.share - b.share)) {
    if (share > room.share || characters > room.characters) {
      batches.push([]);
      Object.assign(room, { share: WHOLE_SHARE, characters: BATCH_CHARACTERS });
    }
    batches.at(-1)?.push(cluster);
    room.share -= share;
    room.characters -= characters;
  }
  return batches;
}

function reservedShare(spec: ClusterSpec, entry: FleetEntry | undefined): number {
  if (entry?.size) return entry.size.isolated ? WHOLE_SHARE : entry.size.share;
  // An earlier release checked control planes in tens. One at a time, a large fleet's first round would be late.
  return entry && possibleAreas(spec).length === 0 ? LEAST_SHARE : WHOLE_SHARE;
}
