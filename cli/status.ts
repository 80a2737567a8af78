import pLimit from 'p-limit';
import { READERS, readStanding } from '../shared/report/fleet.ts';
import { exitCodeNow, worstFirst } from '../shared/report/standing.ts';
import { STANDING_FORMATS } from '../shared/report/standing-formats.ts';
import { renderStatusTable } from '../shared/report/status-table.ts';
import type { OutputFlags, SelectionFlags, StoreFlags } from './flags.ts';
import { openOutput } from './output.ts';
import { selectStored, withStores } from './stores.ts';

export interface StatusFlags extends SelectionFlags, StoreFlags, OutputFlags<'table' | keyof typeof STANDING_FORMATS> {
  verbose?: boolean;
}

export async function status(flags: StatusFlags): Promise<number> {
  const { format, verbose } = flags;
  const { screen, write } = openOutput(flags.output);
  const now = Date.now();
  const clusters = await withStores(flags, { purpose: 'read' }, async (stores) => {
    const listed = await selectStored(stores, flags, { retired: false });
    return pLimit(READERS).map(listed, async (cluster) => (await readStanding(cluster, now)).standing);
  });
  clusters.sort(worstFirst);
  await write(
    format === 'table' ? renderStatusTable(clusters, { now, screen, verbose }) : STANDING_FORMATS[format](clusters),
  );
  return clusters.length ? exitCodeNow(clusters) : 3;
}
