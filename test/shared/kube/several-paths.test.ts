import { expect, test } from '@jest/globals';
import * as z from 'zod';
import { listAll } from '../../../shared/kube/namespaced-list.ts';

const nameSchema = z.object({ metadata: z.object({ name: z.string() }) }).transform(({ metadata }) => metadata.name);

/** An API whose every page has these objects. */
const apiWith = (namesAt: (path: string) => string[], next = '') => ({
  async page(path, schema) {
    const items = namesAt(path).map((name) => ({ metadata: { name } }));
    return { value: schema.parse({ metadata: { continue: next }, items }), bytes: 100 };
  },
});

test('an object that two paths have is listed once', async () => {
  const api = apiWith((path) => (path.startsWith('/one') ? ['a', 'b'] : ['b', 'c']));
  expect((await listAll(api, ['/one', '/other'], nameSchema)).sort()).toEqual(['a', 'b', 'c']);
});

test.each([[['/one']], [['/one', '/other']]])(
  'a page that comes again and again meets the limit: %j',
  async (paths) => {
    const names = Array.from({ length: 500 }, (_, index) => `node-${index}`);
    let pages = 0;
    const api = apiWith(() => {
      if (++pages > 200) throw new Error('no limit ended the list');
      return names;
    }, 'again');
    await expect(listAll(api, paths, nameSchema)).rejects.toThrow('past the limit of 20000 items');
  },
);
