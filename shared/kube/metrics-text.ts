import { InputError } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import type { Metrics } from '../model/metrics.ts';
import { clip } from '../model/text.ts';
import { ProbeError } from '../net/failure.ts';

export interface MetricsReader {
  push(chunk: Buffer): void;
  /** With `onlyClientExpiry`: the rest of the text cannot change the result. */
  readonly satisfied: boolean;
  finish(): Metrics;
}

export interface MetricsWanted {
  onlyClientExpiry?: boolean;
  /** A gauge of the seconds left to each certificate, which is read as well. */
  expiryMetric?: string;
  moreSeries?: Series;
}

type Keep = (value: number, labels: string) => void;
/** By a series' name, what takes each of its samples. */
export type Series = Record<string, Keep>;

const NEWLINE = 0x0a;
const CLIENT_EXPIRY = 'apiserver_client_certificate_expiration_seconds';
const SAMPLE =
  /^[a-zA-Z_:][\w:]*(?:[ \t]*\{(.*)\}[ \t]*|[ \t]+)([-+]?(?:\d[\d.]*(?:e[-+]?\d+)?|\.\d+|inf|nan))(?:[ \t]+-?\d+)?$/is;
const NOT_METRICS = 'the reply is not Prometheus text';

/**
 * Reads Prometheus text as it arrives. An apiserver sends megabytes of it, so the bytes are searched for the
 * few names that matter and no other line is decoded.
 */
export function metricsReader({
  onlyClientExpiry = false,
  expiryMetric,
  moreSeries,
}: MetricsWanted = {}): MetricsReader {
  const mayStopEarly = onlyClientExpiry && !expiryMetric;
  const metrics: Metrics = { unauthorized: 0, scheduleAttempts: 0 };
  const buckets = new Map<number, number>();
  let partial: Buffer[] = [];
  let partialBytes = 0;
  let format: 'unknown' | 'metrics' | 'html' | 'other' = 'unknown';
  let satisfied = false;

  const keepBucket: Keep = (count, labels) => {
    const bound = label(labels, 'le');
    if (bound === '+Inf') satisfied = mayStopEarly;
    const le = bound ? Number(bound) : Number.NaN;
    if (Number.isFinite(le)) buckets.set(le, (buckets.get(le) ?? 0) + count);
    if (buckets.size > LIMITS.listItems)
      throw new InputError(`a histogram has more than the limit of ${LIMITS.listItems} buckets`);
  };
  const keepExpiry: Keep = (secondsLeft, labels) => {
    metrics.expiries ??= [];
    // After a rotation of the CAs the files still hold the former ones, whose end harms nothing.
    if (label(labels, 'usages')?.includes('CertSign')) return;
    if (metrics.expiries.push({ subject: clip(label(labels, 'subject') ?? '', 100), secondsLeft }) > LIMITS.listItems)
      throw new InputError(`the metrics name more than the limit of ${LIMITS.listItems} certificates`);
  };
  const series = {
    [`${CLIENT_EXPIRY}_bucket`]: keepBucket,
    ...(!onlyClientExpiry && processSeries(metrics)),
    ...moreSeries,
  };

  /** Takes whole lines. */
  function scan(lines: Buffer): void {
    for (let start = 0; start < lines.length; ) {
      const end = lines.lastIndexOf(NEWLINE, start + LIMITS.metricsLineBytes);
      if (end < start) throw lineTooLong();
      start = end + 1;
    }
    if (format === 'unknown') format = formatOf(lines);
    if (format === 'html' || format === 'other') return;
    for (const [name, keep] of Object.entries(series)) eachSample(lines, name, keep);
    if (expiryMetric) eachSample(lines, expiryMetric, keepExpiry, Number.MIN_SAFE_INTEGER);
    if (mayStopEarly && format === 'metrics' && lastFamily(lines) > CLIENT_EXPIRY) satisfied = true;
  }

  return {
    push(chunk) {
      if (satisfied) return;
      const first = chunk.indexOf(NEWLINE) + 1;
      const last = chunk.lastIndexOf(NEWLINE) + 1;
      if (first > 0) {
        if (partialBytes > 0) scan(Buffer.concat([...partial, chunk.subarray(0, first)]));
        if (!satisfied) scan(chunk.subarray(partialBytes > 0 ? first : 0, last));
        partial = [];
        partialBytes = 0;
      }
      if (satisfied || last === chunk.length) return;
      partialBytes += chunk.length - last;
      if (partialBytes > LIMITS.metricsLineBytes) throw lineTooLong();
      partial.push(Buffer.from(chunk.subarray(last)));
    },
    get satisfied() {
      return satisfied;
    },
    finish() {
      const rest = Buffer.concat(partial).toString('latin1').trim();
      if (format === 'html' || (format === 'unknown' && rest.startsWith('<')))
        throw new InputError(`${NOT_METRICS} but an HTML page`);
      if (format === 'other') throw new InputError(NOT_METRICS);
      if (format === 'unknown')
        throw new InputError(`${NOT_METRICS}: it ${rest ? 'has no whole line of metrics' : 'is empty'}`);
      if (rest) throw new InputError('the metrics are cut off in the middle of a line');
      const clientExpiry = [...buckets].map(([le, count]) => ({ le, count })).sort((a, b) => a.le - b.le);
      return { ...metrics, ...(clientExpiry.length > 0 && { clientExpiry }) };
    },
  };
}

/** A reply that is cut off or is not metrics is worth another try. */
export function finishedMetrics(reader: MetricsReader): Metrics {
  try {
    return reader.finish();
  } catch (error) {
    throw error instanceof InputError ? new ProbeError('broken', error.message, { retryAfter: 0 }) : error;
  }
}

function processSeries(metrics: Metrics): Series {
  return {
    process_start_time_seconds(value) {
      if (value < 1e12) metrics.startedAt = Math.round(value * 1000);
    },
    rest_client_requests_total(value, labels) {
      if (label(labels, 'code') === '401') metrics.unauthorized += value;
    },
    leader_election_master_status(value) {
      metrics.leader = metrics.leader === true || value > 0;
    },
    scheduler_schedule_attempts_total(value) {
      metrics.scheduleAttempts += value;
    },
  };
}

function lineTooLong(): InputError {
  return new InputError(`a line of the metrics is longer than the limit of ${LIMITS.metricsLineBytes / 1024} KiB`);
}

/** The first line that is neither blank nor a comment decides. */
function formatOf(lines: Buffer): 'unknown' | 'metrics' | 'html' | 'other' {
  for (let start = 0; start < lines.length; ) {
    const end = lines.indexOf(NEWLINE, start);
    const line = end > start ? lines.toString('utf8', start, end).trim() : '';
    if (line.startsWith('<')) return 'html';
    if (line !== '' && !line.startsWith('#')) return SAMPLE.test(line) ? 'metrics' : 'other';
    start = end + 1;
  }
  return 'unknown';
}

function eachSample(lines: Buffer, name: string, keep: Keep, least = 0): void {
  for (let start = lines.indexOf(name); start >= 0; ) {
    const end = lines.indexOf(NEWLINE, start);
    const startsLine = start === 0 || lines[start - 1] === NEWLINE;
    if (startsLine && !/[\w:]/.test(String.fromCharCode(lines[start + name.length] ?? 0))) {
      const [, labels = '', text] = SAMPLE.exec(lines.toString('latin1', start, end).trimEnd()) ?? [];
      if (text === undefined) throw new InputError(`${NOT_METRICS}: a line of ${name} is malformed`);
      const value = Number(text);
      if (value >= least && value <= Number.MAX_SAFE_INTEGER) keep(value, labels);
    }
    start = lines.indexOf(name, end);
  }
}

/** Walks the labels in order, since a value may hold text that looks like another label. */
export function label(labels: string, wanted: string): string | undefined {
  for (const [, name, value] of labels.matchAll(/[\s,]*(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"/gy)) {
    if (name === wanted) return value;
  }
  return undefined;
}

/** Go's client library writes families in order of name. */
function lastFamily(lines: Buffer): string {
  const start = lines.lastIndexOf('# TYPE ');
  if (start < 0 || (start > 0 && lines[start - 1] !== NEWLINE)) return '';
  return lines.toString('latin1', start, lines.indexOf(NEWLINE, start)).split(' ')[2] ?? '';
}
