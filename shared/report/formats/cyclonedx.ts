import { randomUUID } from 'node:crypto';
import { type Negotiated, negotiatedText } from '../../model/negotiated.ts';
import { formatInstant, type Instant } from '../../model/time.ts';
import { titleOf } from '../current-status.ts';
import { type InventoryItem, renewerText } from '../inventory.ts';
import type { Selection } from '../inventory-selection.ts';
import { NARROWING_WORDS, narrowingItemText, narrowingOf } from '../narrowing.ts';
import { safeJson } from './json.ts';

interface Property {
  name: string;
  value: string;
}

interface Occurrence {
  location: string;
  additionalContext?: string;
}

/** A component, with all that its uses have added to it. */
interface Node {
  fields: object;
  dependsOn: Set<string>;
  properties: Map<string, Property>;
  occurrences: Map<string, Occurrence>;
}

/** By bom-ref. What several clusters share, such as a wildcard certificate, is one component. */
type Graph = Map<string, Node>;

type Facts = Record<string, string | readonly string[] | null | undefined>;

interface Use {
  dependsOn?: (string | undefined)[];
  facts?: Facts;
  occurrences?: Occurrence[];
}

const FLEET = 'fleet';

/** A cryptography bill of materials in CycloneDX 1.6. */
export function renderCycloneDx({ clusters, fleetGaps, filter }: Selection, now: Instant): string {
  const graph: Graph = new Map();
  const parts = clusters.map(({ cluster, items, notSeen }) => {
    const title = titleOf(cluster);
    const narrowedBy = narrowingOf(cluster).map((item) => `${NARROWING_WORDS[item.by]}: ${narrowingItemText(item)}`);
    const facts = { checkedAt: cluster.checkedAt, narrowedBy, notSeen };
    const dependsOn = items.map((item) => addWorkload(graph, title, item));
    const ref = add(graph, refOf('cluster', title), { type: 'platform', name: title }, { facts, dependsOn });
    return { ref, isComplete: notSeen.length === 0 && !filter && !cluster.scope };
  });
  const isComplete = fleetGaps.length === 0 && parts.every((part) => part.isComplete);
  const limits = {
    lists: 'Leaf certificates, and what handshakes negotiated. Not the CAs of a chain, nor all that servers support.',
    notSeen: fleetGaps,
    find: filter?.find?.map(({ text }) => text),
    expiresWithin: filter?.expiresWithin,
  };
  const bom = {
    $schema: 'http://cyclonedx.org/schema/bom-1.6.schema.json',
    bomFormat: 'CycloneDX',
    specVersion: '1.6',
    serialNumber: `urn:uuid:${randomUUID()}`,
    version: 1,
    metadata: {
      timestamp: formatInstant(now),
      lifecycles: [{ phase: 'operations' }],
      tools: { components: [{ type: 'application', name: 'rotawatch' }] },
      component: { type: 'platform', 'bom-ref': FLEET, name: 'Kubernetes clusters' },
      properties: propertiesOf(limits),
    },
    components: [...graph].map(([ref, { fields, properties, occurrences }]) => ({
      'bom-ref': ref,
      ...fields,
      properties: properties.size > 0 ? [...properties.values()] : undefined,
      evidence: occurrences.size > 0 ? { occurrences: [...occurrences.values()] } : undefined,
    })),
    dependencies: [
      { ref: FLEET, dependsOn: [...new Set(parts.map(({ ref }) => ref))] },
      ...[...graph].map(([ref, { dependsOn }]) => ({ ref, dependsOn: [...dependsOn] })),
    ],
    compositions: [{ ref: FLEET, isComplete }, ...parts].map((part) => ({
      aggregate: part.isComplete ? 'complete' : 'incomplete',
      assemblies: [part.ref],
      dependencies: [part.ref],
    })),
  };
  return `${safeJson(bom)}\n`;
}

/** A name may hold any character, so the separator is escaped in it. */
function refOf(kind: string, ...names: string[]): string {
  return [kind, ...names.map((name) => name.replace(/[%/]/g, encodeURIComponent))].join('/');
}

function propertiesOf(facts: Facts): Property[] {
  return Object.entries(facts).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => ({ name: `rotawatch:${name}`, value })),
  );
}

/** Adds a component unless it is there, adds this use to it, and gives its bom-ref. */
function add(graph: Graph, ref: string, fields: object, { dependsOn = [], facts = {}, occurrences = [] }: Use = {}) {
  const node: Node = graph.get(ref) ?? { fields, dependsOn: new Set(), properties: new Map(), occurrences: new Map() };
  graph.set(ref, node);
  for (const other of dependsOn) if (other) node.dependsOn.add(other);
  for (const property of propertiesOf(facts)) node.properties.set(JSON.stringify(property), property);
  for (const occurrence of occurrences) node.occurrences.set(JSON.stringify(occurrence), occurrence);
  return ref;
}

const asset = (name: string, cryptoProperties: object) => ({ type: 'cryptographic-asset', name, cryptoProperties });

function addWorkload(graph: Graph, cluster: string, item: InventoryItem): string {
  const { owner, component, area, servedBy, storedIn, proof, stale } = item;
  const at = (places: readonly string[], additionalContext: string): Occurrence[] =>
    places.map((place) => ({ location: `${cluster}/${place}`, additionalContext }));
  const atReplicas = (replicas: readonly string[], context: string): Occurrence[] =>
    at(
      replicas.map((replica) => `${owner}/${replica}`),
      context,
    );
  const use = `${item.name} (${proof}${stale ? ', superseded' : ''})`;
  const certificate = addCertificate(graph, item, [
    ...atReplicas(servedBy, `served as ${use}`),
    ...at(storedIn, `stored as ${use}`),
  ]);
  const protocols = item.negotiated.map((each) => addProtocol(graph, each, atReplicas(each.replicas, 'negotiated')));
  const fields = { type: 'application', group: `${cluster}/${owner}`, name: component };
  const dependsOn = [certificate, ...protocols];
  return add(graph, refOf('workload', cluster, owner, component), fields, { dependsOn, facts: { owner, area } });
}

function addCertificate(graph: Graph, item: InventoryItem, occurrences: Occurrence[]): string {
  const { sha256, serial, subject, issuer, names, usages, owner, renewer, proof, signatureAlgorithm } = item;
  const signature = signatureAlgorithm ? addAlgorithm(graph, signatureAlgorithm, 'signature') : undefined;
  const key = addKey(graph, item);
  const certificateProperties = {
    subjectName: subject ?? undefined,
    issuerName: issuer ?? undefined,
    notValidBefore: item.notBefore,
    notValidAfter: item.notAfter,
    signatureAlgorithmRef: signature,
    subjectPublicKeyRef: key,
    certificateFormat: 'X.509',
  };
  const fields = {
    ...asset(names[0] ?? (subject || item.name), { assetType: 'certificate', certificateProperties }),
    hashes: [{ alg: 'SHA-256', content: sha256 }],
  };
  const facts = { serial, name: names, usage: usages, owner, renewer: renewer && renewerText(renewer), proof };
  return add(graph, refOf('certificate', sha256), fields, { dependsOn: [signature, key], facts, occurrences });
}

function addKey(graph: Graph, { keySha256, keyType }: InventoryItem): string | undefined {
  if (!keySha256 || !keyType) return undefined;
  const algorithmRef = addAlgorithm(graph, keyType, KEY_PRIMITIVES.find(([name]) => name.test(keyType))?.[1]);
  const bits = /[ -](\d+)$/.exec(keyType)?.[1];
  const size = bits === undefined ? undefined : Number(bits);
  const relatedCryptoMaterialProperties = { type: 'public-key', id: keySha256, algorithmRef, size };
  const fields = {
    ...asset(`${keyType} public key`, { assetType: 'related-crypto-material', relatedCryptoMaterialProperties }),
    hashes: [{ alg: 'SHA-256', content: keySha256 }],
  };
  return add(graph, refOf('key', keySha256), fields, { dependsOn: [algorithmRef] });
}

type Primitive = 'signature' | 'pke' | 'key-agree' | 'unknown';

const KEY_PRIMITIVES: [RegExp, Primitive][] = [
  [/^RSA /, 'pke'],
  [/^(RSA-PSS|ECDSA|Ed)/, 'signature'],
];

function addAlgorithm(graph: Graph, name: string, primitive: Primitive = 'unknown'): string {
  const fields = asset(name, { assetType: 'algorithm', algorithmProperties: { primitive } });
  return add(graph, refOf('algorithm', primitive, name), fields);
}

/** One for each combination, so that its occurrences say where exactly that was negotiated. */
function addProtocol(graph: Graph, negotiated: Negotiated, occurrences: Occurrence[]): string {
  const { protocol, cipher, keyExchange } = negotiated;
  const exchange = addAlgorithm(graph, keyExchange, keyExchange === 'RSA' ? 'pke' : 'key-agree');
  const version = protocol === 'TLSv1' ? '1.0' : protocol.replace('TLSv', '');
  const protocolProperties = { type: 'tls', version, cipherSuites: [{ name: cipher, algorithms: [exchange] }] };
  const fields = asset(negotiatedText(negotiated), { assetType: 'protocol', protocolProperties });
  return add(graph, refOf('protocol', protocol, cipher, keyExchange), fields, { dependsOn: [exchange], occurrences });
}
