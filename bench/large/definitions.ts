import { randomUUID } from 'node:crypto';
import type { Json } from '../../test/lab/api.ts';
import { base64 } from '../../test/lab/kubeconfig.ts';
import { timestamp } from '../../test/lab/mirror-pod.ts';
import type { Named } from '../../test/lab/objects.ts';
import { until } from '../../test/lab/wait.ts';
import { installedAt } from '../../test/lab/workloads/mesh-pods.ts';
import { fieldsOf, several } from '../pod-parts.ts';
import { type Filler, filler } from './filler.ts';
import type { Site } from './site.ts';
import { storeDefinition } from './stored-objects.ts';

const KINDS_IN_GROUP = 10;
const CONVERTED_EVERY = 15;
const UNUSED_INDEX = 1_000_000;

/** As in a real schema, most of it is descriptions, and many of those come again. */
function schemaOf({ number, words }: Filler, bytes: number): Json {
  const sentence = (): string => `The ${words(number(3, 8)).join(' ')} of the ${words(number(3, 8)).join(' ')}.`;
  const properties: Json = {};
  for (let size = 0; size < bytes; ) {
    const sentences = several(12, sentence);
    const field = () => ({ type: 'string', description: several(3, () => sentences[number(0, 11)]).join(' ') });
    const fields = Object.fromEntries(several(20, () => [words(2).join(''), field()]));
    properties[words(3).join('')] = { type: 'object', description: sentence(), properties: fields };
    size += JSON.stringify(fields).length;
  }
  return { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } } };
}

/** The definition of this number, to be created. With a webhook it has two versions, each of half the size. */
function definitionOf({ ca }: Site, index: number, bytes: number, webhook?: Named): Json {
  const group = `operator-${Math.floor(index / KINDS_IN_GROUP)}.lab.test`;
  const singular = `thing${index}`;
  const names = { kind: `Thing${index}`, listKind: `Thing${index}List`, plural: `${singular}s`, singular };
  const served = webhook ? ['v1', 'v1beta1'] : ['v1'];
  const schema = schemaOf(filler(singular), bytes / served.length);
  const versions = served.map((name) => ({ name, served: true, storage: name === 'v1', schema }));
  const service = webhook && { namespace: webhook.namespace, name: webhook.name, path: '/convert', port: 443 };
  const clientConfig = { service, caBundle: base64(ca.cert) };
  const conversion = webhook
    ? { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } }
    : { strategy: 'None' };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${names.plural}.${group}`, annotations: { 'controller-gen.kubebuilder.io/version': 'v0.19.0' } },
    spec: { group, names, scope: 'Namespaced', versions, conversion },
  };
}

/** With what the apiserver adds to a definition that it has accepted. */
function established({ metadata, spec, ...type }: Json): Json {
  const time = timestamp(installedAt());
  const conditions = [
    { type: 'NamesAccepted', reason: 'NoConflicts', message: 'no conflicts found' },
    { type: 'Established', reason: 'InitialNamesAccepted', message: 'the initial names have been accepted' },
  ].map((condition) => ({ ...condition, status: 'True', lastTransitionTime: time }));
  const status = { acceptedNames: spec.names, conditions, storedVersions: ['v1'] };
  const update = { operation: 'Update', apiVersion: type.apiVersion, time, fieldsType: 'FieldsV1' };
  const conversion = JSON.parse(JSON.stringify(spec.conversion, (_, value) => (Array.isArray(value) ? [] : value)));
  const managedFields = [
    { manager: 'kube-apiserver', ...update, fieldsV1: fieldsOf({ status }), subresource: 'status' },
    { manager: 'installer', ...update, fieldsV1: fieldsOf({ metadata, spec: { ...spec, conversion, versions: [] } }) },
  ];
  const added = { uid: randomUUID(), generation: 1, creationTimestamp: time, managedFields };
  return { ...type, metadata: { ...metadata, ...added }, spec, status };
}

/** A tenth are near 1 MB. Another tenth came from `kubectl apply`, which copies the schema into an annotation. */
export async function buildDefinitions(site: Site, count: number, webhooks: readonly Named[]): Promise<void> {
  const { number } = filler('definitions');
  for (let index = 0; index < count; index++) {
    const bytes = index % 10 === 0 ? number(900_000, 1_000_000) : number(2000, 40_000);
    const webhook = index % CONVERTED_EVERY === 0 ? webhooks[(index / CONVERTED_EVERY) % webhooks.length] : undefined;
    const definition = definitionOf(site, index, bytes, webhook);
    if (index % 10 === 1) {
      definition.metadata.annotations['kubectl.kubernetes.io/last-applied-configuration'] = JSON.stringify(definition);
    }
    await storeDefinition(site.lab, established(definition));
  }
  const { group, names } = definitionOf(site, count - 1, 0).spec;
  await until(`${names.kind} is served`, () => site.api('GET', `/apis/${group}/v1/${names.plural}`));
}

/** One more, through the API, whose conversion webhook is this Service. */
export async function createConvertedDefinition(site: Site, webhook: Named): Promise<void> {
  const definition = definitionOf(site, UNUSED_INDEX, 20_000, webhook);
  await site.api('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', definition);
}
