import pLimit from 'p-limit';
import { InputError } from '../shared/model/errors.ts';
import type { CurrentStatus } from '../shared/report/current-status.ts';
import { READERS, readCurrentStatus } from '../shared/report/fleet.ts';
import { INVENTORY_FORMATS } from '../shared/report/inventory-formats.ts';
import { namesKubeconfig } from './configuration.ts';
import type { ClusterFlags, OutputFlags, StoreFlags } from './flags.ts';
import { openOutput, say } from './output.ts';
import { selectStored, withStores } from './stores.ts';

export type InventoryFlags = ClusterFlags & StoreFlags & OutputFlags<keyof typeof INVENTORY_FORMATS>;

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

async function checkNow(flags: InventoryFlags): Promise<CurrentStatus[]> {
  const [{ chooseClusters }, { checkCluster }, { accessOpener }] = await Promise.all([
    import('./clusters.ts'),
    import('../shared/check.ts'),
    import('../shared/access/open.ts'),
  ]);
  const { clusters, failed } = await (await chooseClusters(flags)).list();
  for (const { id, cause } of failed) say(`The clusters of discovery ${id} could not be listed: ${cause}`);
  const noState = { load: async () => undefined, silences: async () => [], commit: async () => 'conflict' as const };
  const options = { store: noState, openAccess: accessOpener({ allowLocal: true }), readOnly: true };
  return pLimit(CLUSTERS_AT_ONCE).map(clusters, async (spec) => (await checkCluster(spec, options)).result);
}

export async function inventory(flags: InventoryFlags): Promise<number> {
  const { screen, write } = openOutput(flags.output);
  const clusters = (await lastResults(flags)) ?? (await checkNow(flags));
  await write(INVENTORY_FORMATS[flags.format](clusters, Date.now(), screen));
  return clusters.length > 0 && clusters.every(({ old, unknown }) => !old && !unknown.length) ? 0 : 3;
}
