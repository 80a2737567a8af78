import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { metricsReader } from '../../../shared/kube/metrics-text.ts';
import { FUZZ, outcome } from '../input/fuzz.ts';

const EXPIRY = 'apiserver_client_certificate_expiration_seconds';
const sizes = fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1 });
const labelValue = fc
  .oneof(
    fc.string(),
    fc.constantFrom('",code="401', '} 5\nrest_client_requests_total{code="401"} 9', '# TYPE z x', 'é\\'),
  )
  .map((text) => text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n'));

const world = fc.record({
  requests: fc.array(fc.tuple(fc.constantFrom('200', '401', '4010'), labelValue, fc.nat())),
  attempts: fc.array(fc.nat()),
  buckets: fc.array(fc.nat(), { maxLength: 5 }),
  leader: fc.option(fc.boolean(), { nil: undefined }),
  started: fc.nat(),
  noise: labelValue,
  end: fc.constantFrom('\n', '\r\n', ' 1700000000000\n'),
});

function textOf({ requests, attempts, buckets, leader, started, noise, end }): Buffer {
  const family = (name, samples) =>
    samples.length
      ? `# HELP ${name} About ${name} 1\n# TYPE ${name} untyped\n${samples.map((sample) => name + sample + end).join('')}`
      : '';
  return Buffer.from(
    family('aggregator', [`{a="${noise}"} NaN`]) +
      family(EXPIRY, [
        ...buckets.map((count, i) => `_bucket{le="${(i * 1800).toExponential()}"} ${count}`),
        ...(buckets.length ? ['_bucket{le="+Inf"} 7'] : []),
      ]) +
      family('leader_election_master_status', leader === undefined ? [] : [`{name="${noise}"} ${Number(leader)}`]) +
      family('process_start_time_seconds', [` ${started.toExponential()}`]) +
      family(
        'rest_client_requests_total',
        requests.map(([code, host, count]) => `{a="${host}",code="${code}"} ${count}`),
      ) +
      family('rest_client_requests_total_more', ['{code="401"} 3']) +
      family(
        'scheduler_schedule_attempts_total',
        attempts.map((count, i) => `{result="${i}"} ${count}`),
      ),
  );
}

function read(bytes: Buffer, chunks: number[], options = {}) {
  const reader = metricsReader(options);
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const next = at + chunks[turn % chunks.length];
    reader.push(bytes.subarray(at, next));
    at = next;
  }
  return reader.finish();
}

test('gives what was written, whatever the labels and however it is split', () => {
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  fc.assert(
    fc.property(world, sizes, (given, chunks) => {
      const clientExpiry = given.buckets.length
        ? given.buckets.map((count, i) => ({ le: i * 1800, count }))
        : undefined;
      expect(read(textOf(given), chunks)).toEqual({
        startedAt: given.started * 1000,
        unauthorized: sum(given.requests.filter(([code]) => code === '401').map(([, , count]) => count)),
        scheduleAttempts: sum(given.attempts),
        leader: given.leader,
        clientExpiry,
      });
      expect(read(textOf(given), chunks, { onlyClientExpiry: true }).clientExpiry).toEqual(clientExpiry);
    }),
    FUZZ,
  );
});

test('damaged text gives finite numbers or an InputError, the same however it is split', () => {
  fc.assert(
    fc.property(world, sizes, fc.array(fc.tuple(fc.nat(), fc.nat(255))), (given, chunks, edits) => {
      const bytes = textOf(given);
      for (const [at, byte] of edits) bytes[at % bytes.length] = byte;
      const [split, whole] = [chunks, [bytes.length]].map((by) => outcome(() => read(bytes, by)));
      if (typeof whole === 'string') expect(typeof split).toBe('string');
      else expect(JSON.parse(JSON.stringify(split))).toEqual(whole);
    }),
    FUZZ,
  );
});
