import * as z from 'zod';
import { probeError } from '../net/failure.ts';
import type { Shorten } from '../net/json.ts';
import type { Api, ListPart } from './api.ts';
import { maybe, strings } from './resources/fields.ts';

const metadataSchema = z.looseObject({
  name: z.string(),
  namespace: z
    .string()
    .regex(/^[a-z0-9-]*$/)
    .default(''),
  annotations: strings,
});

const pageSchema = z.object({
  metadata: maybe(z.object({ continue: maybe(z.string()) })),
  // Required, since some other JSON must not pass for a list from which every object has been deleted.
  items: z.array(z.looseObject({ metadata: metadataSchema })).nullable(),
});

/** An object whose metadata alone has been parsed. One of the whole cluster has the namespace ''. */
export type ListedObject = NonNullable<z.output<typeof pageSchema>['items']>[number];

export interface Page {
  items: ListedObject[];
  /** Infinite for one object that is too large for a reply, and of which only the metadata was read. */
  bytes: number;
  /** Empty on the last page. */
  next: string;
}

/** Ever smaller, for objects so large that a page of them is past the limit of a reply. */
const SMALLER_PAGES = [50, 8, 1];

export interface PageOptions {
  /** The default is 500 objects. */
  largestPage?: number;
  /** The default is whole objects. */
  part?: Exclude<ListPart, 'table'>;
  shorten?: Shorten;
}

/** Reads the pages of one list, each as large as fits in a reply. `without` are namespaces for the server to leave out. */
export function pageReader(
  api: Api,
  path: string,
  { largestPage = 500, part: wanted = 'whole', shorten }: PageOptions,
): (token: string, without: readonly string[]) => Promise<Page> {
  const [base, ownQuery] = path.split('?');
  /** A size that was too large is tried again once the objects of that page are behind. */
  const sizes = [largestPage, ...SMALLER_PAGES.filter((size) => size < largestPage)].map((size) => ({
    size,
    objectsAhead: 0,
  }));
  let leftOut = '';

  return async (token, without) => {
    const query = new URLSearchParams(ownQuery);
    const selectors = [...query.getAll('fieldSelector'), ...without.map((each) => `metadata.namespace!=${each}`)];
    if (selectors.length > 0) query.set('fieldSelector', selectors.join(','));
    if (token) query.set('continue', token);
    const read = async (size: number, part: ListPart): Promise<Page> => {
      query.set('limit', String(size));
      const { value, bytes } = await api.page(`${base}?${query}`, pageSchema, part, shorten);
      const items = value.items ?? [];
      for (const each of sizes) each.objectsAhead -= items.length;
      return {
        items,
        bytes: part === wanted ? bytes : Number.POSITIVE_INFINITY,
        next: value.metadata?.continue ?? '',
      };
    };

    if (without.join() !== leftOut) for (const each of sizes) each.objectsAhead = 0;
    leftOut = without.join();
    for (const each of sizes.filter(({ objectsAhead }) => objectsAhead <= 0)) {
      try {
        return await read(each.size, wanted);
      } catch (error) {
        if (probeError(error).details.code !== 'reply-too-large') throw error;
        each.objectsAhead = each.size;
      }
    }
    return read(1, 'metadata');
  };
}
