import { existsSync } from 'node:fs';
import { owns } from '../shared/fleet/owner.ts';
import { forgetCluster } from '../shared/fleet/retire.ts';
import { shellWord } from '../shared/model/text.ts';
import { defaultStateFile } from '../shared/store/open.ts';
import { loadConfiguration } from './configuration.ts';
import { withStores } from './stores.ts';

/**
 * For clusters that were given another credential, since what only the earlier one could see would be unknown for
 * good. A cluster with an open finding is left to the user. Gives a line to print for each that has a record.
 */
export async function startAnew(names: readonly string[], path: string): Promise<string[]> {
  const { config, file } = await loadConfiguration({ config: path });
  if (!existsSync(config.state ?? defaultStateFile())) return [];
  return withStores({ config: path }, { purpose: 'write', config }, async ([{ store }]) => {
    const lines: string[] = [];
    for (const entry of await store.fleet()) {
      const { name, key, retiredAt } = entry;
      if (retiredAt || !names.includes(name) || !owns({ config, file }, entry)) continue;
      if ((await store.load(key))?.state.view.findings.length) {
        lines.push('What only the earlier credential could see will be unknown until you run:');
        lines.push(`  rotawatch forget ${shellWord(name)} --config ${shellWord(path)}`);
      } else {
        await forgetCluster(entry, store);
        lines.push(`${name} starts anew with this credential. Its history is kept.`);
      }
    }
    return lines;
  });
}
