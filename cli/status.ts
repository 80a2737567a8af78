import pLimit from 'p-limit';
import { type BriefStatus, exitCodeNow, worstFirst } from '../shared/report/current-status.ts';
import { CURRENT_STATUS_FORMATS } from '../shared/report/current-status-formats.ts';
import { type Listed, READERS, readCountedStatus, readCurrentStatus } from '../shared/report/fleet.ts';
import { describeScope } from '../shared/report/scope/scope.ts';
import { renderStatusTable, renderVerboseStatusTable } from '../shared/report/status-table.ts';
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

  async function show<T extends BriefStatus>(read: (cluster: Listed) => Promise<T>, render: (all: T[]) => string) {
    const clusters = await withStores(flags, { purpose: 'read' }, async (stores) =>
      pLimit(READERS).map(await selectScoped(stores, flags, { retired: false }), read),
    );
    const scope = scopeOf(flags);
    // These are lists of findings, and have no place to say it.
    if (scope && (format === 'asff' || format === 'ocsf')) say(`Narrowed to: ${describeScope(scope)}`);
    await write(render(clusters.sort(worstFirst)));
    return clusters.length ? exitCodeNow(clusters) : 3;
  }

  const readWhole = async (cluster: Listed) => (await readCurrentStatus(cluster, now)).currentStatus;
  if (format !== 'table') return show(readWhole, CURRENT_STATUS_FORMATS[format]);
  if (verbose) return show(readWhole, (clusters) => renderVerboseStatusTable(clusters, { now, screen }));
  return show(
    (cluster) => readCountedStatus(cluster, now),
    (clusters) => renderStatusTable(clusters, { now, screen }),
  );
}
