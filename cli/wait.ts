import { setMaxListeners } from 'node:events';
import { accessOpener } from '../shared/access/open.ts';
import { fingerprintOfFile, parseFingerprint } from '../shared/commands/wait/goal.ts';
import { boardLines, changeLines, outcomeLines } from '../shared/commands/wait/lines.ts';
import { noProgress, type RotationProgress } from '../shared/commands/wait/progress.ts';
import { type WatchOptions, watchClusters } from '../shared/commands/wait/watch.ts';
import { InputError } from '../shared/model/errors.ts';
import { type Duration, formatDuration, formatInstant, type Instant, MINUTE, SECOND } from '../shared/model/time.ts';
import { renderJson } from '../shared/report/formats/json.ts';
import type { Screen } from '../shared/report/terminal/screen.ts';
import { chooseClusters } from './clusters.ts';
import { type ClusterFlags, type Moment, type OutputFlags, type ScopeFlags, scopeOf } from './flags.ts';
import { isLive, openOutput, say } from './output.ts';
import { stopSignal } from './signals.ts';

export interface WaitFlags extends ClusterFlags, ScopeFlags, OutputFlags<'table' | 'json'> {
  /** For the whole wait. Each poll keeps its cluster's own deadline. */
  timeout: Duration;
  interval: Duration;
  certificate?: string[];
  certificateFile?: string;
  fingerprint?: string;
  newerThan?: Moment;
}

interface Display extends Pick<WatchOptions, 'onPoll'> {
  end(): void;
}

function plainDisplay(stream: NodeJS.WriteStream): Display {
  return {
    onPoll(now, before) {
      for (const line of changeLines(now, before)) stream.write(`${formatInstant(Date.now())} ${line}\n`);
    },
    end() {},
  };
}

function liveDisplay(stream: NodeJS.WriteStream, screen: Screen, footer: () => string): Display {
  const boards = new Map<string, { progress: RotationProgress; moving: Set<string> }>();
  let drawn = 0;
  const replace = (lines: string[]): void => {
    stream.write(`${drawn ? `\x1b[${drawn}A` : ''}\r\x1b[J${lines.map((line) => `${line}\n`).join('')}`);
    drawn = lines.length;
  };
  const draw = (): void => {
    const fitted = { ...screen, width: stream.columns || screen.width };
    const lines = [...boards.values()]
      .sort((a, b) => Number(a.progress.done) - Number(b.progress.done))
      .flatMap(({ progress, moving }) => boardLines(progress, moving, fitted));
    // The cursor cannot go back above the top of the screen.
    const room = Math.max(1, (stream.rows || 24) - 3);
    const more = lines.length > room ? [`and ${lines.length - room} more lines`] : [];
    replace([...lines.slice(0, room), ...more, footer()]);
  };
  const timer = setInterval(draw, SECOND / 2).unref();
  draw();
  return {
    onPoll(progress) {
      const moving = boards.get(progress.name)?.moving ?? new Set<string>();
      for (const { certificate, state } of progress.holders) if (state !== 'current') moving.add(certificate);
      boards.set(progress.name, { progress, moving });
      // A fleet is left to the timer.
      if (boards.size === 1) draw();
    },
    end() {
      clearInterval(timer);
      replace([]);
    },
  };
}

function pastInstant(moment: Moment): Instant {
  if ('ago' in moment) return Date.now() - moment.ago;
  if (moment.at <= Date.now() + MINUTE) return moment.at;
  throw new InputError(
    `--newer-than ${formatInstant(moment.at)} lies in the future. Give the time before the renewal.`,
  );
}

export async function wait(flags: WaitFlags): Promise<number> {
  const { timeout, interval, certificateFile, fingerprint, format } = flags;
  const output = openOutput(flags.output);
  const sha256 = certificateFile ? fingerprintOfFile(certificateFile) : fingerprint && parseFingerprint(fingerprint);
  const newerThan = flags.newerThan && pastInstant(flags.newerThan);
  const scope = scopeOf(flags);
  const stop = stopSignal();
  const began = performance.now();
  const took = (): Duration => Math.round((performance.now() - began) / SECOND) * SECOND;
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), timeout);
  const signal = AbortSignal.any([stop, late.signal]);
  setMaxListeners(0, signal);

  const { clusters, failed } = await (await chooseClusters({ ...flags, timeout: undefined })).list({ signal });
  const unlisted = failed.length || clusters.length ? failed : [{ id: '', cause: 'No cluster was found.' }];
  const stream = format === 'json' || flags.output ? process.stderr : process.stdout;
  const display = isLive(stream)
    ? liveDisplay(stream, output.screen, () => `Waited ${formatDuration(took())} of ${formatDuration(timeout)}.`)
    : plainDisplay(stream);
  const notes: string[] = [];
  const watched = await watchClusters(clusters, {
    goal: { certificates: flags.certificate, sha256, newerThan, scope },
    interval,
    openAccess: accessOpener({ allowLocal: true }),
    signal,
    onPoll: display.onPoll,
    onNote: (note) => notes.push(note),
  }).finally(() => {
    display.end();
    clearTimeout(timer);
  });
  for (const note of notes) say(note);

  const all = [...watched, ...unlisted.map(({ id, cause }) => noProgress(`discovery ${id}`.trim(), cause))];
  const done = all.every((progress) => progress.done);
  await output.write(
    format === 'json'
      ? renderJson({ done, waitedSeconds: took() / SECOND, scope, clusters: all })
      : `${outcomeLines(all, took(), output.screen, scope).join('\n')}\n`,
  );
  if (done) return 0;
  if (stop.aborted) return stop.reason;
  return all.every((progress) => progress.done || progress.hopeless) ? 2 : 1;
}
