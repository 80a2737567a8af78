import * as z from 'zod';
import type { Failure } from '../model/failure.ts';
import { LIMITS } from '../model/limits.ts';
import { clip } from '../model/text.ts';
import { ProbeError, probeError } from '../net/failure.ts';
import type { Api } from './api.ts';
import { maybe, strings } from './resources/fields.ts';

/** The objects of one namespace. Those of the whole cluster have the namespace ''. */
export interface NamespaceItems<T> {
  namespace: string;
  items: T[];
  /** Some or all of its objects are left out. */
  failure?: Failure;
}

const metadataSchema = z.object({
  name: z.string(),
  namespace: z
    .string()
    .regex(/^[a-z0-9-]*$/)
    .default(''),
  annotations: strings,
});
const pageSchema = z.object({
  metadata: maybe(z.object({ continue: maybe(z.string()) })),
  items: maybe(z.array(z.looseObject({ metadata: metadataSchema.loose() }))),
});

/** Ever smaller, for objects so large that a page of them is past the limit of a reply. */
const PAGE_SIZES = [500, 50, 8];
const MOST_CROWDED_NAMESPACES = 20;

/** Lists a kind over all namespaces, so that no namespace can spoil the list for the others. */
export async function listByNamespace<T>(
  api: Api,
  path: string,
  schema: z.ZodType<T>,
  isWanted: (metadata: z.output<typeof metadataSchema>) => boolean,
  largestPage = Number.POSITIVE_INFINITY,
): Promise<NamespaceItems<T>[]> {
  const crowded: NamespaceItems<T>[] = [];
  const sizes = PAGE_SIZES.filter((size) => size <= largestPage);
  const readPage = async (token: string): Promise<z.output<typeof pageSchema>> => {
    const query = new URLSearchParams({ limit: String(sizes[0]) });
    if (token) query.set('continue', token);
    if (crowded.length > 0)
      query.set('fieldSelector', crowded.map(({ namespace }) => `metadata.namespace!=${namespace}`).join(','));
    try {
      return await api.page(`${path}${path.includes('?') ? '&' : '?'}${query}`, pageSchema);
    } catch (error) {
      if (probeError(error).details.code !== 'reply-too-large' || sizes.length === 1) throw error;
      sizes.shift();
      return readPage(token);
    }
  };

  const found = new Map<string, NamespaceItems<T>>();
  const counts = new Map<string, { all: number; wanted: number }>();
  let kept = 0;
  let token = '';
  do {
    const { metadata, items = [] } = await readPage(token);
    token = metadata?.continue ?? '';
    for (const item of items) {
      const { namespace, name } = item.metadata;
      if (crowded.some((each) => each.namespace === namespace)) continue;
      const count = counts.get(namespace) ?? { all: 0, wanted: 0 };
      counts.set(namespace, count);
      if (namespace && ++count.all > LIMITS.objectsInNamespace) {
        if (crowded.length === MOST_CROWDED_NAMESPACES)
          throw tooMany(
            `more than ${MOST_CROWDED_NAMESPACES} namespaces are past the limit of ${LIMITS.objectsInNamespace} objects`,
          );
        const cause = `there are more than the limit of ${LIMITS.objectsInNamespace} in one namespace`;
        crowded.push({
          namespace,
          items: [],
          failure: count.wanted > 0 ? { kind: 'broken', code: 'namespace-crowded', cause } : undefined,
        });
        kept -= found.get(namespace)?.items.length ?? 0;
        found.delete(namespace);
        continue;
      }
      if (!isWanted(item.metadata)) continue;
      count.wanted++;
      const own = found.get(namespace) ?? { namespace, items: [] };
      found.set(namespace, own);
      const { data } = schema.safeParse(item);
      if (data === undefined)
        own.failure = { kind: 'broken', cause: `${clip(name, 100)} is not what Kubernetes sends` };
      else own.items.push(data);
      if (++kept > LIMITS.listItems) throw tooMany(`the list is longer than the limit of ${LIMITS.listItems} items`);
    }
  } while (token);
  return [...found.values(), ...crowded.filter(({ failure }) => failure)];
}

function tooMany(cause: string): ProbeError {
  return new ProbeError('broken', cause, { code: 'namespace-crowded' });
}
