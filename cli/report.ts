import { keepHeapSmall } from '../shared/fleet/heap.ts';
import { buildReport } from '../shared/report/build.ts';
import { renderHtmlInParts } from '../shared/report/html/index.ts';
import { REPORT_FORMATS } from '../shared/report/report-formats.ts';
import { renderReportTable } from '../shared/report/report-table.ts';
import { type OutputFlags, type ScopeFlags, type SelectionFlags, type StoreFlags, scopeOf } from './flags.ts';
import { openOutput } from './output.ts';
import { type PeriodFlags, periodOf } from './period.ts';
import { scopedStores } from './scope.ts';
import { isSelected, isSelection } from './selection.ts';
import { selectStored, withStores } from './stores.ts';

const FORMATS = { ...REPORT_FORMATS, table: renderReportTable, html: renderHtmlInParts };

export interface ReportFlags
  extends SelectionFlags,
    ScopeFlags,
    StoreFlags,
    PeriodFlags,
    OutputFlags<keyof typeof FORMATS> {}

export async function report(flags: ReportFlags): Promise<void> {
  const { screen, write } = openOutput(flags.output);
  const now = Date.now();
  const [isPage, isTable] = [flags.format === 'html', flags.format === 'table'];
  const options = { ...periodOf(flags, now), now, abridged: isPage, auditOnly: !isPage, shortInventory: isTable };
  // The table keeps so little of each cluster that more collections would only cost time.
  if (!isTable) keepHeapSmall();
  const built = await withStores(flags, { purpose: 'read' }, async (stores) => {
    if (scopeOf(flags)) return buildReport(await scopedStores(stores, flags), { ...options, select: () => true });
    if (!isSelection(flags)) return buildReport(stores, options);
    await selectStored(stores, flags);
    return buildReport(stores, { ...options, select: (cluster) => isSelected(cluster, flags) });
  });
  await write(FORMATS[flags.format](built, screen));
}
