import type { FailureCode } from '../model/failure.ts';
import { type Duration, formatDuration, type Instant, SECOND } from '../model/time.ts';
import { NO_WORK, type Work } from '../model/work.ts';
import { ProbeError, probeError } from './failure.ts';

/** Registers what to do if the step is cut short. */
export type OnCancel = (cancel: () => void) => void;

/** The time and the connections of one observation. When it ends, nothing of it is left running. */
export interface Deadline {
  readonly signal: AbortSignal;
  /** How long a connection and its handshake may take. */
  readonly connectTime: Duration;
  readonly requestTime: Duration;
  remaining(): Duration;
  /** Runs one step under its own deadline and the cluster's. A timeout is a failure of the given kind. */
  step<T>(
    label: string | (() => string),
    limit: Duration,
    kind: 'no-route' | 'broken',
    work: (onCancel: OnCancel) => Promise<T>,
  ): Promise<T>;
  pause(duration: Duration): Promise<void>;
  /** Learns the cluster's clock from a reply's `Date` header. */
  noteDate(header: unknown): void;
  clockOffset(): Duration | undefined;
  /** Adds to the work by which a stack sizes the cluster's next checks. */
  noteWork(measure: keyof Work, amount: number): void;
  atEnd(close: () => void): void;
  /** Each later step fails with this cause. */
  end(cause?: string): void;
}

export interface DeadlineOptions {
  /** The cluster's deadline, and how much of it is left. */
  timeout: Duration;
  remaining: Duration;
  clock: () => Instant;
  signal?: AbortSignal | undefined;
  trace?: ((step: string) => void) | undefined;
  /** Receives the observation's work so far, each time that it grows. */
  onWork?: ((work: Readonly<Work>) => void) | undefined;
}

const HTTP_DATE = /^\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT$/;

export function startDeadline({ timeout, remaining, clock, signal, trace, onWork }: DeadlineOptions): Deadline {
  const endsAt = performance.now() + remaining;
  const controller = new AbortController();
  const running = new Set<(error: ProbeError) => void>();
  const closers: (() => void)[] = [];
  const workSoFar = { ...NO_WORK };
  let ended: ProbeError | undefined;
  let offset: Duration | undefined;

  const stop = (cause: string, code?: FailureCode): void => {
    if (ended) return;
    ended = new ProbeError('broken', cause, { code });
    clearTimeout(timer);
    signal?.removeEventListener('abort', interrupt);
    for (const fail of running) fail(ended);
    controller.abort(ended);
    for (const close of closers.splice(0)) close();
  };
  const interrupt = (): void => stop('the check was stopped before it finished');
  const timer = setTimeout(
    stop,
    remaining,
    `the cluster's deadline of ${formatDuration(timeout)} passed`,
    'deadline-passed',
  );
  if (signal?.aborted) interrupt();
  else signal?.addEventListener('abort', interrupt);

  const step: Deadline['step'] = (label, limit, kind, work) =>
    new Promise((resolve, reject) => {
      if (ended) return reject(ended);
      const began = performance.now();
      const cancels: (() => void)[] = [];
      const finish = (result: string): boolean => {
        if (!running.delete(fail)) return false;
        clearTimeout(expiry);
        if (label)
          trace?.(
            `${typeof label === 'string' ? label : label()}: ${result} (${Math.round(performance.now() - began)} ms)`,
          );
        return true;
      };
      const fail = (error: unknown): void => {
        const failure = probeError(error);
        if (!finish(failure.message)) return;
        reject(failure);
        for (const cancel of cancels) cancel();
      };
      const timedOut = (): void =>
        fail(
          new ProbeError(
            kind,
            `${kind === 'broken' ? 'no whole reply' : 'no answer'} within ${formatDuration(limit)}`,
            { timedOut: true, retryAfter: 0 },
          ),
        );
      // Timers run before I/O, so after a busy spell the answer may already be waiting.
      const expiry = setTimeout(() => setImmediate(timedOut), limit);
      running.add(fail);
      const onCancel: OnCancel = (cancel) => (running.has(fail) ? void cancels.push(cancel) : cancel());
      work(onCancel).then((value) => finish('ok') && resolve(value), fail);
    });

  return {
    signal: controller.signal,
    connectTime: Math.min(5 * SECOND, timeout / 4),
    requestTime: Math.min(10 * SECOND, timeout / 3),
    remaining: () => (ended ? 0 : endsAt - performance.now()),
    step,
    pause: (duration) =>
      step(
        '',
        duration + SECOND,
        'broken',
        (onCancel) =>
          new Promise((resolve) => {
            const pause = setTimeout(resolve, duration);
            onCancel(() => clearTimeout(pause));
          }),
      ),
    noteDate(header) {
      const date = typeof header === 'string' && HTTP_DATE.test(header) ? Date.parse(header) : Number.NaN;
      // The header is cut to the second, and delay only makes it older, so the latest reading is the best.
      if (!Number.isNaN(date)) offset = Math.max(offset ?? Number.NEGATIVE_INFINITY, date + SECOND / 2 - clock());
    },
    clockOffset: () => offset,
    noteWork(measure, amount) {
      workSoFar[measure] += amount;
      onWork?.(workSoFar);
    },
    atEnd: (close) => (ended ? close() : void closers.push(close)),
    end: (cause = 'the check ended') => stop(cause),
  };
}

/** Tries again while that may help and time allows. A timeout is retried only once: each one uses much of the deadline. */
export async function retrying<T>(
  deadline: Deadline,
  attempts: number,
  work: (timeouts: number) => Promise<T>,
): Promise<T> {
  for (let attempt = 1, timeouts = 0; ; attempt++) {
    try {
      return await work(timeouts);
    } catch (thrown) {
      const error = probeError(thrown);
      const { retryAfter, timedOut } = error.details;
      if (timedOut) timeouts++;
      const wait = Math.max(retryAfter ?? 0, timedOut ? 0 : 25 * (attempt - 1) ** 2);
      if (retryAfter === undefined || attempt >= attempts || timeouts > 1 || wait >= deadline.remaining() * 0.8)
        throw error;
      await deadline.pause(wait);
    }
  }
}
