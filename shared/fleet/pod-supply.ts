import { isDeepStrictEqual } from 'node:util';
import type { ClusterIdentity, ClusterSpec } from '../model/cluster.ts';
import { coversCluster } from '../model/silence.ts';
import { withoutUndefined } from '../model/stored-json.ts';
import type { Instant } from '../model/time.ts';
import { CorruptItemError, ignoreCorrupt } from '../store/corrupt-items.ts';
import type { PodStore, SilenceStore } from '../store/store.ts';
import { onlyFor } from './pod-spec.ts';

/** Gives a pod its settings, if they have changed. Tells whether it had any before. */
export async function supplySettings(store: PodStore, spec: ClusterSpec): Promise<boolean> {
  const stored = await store.podSettings(spec.key).catch((error) => {
    if (!(error instanceof CorruptItemError)) throw error;
  });
  if (!isDeepStrictEqual(stored, withoutUndefined(spec))) await store.putPodSettings(spec);
  return stored !== undefined;
}

/** Brings a pod's copies of the silences up to date. A pod may not read the fleet's, which speak of other clusters. */
export async function supplySilences(
  store: PodStore & SilenceStore,
  cluster: ClusterIdentity,
  now: Instant,
): Promise<void> {
  const own = store.podSilences(cluster.key);
  // A silence is written before its copies. So in this order, a new copy is never taken for one that is left over.
  const copies = await own.silences(now, ignoreCorrupt);
  const silences = await store.silences(now, ignoreCorrupt);
  const wanted = silences.filter((each) => coversCluster(each, cluster)).map((each) => onlyFor(cluster, each));
  for (const silence of wanted) {
    if (!copies.some((copy) => isDeepStrictEqual(copy, silence))) await own.putSilence(silence);
  }
  for (const copy of copies) {
    if (!wanted.some(({ id }) => id === copy.id)) await own.putSilence({ ...copy, endsAt: now });
  }
}
