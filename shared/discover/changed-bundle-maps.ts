import type * as z from 'zod';
import { type ListOptions, listByNamespace, type NamespaceItems, selectingName } from '../kube/namespaced-list.ts';
import { type BundleMap, casIn } from '../kube/resources/bundles.ts';
import { qualifiedName } from '../kube/resources/secrets.ts';
import { versionOf } from '../kube/resources/versions.ts';
import { groupBy } from '../model/group.ts';
import type { ConnectedContext } from './context.ts';
import { listMemory } from './list-memory.ts';

/** The certificates that some ConfigMaps hold, as PEM, and the versions of those ConfigMaps. */
type KnownBundles = { pem: string; versions: string[] }[];

/** Copies have one or two different texts. Tenants can write others, which are read in every check. */
const MOST_TEXTS = 4;
const LONGEST_TEXT = 32 * 1024;
const MOST_READ_BY_NAME = 50;

/**
 * For ConfigMaps that no selector finds. Between full reads it lists their metadata, and reads only those whole that `schema`
 * keeps and that have changed. The others then have no data but the certificates under `key`.
 */
export async function listChangedBundleMaps(
  context: ConnectedContext,
  { path, schema, key }: { path: string; schema: z.ZodType<BundleMap | null>; key: string },
  options: ListOptions,
): Promise<NamespaceItems<BundleMap>[]> {
  const { api } = context.cluster;
  const { earlier, keep } = listMemory<KnownBundles>(context, `configMaps/${key}`);

  async function readChanged(known: KnownBundles): Promise<NamespaceItems<BundleMap>[] | undefined> {
    const texts = new Map(known.flatMap(({ pem, versions }) => versions.map((version) => [version, pem])));
    const textOf = (map: BundleMap): string | undefined => texts.get(versionOf([map]) ?? '');
    const listed = await listByNamespace(api, path, schema, { ...options, part: 'metadata' });
    const changed = listed.flatMap(({ items }) => items).filter((map) => textOf(map) === undefined);
    if (changed.length > MOST_READ_BY_NAME) return undefined;
    const fresh = await listByNamespace(api, changed.map(pathByName), schema);
    if (fresh.some(({ failure }) => failure)) return undefined;
    const byName = new Map(fresh.flatMap(({ items }) => items).map((map) => [qualifiedName(map.metadata), map]));
    const withData = (map: BundleMap): BundleMap | [] => {
      const text = textOf(map);
      return text === undefined ? (byName.get(qualifiedName(map.metadata)) ?? []) : { ...map, data: { [key]: text } };
    };
    return listed.map((each) => ({ ...each, items: each.items.flatMap(withData) }));
  }

  const found = (earlier && (await readChanged(earlier))) ?? (await listByNamespace(api, path, schema, options));
  keep(
    asKnown(
      found.flatMap(({ items }) => items),
      key,
    ),
  );
  return found;
}

function pathByName({ metadata: { namespace, name } }: BundleMap): string {
  return selectingName(`/api/v1/namespaces/${namespace}/configmaps`, name);
}

function asKnown(maps: readonly BundleMap[], key: string): KnownBundles {
  const pemOf = ({ data }: BundleMap): string =>
    casIn(data?.[key])
      .map(({ pem }) => pem)
      .join('');
  return [...groupBy(maps, pemOf)]
    .filter(([pem]) => pem.length <= LONGEST_TEXT)
    .sort(([, a], [, b]) => b.length - a.length)
    .slice(0, MOST_TEXTS)
    .map(([pem, own]) => ({ pem, versions: own.flatMap((map) => versionOf([map]) ?? []) }));
}
