import { expect, test } from '@jest/globals';
import { podQueries } from '../../../shared/kube/pod-queries.ts';

const many = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
const queriesFor = (labels, namespaces: string[] = []) => podQueries({ labels, namespaces })?.map(decodeURIComponent);

test('a key that many namespaces use is asked for once, and a rare one in its own namespace', () => {
  const common = ['a', 'b', 'c'].map((namespace) => ({ namespace, key: 'app', value: `web-${namespace}` }));
  expect(queriesFor([...common, { namespace: 'd', key: 'role', value: 'db' }], ['e'])).toEqual([
    '/api/v1/pods?labelSelector=app in (web-a,web-b,web-c)',
    '/api/v1/namespaces/d/pods?labelSelector=role in (db)',
    '/api/v1/namespaces/e/pods',
  ]);
});

test('the labels of a namespace that is read whole are not asked for', () => {
  expect(queriesFor([{ namespace: 'a', key: 'app', value: 'web' }], ['a'])).toEqual(['/api/v1/namespaces/a/pods']);
});

test('many long values are all asked for, in queries that a proxy takes', () => {
  const labels = many(300, (index) => ({
    namespace: `team-${index}`,
    key: 'app',
    value: String(index).padStart(63, 'x'),
  }));
  const queries = podQueries({ labels, namespaces: [] });
  expect(queries).toHaveLength(5);
  expect(Math.max(...queries.map(({ length }) => length))).toBeLessThan(4500);
  const asked = queries.flatMap((query) => decodeURIComponent(query).match(/x+\d+/g));
  expect(asked.sort()).toEqual(labels.map(({ value }) => value).sort());
});

test('a tenant with a key for each Service costs one list of its namespace', () => {
  const labels = many(150, (index) => ({ namespace: 'odd', key: `key-${index}`, value: 'yes' }));
  expect(queriesFor(labels)).toEqual(['/api/v1/namespaces/odd/pods']);
});

test('past 200 queries, one list of all pods is made', () => {
  const namespaces = many(201, (index) => `team-${index}`);
  expect(queriesFor([], namespaces.slice(1))).toHaveLength(200);
  expect(queriesFor([], namespaces)).toBeUndefined();
});
