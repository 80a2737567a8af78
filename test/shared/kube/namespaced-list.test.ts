import { describe, expect, test } from '@jest/globals';
import * as z from 'zod';
import { withoutManagedFields } from '../../../shared/kube/managed-fields.ts';
import { listAll, listByNamespace } from '../../../shared/kube/namespaced-list.ts';
import { LIMITS } from '../../../shared/model/limits.ts';
import { ProbeError } from '../../../shared/net/failure.ts';

const MIB = 2 ** 20;
const schema = z.object({ text: z.string().optional() });

/** `bytes` is what each is said to take on the wire. */
const objects = (namespace: string, count: number, more = {}) =>
  Array.from({ length: count }, (_, index) => ({ metadata: { namespace, name: `n${index}` }, bytes: 100, ...more }));

/** The paging of an apiserver, with the limit of one reply. */
function apiWith(...lists: ReturnType<typeof objects>[]) {
  const all = lists.flat().map((object, index) => ({ ...object, index }));
  const queries: URLSearchParams[] = [];
  async function page(path: string, pageSchema, part) {
    const query = new URLSearchParams(path.split('?')[1]);
    queries.push(query);
    const selectors = query.get('fieldSelector')?.split(',') ?? [];
    const rest = all
      .slice(Number(query.get('continue') ?? 0))
      .filter(({ metadata }) => !selectors.includes(`metadata.namespace!=${metadata.namespace}`));
    const items = rest.slice(0, Number(query.get('limit')));
    const bytes = part === 'whole' ? items.reduce((sum, each) => sum + each.bytes, 0) : 100;
    if (bytes > LIMITS.apiReplyBytes) throw new ProbeError('broken', 'too large', { code: 'reply-too-large' });
    return { value: pageSchema.parse({ items, metadata: { continue: rest[items.length]?.index.toString() } }), bytes };
  }
  return { page, queries };
}

async function outcomes(api, options = {}) {
  const found = await listByNamespace(api, '/things', schema, options);
  return Object.fromEntries(found.map(({ namespace, items, failure }) => [namespace, failure?.cause ?? items.length]));
}

describe('a namespace is dropped by itself', () => {
  test.each([
    ['an object that no reply can hold', objects('m', 2, { bytes: 17 * MIB }), 'n0 is larger than the limit of 4 MiB'],
    ['thousands of oversized objects', objects('m', 4000, { bytes: 6 * MIB }), 'n0 is larger than the limit of 4 MiB'],
    ['too many bytes', objects('m', 4000, { bytes: 3 * MIB }), 'limit of 128 MiB for one namespace'],
    ['too many objects', objects('m', 9000), 'limit of 5000 in one namespace'],
    [
      'too much to keep',
      objects('m', 70, { text: 'x'.repeat(MIB), bytes: MIB }),
      'limit of 64 MiB, and this namespace',
    ],
  ])('for %s, in few requests', async (_, crowd, cause) => {
    const api = apiWith(objects('a', 460), crowd, objects('z', 2000));
    expect(await outcomes(api)).toEqual({ a: 460, m: expect.stringContaining(cause), z: 2000 });
    expect(api.queries.length).toBeLessThan(100);
  });
});

test("managedFields that were cut count towards their namespace's limit", async () => {
  const managedFields = [{ fieldsV1: { [`f:${'x'.repeat(MIB)}`]: {} } }];
  const sent = { metadata: { namespace: 'm', managedFields }, spec: {} };
  const { metadata } = JSON.parse(withoutManagedFields(Buffer.from(JSON.stringify(sent))).toString());
  const crowd = objects('m', 200, { bytes: MIB }).map((each) => ({
    ...each,
    metadata: { ...metadata, ...each.metadata },
  }));
  expect(await outcomes(apiWith(crowd, objects('z', 10)))).toEqual({
    m: expect.stringContaining('limit of 128 MiB'),
    z: 10,
  });
});

test('only what is kept counts towards the limit of a list', async () => {
  const api = apiWith(objects('m', 70, { dropped: 'x'.repeat(MIB), bytes: MIB }), objects('z', 10));
  expect(await outcomes(api)).toEqual({ m: 70, z: 10 });
});

test('large objects within the limits are all read, and the pages grow again after them', async () => {
  const api = apiWith(objects('m', 9, { bytes: 3 * MIB }), objects('z', 4000));
  expect(await outcomes(api)).toEqual({ m: 9, z: 4000 });
  expect(api.queries.length).toBeLessThan(50);
});

test('a namespace that is not wanted costs one page, and one that is excluded none', async () => {
  const api = apiWith(objects('a', 9000), objects('m', 9000), objects('z', 1));
  expect(await outcomes(api, { excluded: ['a'], wantsNamespace: (name) => name !== 'm' })).toEqual({ z: 1 });
  expect(api.queries).toHaveLength(2);
});

test("the path's own field selector and the exclusions are one parameter, since an apiserver reads only the first", async () => {
  const api = apiWith();
  await listByNamespace(api, '/things?fieldSelector=metadata.name%3Dca', schema, { excluded: ['a'] });
  expect(api.queries[0].getAll('fieldSelector')).toEqual(['metadata.name=ca,metadata.namespace!=a']);
});

test.each([
  ['too many', objects('', LIMITS.listItems + 1), 'limit of 20000 items'],
  ['one that no reply can hold', objects('', 1, { bytes: 17 * MIB }), 'limit of 16 MiB'],
])('a list of objects with no namespace fails as a whole for %s', (_, list, cause) =>
  expect(listAll(apiWith(list), '/things', schema)).rejects.toThrow(cause),
);

test('a reply with no items field is not taken for an empty list', async () => {
  const answering = (reply) => ({ page: async (_, pageSchema) => ({ value: pageSchema.parse(reply), bytes: 2 }) });
  await expect(outcomes(answering({ status: 'ok' }))).rejects.toThrow('items');
  expect(await outcomes(answering({ items: null }))).toEqual({});
});
