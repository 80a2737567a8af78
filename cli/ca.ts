import { setMaxListeners } from 'node:events';
import { accessOpener } from '../shared/access/open.ts';
import { readGivenCas } from '../shared/commands/ca/cas.ts';
import { caLines, changeLines } from '../shared/commands/ca/lines.ts';
import {
  type CaProgress,
  type GateStatus,
  unknownProgress,
  withRestartTexts,
  worstOf,
} from '../shared/commands/ca/progress.ts';
import type { Step } from '../shared/commands/ca/steps.ts';
import { watchCaRotation } from '../shared/commands/ca/watch.ts';
import { type Duration, formatInstant } from '../shared/model/time.ts';
import { renderJson } from '../shared/report/formats/json.ts';
import { chooseClusters } from './clusters.ts';
import type { ClusterFlags, OutputFlags } from './flags.ts';
import { openOutput, say } from './output.ts';
import { showProgress } from './progress.ts';
import { stopSignal } from './signals.ts';

export interface CaFlags extends ClusterFlags, OutputFlags<'table' | 'json'> {
  new: string;
  old?: string;
  step: Step;
  wait?: Duration;
  interval: Duration;
}

const EXIT_CODES: Record<GateStatus, number> = { clear: 0, blocked: 1, unknown: 3 };

export async function ca(flags: CaFlags): Promise<number> {
  const { step: gate, wait, interval, format } = flags;
  const output = openOutput(flags.output);
  const given = readGivenCas(flags.new, flags.old);
  const signal = stopSignal();
  const over = wait ? AbortSignal.timeout(wait) : undefined;
  setMaxListeners(0, signal, ...(over ? [over] : []));

  const { clusters, failed } = await (await chooseClusters(flags)).list({ signal });
  const unlisted = failed.length || clusters.length ? failed : [{ id: '', cause: 'no cluster was found' }];
  const bar = showProgress(over ? `No blocker seen up to ${gate}` : 'Looking', clusters.length);
  const onPoll = (now: CaProgress, before: CaProgress | undefined): void => {
    if (over) for (const line of changeLines(now, before, gate)) say(`${formatInstant(Date.now())} ${line}`);
    if (!over || now.status === 'clear') bar.step();
  };
  const watched = await watchCaRotation(clusters, {
    given,
    gate,
    openAccess: accessOpener({ allowLocal: true }),
    signal,
    wait: over && { interval, over },
    onPoll,
  }).finally(bar.end);

  const all = [
    ...watched,
    ...unlisted.map(({ id, cause }) => unknownProgress(`discovery ${id}`.trim(), { subject: 'its clusters', cause })),
  ];
  const status = worstOf(all);
  const { subject, sha256 } = given.next;
  await output.write(
    format === 'json'
      ? renderJson({ step: gate, status, new: { subject, sha256 }, clusters: all.map(withRestartTexts) })
      : `${caLines(all, given.next, gate, output.screen).join('\n')}\n`,
  );
  return signal.aborted && status !== 'clear' ? signal.reason : EXIT_CODES[status];
}
