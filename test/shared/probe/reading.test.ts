import { describe, expect, test } from '@jest/globals';
import { namesServed } from '../../../shared/discover/distributions/sni-names.ts';
import { replicasIn } from '../../../shared/discover/distributions/static-pod-replicas.ts';
import { managedFields, writeTime } from '../../../shared/kube/resources/fields.ts';
import { podSchema, whyItExited } from '../../../shared/kube/resources/pods.ts';

describe('the names for which a certificate is served', () => {
  const derived = (...names: string[]) => ({ explicit: [], derived: names });
  const explicit = (...names: string[]) => ({ explicit: names, derived: ['ignored.test'] });

  test.each([
    [
      'an explicit name hides an earlier derived one',
      [derived('api.a.test'), explicit('API.a.test')],
      [[], ['api.a.test']],
    ],
    [
      'the earlier of two derived names wins',
      [derived('api.a.test'), derived('api.a.test', 'b.test')],
      [['api.a.test'], ['b.test']],
    ],
    [
      'an exact name beats an explicit wildcard',
      [derived('api.a.test'), explicit('*.a.test')],
      [['api.a.test'], ['rotawatch.a.test']],
    ],
    ['a wildcard is asked for by the name that clients use', [derived('*.a.test')], [['api.a.test']]],
    ['a wildcard covers one label', [derived('*.test')], [['rotawatch.test']]],
    ['an address or a malformed name is never sent', [derived('192.0.2.1', 'a b', 'a\nb')], [[]]],
  ])('%s', (_, claims, served) => {
    expect(namesServed(claims, 'api.a.test')).toEqual(served);
  });
});

describe("a Secret's write time", () => {
  const TIME = '2026-01-05T12:00:00Z';
  const entry = (operation: string, key = 'tls.crt', time = TIME) => ({
    operation,
    time,
    fieldsV1: { 'f:data': { [`f:${key}`]: {} } },
  });

  test.each([
    ['an Update from 1.25', [entry('Update')], 25, Date.parse(TIME) + 999],
    ['an Update before 1.25', [entry('Update')], 23, undefined],
    ['an Apply before 1.25', [entry('Apply')], 23, Date.parse(TIME) + 999],
    [
      'a later write of another key',
      [entry('Update'), entry('Update', 'ca.crt', '2026-02-01T00:00:00Z')],
      34,
      Date.parse(TIME) + 999,
    ],
    ['no record', undefined, 34, undefined],
  ])('after %s', (_, entries, minor, expected) => {
    expect(writeTime(managedFields.parse(entries), [['data', 'tls.crt']], minor)).toBe(expected);
  });
});

describe('a container that exited', () => {
  const LOST = 'failed to renew lease: context deadline exceeded\nleaderelection lost';

  test.each([
    ['unauthorized', `error retrieving resource lock: Unauthorized\n${LOST}`],
    ['apiserver-away', `Failed to watch: Unauthorized\ndial tcp: connect: connection refused\n${LOST}`],
    ['unauthorized', `dial tcp: connect: connection refused\nerror retrieving resource lock: Unauthorized\n${LOST}`],
    ['apiserver-away', LOST],
    ['other', 'panic: nil map'],
  ])('is %s by the last error in its log', (why, tail) => {
    expect(whyItExited(tail)).toBe(why);
  });

  test.each([
    ['40s', 40_000],
    ['2m40s', 160_000],
    ['5m0s', 300_000],
  ])('waits for %s', (wait, backOff) => {
    const state = { waiting: { message: `back-off ${wait} restarting failed container=c pod=p` } };
    const pod = podSchema.parse({
      metadata: { name: 'p', labels: { app: 'c' } },
      spec: { nodeName: 'n', containers: [{ name: 'c' }] },
      status: { containerStatuses: [{ name: 'c', state }] },
    });
    expect(replicasIn([pod], { label: ['app', 'c'], container: 'c', port: 1 })).toMatchObject([
      { container: { backOff, running: false } },
    ]);
  });
});
