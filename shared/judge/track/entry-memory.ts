import type { CertificateEntry } from '../../model/entry.ts';
import type { CertificateMemory, RotationMemory } from '../../model/memory.ts';
import type { EarlierEntries } from './entries.ts';

/** What was remembered of an entry's server groups. At the check before they may have been in other entries. */
export interface EntryPast {
  /** The memory of all of them as one. */
  memory: CertificateMemory | undefined;
  /** The earlier entries whose history this one continues. None if it has a new name. */
  continued: CertificateMemory[];
}

export function pastOf(
  { name, servers }: CertificateEntry,
  earlier: EarlierEntries,
  names: ReadonlySet<string>,
): EntryPast {
  const known = [...new Set(servers.flatMap(({ id }) => earlier.entryOf(id) ?? []))];
  const namesake = known.find((each) => each.name === name);
  // One whose name is still shown has only lost a group to this entry.
  const continued = namesake ? known.filter((each) => each.name === name || !names.has(each.name)) : [];
  const main = namesake ?? known[0];
  if (!main || known.length === 1) return { memory: main, continued };

  const clocks = known.flatMap((each) => Object.entries(each.clocks)).sort(([, a], [, b]) => b.at - a.at);
  const agreeing = continued.filter(({ current }) => current?.sha256 === main.current?.sha256);
  const memory = {
    ...main,
    // Of two clocks for one key, the earlier comes last and stays.
    clocks: Object.fromEntries(clocks),
    servers: Object.assign({}, ...known.map((each) => each.servers)),
    sniConfig: known.find(({ sniConfig }) => sniConfig)?.sniConfig,
    rotation: slowestOf(agreeing.flatMap(({ rotation }) => rotation ?? [])),
  };
  return { memory, continued };
}

function slowestOf(rotations: readonly RotationMemory[]): RotationMemory | undefined {
  return rotations.toSorted((a, b) => Number(b.staleNow) - Number(a.staleNow) || b.staleAfter - a.staleAfter)[0];
}
