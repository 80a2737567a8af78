import { suggestion } from '../shared/input/nearest.ts';
import type { ClusterIdentity } from '../shared/model/cluster.ts';
import { InputError } from '../shared/model/errors.ts';
import { coversCluster } from '../shared/model/silence.ts';
import { listed, shellWord } from '../shared/model/text.ts';
import type { SelectionFlags } from './flags.ts';

type Named = Pick<ClusterIdentity, 'name' | 'labels'>;

export const isSelection = ({ cluster, label }: SelectionFlags): boolean => Boolean(cluster || label);

export const isSelected = (cluster: Named, flags: SelectionFlags): boolean =>
  coversCluster({ clusters: flags.cluster, labels: flags.label }, cluster);

/** A name or label that matches nothing is a mistake, never an empty success. `place` is where was looked. */
export function refuseMisses(clusters: readonly Named[], flags: SelectionFlags, place: string): void {
  const names = new Set(clusters.map(({ name }) => name));
  for (const name of flags.cluster ?? []) {
    if (names.has(name)) continue;
    const hint = suggestion(name, [...names], 'clusters');
    throw new InputError(`${place} has no cluster named ${shellWord(name)}; ${hint}`);
  }
  if (flags.label && !clusters.some((cluster) => isSelected(cluster, flags))) {
    const labels = listed(Object.entries(flags.label).map((pair) => shellWord(pair.join('='))));
    throw new InputError(`${place} has no ${flags.cluster ? 'such ' : ''}cluster with ${labels}.`);
  }
}
