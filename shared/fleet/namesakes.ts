import { accessOpener } from '../access/open.ts';
import type { Config } from '../model/config.ts';
import type { Store } from '../store/store.ts';
import { claimRecords } from './claims.ts';
import { type ConfigFile, isSameFile } from './config-file.ts';
import { ownerOf } from './owner.ts';

/** The keys of the stored clusters that have the name of one of this configuration's, but belong to another. */
export async function namesakesOf(config: Config, file: ConfigFile | undefined, store: Store): Promise<Set<string>> {
  const entries = await store.fleet();
  const own = new Set(entries.filter((entry) => isSameFile(ownerOf(entry).file, file)));
  const names = new Set([...config.clusters, ...own].map(({ name }) => name));
  const others = entries.filter((entry) => names.has(entry.name) && entry.origin !== 'kubeconfig' && !own.has(entry));
  const contested = new Set(others.map(({ name }) => name));
  const { claims } = await claimRecords(
    config.clusters.filter(({ name }) => contested.has(name)),
    entries,
    { config, file, store, openAccess: accessOpener({ allowLocal: true }) },
  );
  const claimed = new Set(claims.map(({ spec }) => spec.key));
  return new Set(others.map(({ key }) => key).filter((key) => !claimed.has(key)));
}
