import pLimit from 'p-limit';
import { READERS } from '../shared/report/fleet.ts';
import { type HistoryLine, readHistory } from '../shared/report/history.ts';
import { HISTORY_FORMATS } from '../shared/report/history-formats.ts';
import { type OutputFlags, type ScopeFlags, type SelectionFlags, type StoreFlags, scopeOf } from './flags.ts';
import { openOutput } from './output.ts';
import { type PeriodFlags, periodOf } from './period.ts';
import { selectScoped } from './scope.ts';
import { withStores } from './stores.ts';

export interface HistoryFlags
  extends SelectionFlags,
    ScopeFlags,
    StoreFlags,
    PeriodFlags,
    OutputFlags<keyof typeof HISTORY_FORMATS> {}

export async function history(name: string | undefined, flags: HistoryFlags): Promise<void> {
  const { screen, write } = openOutput(flags.output);
  const period = periodOf(flags, Date.now());
  const selection = { ...flags, ...(name && { cluster: [name, ...(flags.cluster ?? [])] }) };
  const clusters = await withStores(flags, { purpose: 'read' }, async (stores) =>
    pLimit(READERS).map(await selectScoped(stores, selection, { matchIn: 'history' }), async (cluster) => {
      const entries: HistoryLine[] = [];
      for await (const entry of readHistory(cluster, period)) entries.push(entry);
      return { ...cluster, entries };
    }),
  );
  await write(HISTORY_FORMATS[flags.format]({ ...period, scope: scopeOf(flags), clusters }, screen));
}
