import type * as z from 'zod';
import type { ConnectedContext } from '../../discover/context.ts';
import { listMemory } from '../../discover/list-memory.ts';
import { chainIn } from '../../discover/stored.ts';
import { digestOf } from '../../input/digest.ts';
import { listByNamespace, listNamed, type NamespaceItems } from '../../kube/namespaced-list.ts';
import { customResourceDefinitionSchema, definitionMetadataSchema } from '../../kube/resources/webhooks.ts';
import { shortFingerprint } from '../../model/certificate.ts';
import { byText } from '../../model/text.ts';
import { type CalledAt, calledAt } from './called-at.ts';

type Metadata = z.output<typeof definitionMetadataSchema>['metadata'];

/** A CustomResourceDefinition, without its schemas. */
export interface Definition {
  metadata: Metadata;
  webhook: CalledAt | undefined;
  hasSeveralVersions: boolean;
}

export const definitionSchema: z.ZodType<Definition> = customResourceDefinitionSchema.transform(
  ({ metadata, spec: { conversion, versions = [] } }) => ({
    metadata,
    webhook: calledAt(conversion?.webhook?.clientConfig),
    hasSeveralVersions: versions.length > 1,
  }),
);

/** Each CRD is known by its `specId`. */
interface KnownDefinitions {
  withoutWebhook: string[];
  withWebhook: Record<string, Omit<CalledAt, 'cas'> & { cas: string[]; hasSeveralVersions: boolean }>;
  /** As PEM, by short fingerprint. */
  cas: Record<string, string>;
}

/** The apiserver raises `generation` with every change of the spec. */
const specId = ({ uid, generation }: Metadata): string => digestOf([uid, generation]);

/** A usual page of CRDs would be past the limit of a reply. */
const WHOLE_IN_A_PAGE = 50;
const MOST_READ_BY_NAME = 50;

/** Schemas are nearly all of a CRD, so only a CRD whose spec has changed is read whole. */
export async function readDefinitions(context: ConnectedContext, path: string): Promise<NamespaceItems<Definition>[]> {
  const { earlier, keep } = listMemory<KnownDefinitions>(context, 'definitions');
  const found =
    (earlier && (await readChanged(context, path, earlier))) ??
    (await listByNamespace(context.cluster.api, path, definitionSchema, { largestPage: WHOLE_IN_A_PAGE }));
  const all = found.flatMap(({ items }) => items);
  const canTellChanges = all.every(({ metadata }) => metadata.uid && metadata.generation);
  keep(canTellChanges && !found.some(({ failure }) => failure) ? asKnown(all) : undefined);
  return found;
}

/** Nothing if reading all of them is the better way. */
async function readChanged(
  { cluster: { api } }: ConnectedContext,
  path: string,
  known: KnownDefinitions,
): Promise<NamespaceItems<Definition>[] | undefined> {
  const [listed] = await listByNamespace(api, path, definitionMetadataSchema, { part: 'metadata' });
  if (!listed) return [];
  const withoutWebhook = new Set(known.withoutWebhook);
  const cas = new Map(Object.entries(known.cas).map(([id, pem]) => [id, chainIn(pem) ?? []]));
  const unchanged: Definition[] = [];
  const changed: string[] = [];
  for (const { metadata } of listed.items) {
    const id = specId(metadata);
    const own = known.withWebhook[id];
    if (own) {
      const { service, url, hasSeveralVersions } = own;
      const webhook = { service, url, cas: own.cas.flatMap((each) => cas.get(each) ?? []) };
      unchanged.push({ metadata, webhook, hasSeveralVersions });
    } else if (withoutWebhook.has(id)) unchanged.push({ metadata, webhook: undefined, hasSeveralVersions: false });
    else changed.push(metadata.name);
  }
  if (listed.failure || changed.length > MOST_READ_BY_NAME) return undefined;
  const all = [...unchanged, ...(await listNamed(api, path, definitionSchema, changed))];
  return [{ namespace: '', items: all.sort((a, b) => byText(a.metadata.name, b.metadata.name)) }];
}

function asKnown(all: readonly Definition[]): KnownDefinitions {
  const known: KnownDefinitions = { withoutWebhook: [], withWebhook: {}, cas: {} };
  for (const { metadata, webhook, hasSeveralVersions } of all) {
    if (!webhook) {
      known.withoutWebhook.push(specId(metadata));
      continue;
    }
    for (const ca of webhook.cas) known.cas[shortFingerprint(ca)] = ca.pem;
    known.withWebhook[specId(metadata)] = { ...webhook, cas: webhook.cas.map(shortFingerprint), hasSeveralVersions };
  }
  return known;
}
