import pLimit from 'p-limit';
import type { Duration } from '../shared/model/time.ts';
import { READERS, readCurrentStatus } from '../shared/report/fleet.ts';
import { forecastOf, withStoredKubeconfigs } from '../shared/report/forecast/forecast.ts';
import { FORECAST_FORMATS } from '../shared/report/forecast/formats.ts';
import type { OutputFlags, ScopeFlags, SelectionFlags, StoreFlags } from './flags.ts';
import { openOutput } from './output.ts';
import { selectScoped } from './scope.ts';
import { withStores } from './stores.ts';

export interface ForecastFlags
  extends SelectionFlags,
    ScopeFlags,
    StoreFlags,
    OutputFlags<keyof typeof FORECAST_FORMATS> {
  within: Duration;
  lifetime?: Duration;
}

export async function forecast(flags: ForecastFlags): Promise<void> {
  const { screen, write } = openOutput(flags.output);
  const question = { now: Date.now(), within: flags.within, lifetime: flags.lifetime };
  const clusters = await withStores(flags, { purpose: 'read' }, async (stores) =>
    pLimit(READERS).map(await selectScoped(stores, flags, { retired: false }), async (cluster) => {
      const { currentStatus: status, outlook } = await readCurrentStatus(cluster, question.now);
      return { status, forecast: forecastOf(status, outlook, question) };
    }),
  );
  await write(FORECAST_FORMATS[flags.format]({ question, clusters: withStoredKubeconfigs(clusters) }, screen));
}
