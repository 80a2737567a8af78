import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { metricsReader } from '../../../shared/kube/metrics-text.ts';
import { LIMITS } from '../../../shared/model/limits.ts';
import { describeRecorded, RECORDED } from '../input/files.ts';

function read(text: string | Buffer, options = {}, size = 16_384) {
  const bytes = Buffer.from(text);
  const reader = metricsReader(options);
  let used = 0;
  for (; used < bytes.length && !reader.satisfied; used += size) reader.push(bytes.subarray(used, used + size));
  return { metrics: reader.finish(), used };
}

test.each([
  ['', /is empty/],
  ['<html><body>Bad gateway</body></html>', /HTML page/],
  ['\n<!DOCTYPE html>\n<html>\n', /HTML page/],
  ['{"kind":"Status"}\n', /not Prometheus text/],
  ['404 page not found\n', /not Prometheus text/],
  ['# HELP a b\n', /not Prometheus text/],
  ['a 1\nprocess_start_time_seconds 17', /cut off/],
  ['a 1\nprocess_start_time_seconds soon\n', /malformed/],
])('refuses %j', (text, cause) => expect(() => read(text)).toThrow(cause));

test.each([100, 1e6])('the limit on a line is exact, in chunks of %d', (size) => {
  const withLine = (length) => `a 1\n${'#'.repeat(length)}\nb 1\n`;
  expect(read(withLine(LIMITS.metricsLineBytes), {}, size).metrics.unauthorized).toBe(0);
  expect(() => read(withLine(LIMITS.metricsLineBytes + 1), {}, size)).toThrow(/limit of 64 KiB/);
});

test('a later family shows that the histogram is absent', () => {
  const reader = metricsReader({ onlyClientExpiry: true });
  reader.push(Buffer.from('# TYPE apiserver_audit counter\napiserver_audit 1\n'));
  expect(reader.satisfied).toBe(false);
  reader.push(Buffer.from('# TYPE apiserver_current gauge\napiserver_cur'));
  expect(reader.satisfied).toBe(true);
  expect(reader.finish().clientExpiry).toBeUndefined();
});

describeRecorded('recorded metrics', () => {
  const load = (name: string) => {
    const bytes = readFileSync(join(RECORDED, 'metrics', name));
    return name.endsWith('.gz') ? gunzipSync(bytes) : bytes;
  };

  test('agree with a reading of every line', () => {
    for (const name of readdirSync(join(RECORDED, 'metrics'))) {
      const lines = load(name).toString().split('\n');
      const values = (start) =>
        lines.filter((line) => line.startsWith(start)).map((line) => Number(line.split(' ').at(-1)));
      const sum = (start) => values(start).reduce((total, value) => total + value, 0);
      const { metrics } = read(load(name));
      expect(metrics.startedAt).toBe(Math.round(sum('process_start_time_seconds ') * 1000));
      expect(metrics.scheduleAttempts).toBe(sum('scheduler_schedule_attempts_total{'));
      expect(metrics.unauthorized).toBe(sum('rest_client_requests_total{code="401"'));
      expect(metrics.leader).toBe(values('leader_election_master_status').map(Boolean)[0]);
    }
  });

  test("the client-expiry histogram needs only the start of an apiserver's reply", () => {
    const text = load('api-server-1.35.txt.gz');
    const { metrics, used } = read(text, { onlyClientExpiry: true });
    expect(metrics.clientExpiry).toHaveLength(14);
    expect(metrics.clientExpiry.at(-1)).toEqual({ le: 31_104_000, count: 0 });
    expect(metrics.clientExpiry).toEqual(read(text).metrics.clientExpiry);
    expect(used).toBeLessThan(text.length / 5);
  });
});

test("k3s's gauge is read though it comes after the histogram, with its negative values and without its CAs", () => {
  const text = [
    'apiserver_client_certificate_expiration_seconds_bucket{le="+Inf"} 1',
    '# TYPE go_goroutines gauge',
    'k3s_certificate_expiration_seconds{subject="CN=etcd-peer",usages="ServerAuth,ClientAuth"} -1.5e+03',
    'k3s_certificate_expiration_seconds{subject="CN=etcd-peer-ca@1",usages="CertSign"} 5\n',
  ].join('\n');
  const wanted = { onlyClientExpiry: true, expiryMetric: 'k3s_certificate_expiration_seconds' };
  expect(read(text, wanted, 16).metrics.expiries).toEqual([{ subject: 'CN=etcd-peer', secondsLeft: -1500 }]);
});
