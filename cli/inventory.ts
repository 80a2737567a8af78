import pLimit from 'p-limit';
import { parseSearchTexts } from '../shared/input/search-text.ts';
import { InputError } from '../shared/model/errors.ts';
import type { Duration } from '../shared/model/time.ts';
import type { CurrentStatus } from '../shared/report/current-status.ts';
import { READERS, readCurrentStatus } from '../shared/report/fleet.ts';
import { INVENTORY_FORMATS } from '../shared/report/inventory-formats.ts';
import { selectInventory } from '../shared/report/inventory-selection.ts';
import { searchNotes } from '../shared/report/inventory-table.ts';
import { namesKubeconfig } from './configuration.ts';
import { isIncompleteOutput } from './exit-code.ts';
import type { ClusterFlags, OutputFlags, ScopeFlags, StoreFlags } from './flags.ts';
import { openOutput, say } from './output.ts';
import { narrowResults } from './scope.ts';
import { selectStored, withStores } from './stores.ts';

export type InventoryFlags = ClusterFlags &
  ScopeFlags &
  StoreFlags &
  OutputFlags<keyof typeof INVENTORY_FORMATS> & { find?: string[]; expiresWithin?: Duration };

const CLUSTERS_AT_ONCE = 32;

/** The last check's results, unless the flags ask for clusters or areas that it may not have seen. */
async function lastResults(flags: InventoryFlags): Promise<CurrentStatus[] | undefined> {
  if (namesKubeconfig(flags)) return undefined;
  const reading = withStores(flags, { purpose: 'read' }, async (stores) => {
    const listed = await selectStored(stores, flags, { retired: false });
    return pLimit(READERS).map(listed, async (cluster) => (await readCurrentStatus(cluster, Date.now())).currentStatus);
  });
  const { cover } = flags;
  if (!cover) return reading;
  const results = await reading.catch((error) =>
    error instanceof InputError && !flags.table ? [] : Promise.reject(error),
  );
  const isCovered = ({ areasOff, areasDenied = [] }: CurrentStatus): boolean =>
    areasOff?.every((area) => (cover === 'auto' ? areasDenied.includes(area) : !cover.includes(area))) ?? false;
  return results.length > 0 && results.every(isCovered) ? results : undefined;
}

async function checkNow(flags: InventoryFlags): Promise<{ results: CurrentStatus[]; fleetGaps: string[] }> {
  const [{ chooseClusters }, { checkCluster }, { accessOpener }] = await Promise.all([
    import('./clusters.ts'),
    import('../shared/check.ts'),
    import('../shared/access/open.ts'),
  ]);
  const { clusters, failed } = await (await chooseClusters(flags)).list();
  const fleetGaps = failed.map(({ id, cause }) => `The clusters of discovery ${id} could not be listed: ${cause}`);
  for (const gap of fleetGaps) say(gap);
  const noState = { load: async () => undefined, silences: async () => [], commit: async () => 'conflict' as const };
  const options = { store: noState, openAccess: accessOpener({ allowLocal: true }), readOnly: true };
  const results = await pLimit(CLUSTERS_AT_ONCE).map(
    clusters,
    async (spec) => (await checkCluster(spec, options)).result,
  );
  return { results, fleetGaps };
}

export async function inventory(flags: InventoryFlags): Promise<number> {
  const find = flags.find && parseSearchTexts(flags.find);
  const { screen, write } = openOutput(flags.output);
  const stored = await lastResults(flags);
  const { results, fleetGaps } = stored
    ? { results: stored, fleetGaps: isIncompleteOutput() ? ['A stored record is damaged, and was left out.'] : [] }
    : await checkNow(flags);
  const clusters = narrowResults(results, flags);
  const now = Date.now();
  const selection = selectInventory(clusters, now, { find, expiresWithin: flags.expiresWithin, fleetGaps });
  await write(INVENTORY_FORMATS[flags.format](selection, now, screen));
  // A spreadsheet has no place for these, and one with no rows would read as "nowhere".
  if (flags.format === 'csv' && selection.filter) for (const note of searchNotes(selection)) say(note);
  return selection.fleetGaps.length === 0 && clusters.every(({ old, unknown }) => !old && !unknown.length) ? 0 : 3;
}
