import pLimit from 'p-limit';
import { exitCodeNow, worstFirst } from '../shared/report/current-status.ts';
import { CURRENT_STATUS_FORMATS } from '../shared/report/current-status-formats.ts';
import { READERS, readCurrentStatus } from '../shared/report/fleet.ts';
import { describeScope } from '../shared/report/scope/scope.ts';
import { renderStatusTable } from '../shared/report/status-table.ts';
import { type OutputFlags, type ScopeFlags, type SelectionFlags, type StoreFlags, scopeOf } from './flags.ts';
import { openOutput, say } from './output.ts';
import { selectScoped } from './scope.ts';
import { withStores } from './stores.ts';

export interface StatusFlags
  extends SelectionFlags,
    ScopeFlags,
    StoreFlags,
    OutputFlags<'table' | keyof typeof CURRENT_STATUS_FORMATS> {
  verbose?: boolean;
}

export async function status(flags: StatusFlags): Promise<number> {
  const { format, verbose } = flags;
  const { screen, write } = openOutput(flags.output);
  const now = Date.now();
  const clusters = await withStores(flags, { purpose: 'read' }, async (stores) => {
    const listed = await selectScoped(stores, flags, { retired: false });
    return pLimit(READERS).map(listed, async (cluster) => (await readCurrentStatus(cluster, now)).currentStatus);
  });
  clusters.sort(worstFirst);
  const scope = scopeOf(flags);
  // These are lists of findings, and have no place to say it.
  if (scope && (format === 'asff' || format === 'ocsf')) say(`Narrowed to: ${describeScope(scope)}`);
  await write(
    format === 'table'
      ? renderStatusTable(clusters, { now, screen, verbose })
      : CURRENT_STATUS_FORMATS[format](clusters),
  );
  return clusters.length ? exitCodeNow(clusters) : 3;
}
