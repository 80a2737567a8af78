/*
 * Format 1 keyed its memory by the words that were shown to people. This file knows those words as they were then, and
 * the keys that format 2 made of them. It imports nothing, since both formats are frozen.
 */
type ReplicaRef = { component: string } & (
  | { kind: 'on-node'; node: string }
  | { kind: 'at-address'; address: string }
  | { kind: 'hidden' }
);

interface Probe {
  id: string;
  kind: string;
  replica?: ReplicaRef;
  /** Of a list of pods. */
  component?: string;
}

interface Format1Memory {
  sighted: boolean;
  observer: { profile?: object; routes: Record<string, object> };
  looks: Record<
    string,
    {
      seen: boolean;
      parents?: string[];
      replica?: boolean;
      node?: string;
      unknown?: { since: number; checks: number; patient: boolean };
    }
  >;
  certificates: Record<
    string,
    { dependsOn: string[]; holders: Record<string, { look: string }>; layout?: object; vouched?: string[] }
  >;
  components: Record<string, { signature: string }>;
  replicas: Record<string, { look: string }>;
  clients: { suspects: { certificate: string }[]; histograms?: object };
  findings: Record<string, { dependsOn: string[]; explains: string[]; symptomOf: string[]; absorbed?: string[] }>;
  resolvedAt: Record<string, number>;
}

/** A state of format 1 as format 2 held it. Findings keep their ids, their clocks and the record of who was told. */
export function fromFormat1(state: { memory?: object }): object {
  if (!state.memory) return state;
  const old = state.memory as Format1Memory;
  // Only an endpoint of the configuration was found without any probe.
  const isEndpoint = (name: string): boolean => old.certificates[name]?.dependsOn?.length === 0;
  const certificateId = (name: string): string =>
    isEndpoint(name) ? `endpoints/${name}` : `control-plane/${name.replace(/ \(found\)$/, '')}`;
  const keyOf = (key: string): string => findingKeyOf(key, certificateId);
  const { sighted, observer: _, looks, clients, ...same } = old;
  const memory = {
    ...same,
    apiSeen: sighted,
    probes: mapEntries(looks, (subject, { parents, replica, unknown, ...rest }) => {
      const probe = probeOf(subject);
      const stillUnknown = unknown && { since: unknown.since, checks: unknown.checks, nodeUpdating: unknown.patient };
      const fixed = replica ? probe.replica : undefined;
      return [probe.id, { ...rest, kind: probe.kind, parents: parents?.map(idOf), fixed, unknown: stillUnknown }];
    }),
    certificates: mapEntries(old.certificates, (name, { holders, layout, vouched: _, dependsOn, ...rest }) => [
      certificateId(name),
      { ...rest, name, dependsOn: dependsOn.map(idOf), sniConfig: layout, locations: mapEntries(holders, withProbe) },
    ]),
    components: mapEntries(old.components, (name, { signature, ...rest }) => [
      name,
      {
        ...rest,
        rolloutState: Object.fromEntries(
          signature
            .split(' ')
            .filter(Boolean)
            .map((step) => step.split('=')),
        ),
      },
    ]),
    replicas: mapEntries(old.replicas, withProbe),
    clients: {
      histograms: clients.histograms,
      superseded: clients.suspects.map((each) => ({ ...each, certificate: certificateId(each.certificate) })),
    },
    findings: mapEntries(old.findings, (key, open) => [
      keyOf(key),
      {
        ...open,
        dependsOn: open.dependsOn.map(idOf),
        explains: open.explains.map(causeOf),
        symptomOf: open.symptomOf.map(causeOf),
        absorbed: open.absorbed?.map(keyOf),
      },
    ]),
    resolvedAt: mapEntries(old.resolvedAt, (key, at) => [keyOf(key), at]),
  };
  // Stored JSON has no undefined values.
  return JSON.parse(JSON.stringify({ ...state, memory, observer: observerMemoryOf(old, certificateId) }));
}

function observerMemoryOf(
  { observer, looks, replicas, certificates }: Format1Memory,
  certificateId: (name: string) => string,
): object {
  const routes: Record<string, object> = {};
  for (const [slot, failed] of Object.entries(observer.routes)) {
    const [, replica, metrics, route = ''] = /^(.*?)( metrics)? (\S+)$/.exec(slot) ?? [];
    const key = `${replica}${metrics ? '/metrics' : ''}`;
    routes[key] = { ...routes[key], [route]: failed };
  }
  const seen = (subject: string): boolean => looks[subject]?.seen === true;
  return {
    revisions: {},
    sampled: {},
    observedBefore: true,
    profile: observer.profile,
    routes,
    podsListed: Object.keys(looks)
      .filter(seen)
      .flatMap((subject) => probeOf(subject).component ?? []),
    replicas: mapEntries(replicas, (key, { look }) => [
      key,
      { node: looks[look]?.node, answered: seen(look), servedMetrics: seen(`the metrics of ${look}`) },
    ]),
    vouched: mapEntries(certificates, (name, { vouched = [] }) => [certificateId(name), vouched]),
  };
}

function mapEntries<A, B>(
  record: Record<string, A>,
  change: (key: string, value: A) => [string, B],
): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => change(key, value)));
}

function withProbe<T extends { look: string }>(
  key: string,
  { look, ...rest }: T,
): [string, Omit<T, 'look'> & { probe: string }] {
  return [key, { ...rest, probe: idOf(look) }];
}

const idOf = (subject: string): string => probeOf(subject).id;

/** The first pattern that matches the whole text decides. */
type Table<T> = [pattern: string, make: (...groups: [string, string, string, string]) => T][];

function lookUp<T>(table: Table<T>, text: string): T | undefined {
  for (const [pattern, make] of table) {
    const match = new RegExp(`^${pattern}$`, 's').exec(text);
    if (match) return make(...(match.slice(1) as Parameters<typeof make>));
  }
  return undefined;
}

const REPLICAS: Table<ReplicaRef> = [
  ['(.+) at (\\S+:\\d+)', (component, address) => ({ kind: 'at-address', component, address })],
  ['(.+) on (\\S+)', (component, node) => ({ kind: 'on-node', component, node })],
];

function replicaKey(ref: ReplicaRef): string {
  if (ref.kind === 'hidden') return `${ref.component}/hidden`;
  return `${ref.component}/${ref.kind === 'on-node' ? ref.node : ref.address}`;
}

const probe = (kind: string, ...parts: (string | undefined)[]): Probe => ({ kind, id: [kind, ...parts].join('|') });

const PROBES: Table<Probe> = [
  ['the API', () => probe('api')],
  ['which distribution this is', () => probe('distribution')],
  ['the list of apiserver addresses', () => probe('apiserver-addresses')],
  ['the control-plane nodes', () => probe('nodes')],
  ['certificate signing requests', () => probe('csrs')],
  ['the canary pod', () => probe('canary')],
  [
    '(?:the named certificates of )?(APIServer|Infrastructure) cluster',
    (type) => probe('object', type, undefined, 'cluster', undefined),
  ],
  [
    'the metrics of (.+)',
    (of) => probe('metrics', replicaKey(lookUp(REPLICAS, of) ?? { kind: 'hidden', component: of })),
  ],
  ['the (?:latest )?pods of (\\S+)', (component) => ({ ...probe('pods', component), component })],
  ['the (?:latest )?(lease|operator|revision) of (\\S+)', (kind, component) => probe(kind, component)],
  [
    '(Secret|ConfigMap) ([^/ ]+)/(\\S+)(?: \\((\\S+)\\))?',
    (type, namespace, name, key) => probe('object', type, namespace, name, key),
  ],
  ['(.+) behind (\\S+:\\d+)', (certificate, address) => probe('balancer', certificate, address)],
];

function probeOf(subject: string): Probe {
  const known = lookUp(PROBES, subject);
  if (known) return known;
  const replica = lookUp(REPLICAS, subject);
  return replica ? { kind: replica.kind, id: `replica|${replicaKey(replica)}`, replica } : probe('gap', subject);
}

const short = (sha256: string): string => sha256.slice(0, 16);

const CAUSES: Table<string> = [
  ['api', () => 'api-down'],
  ['unseen cluster', () => 'cluster-unseen'],
  ['worn (.+)', (sha256) => `outdated|${short(sha256)}`],
  ['refused (.+)', (sha256) => `refused|${short(sha256)}`],
  ['rotation (\\w*) in (.+)', (sha256, component) => `rotation|${short(sha256)}|${component}`],
  ['client certificate of (.+)', (component) => `client-certificate|${component}`],
  ['client of (.+)', (component) => `client-rejected|${component}`],
  ['bucket before (.+)', (le) => `bucket|${le}`],
  ['(crashing|idle) (.+)', (kind, component) => `${kind}|${component}`],
  ['look (.+)', (subject) => `probe-fails|${idOf(subject)}`],
];

const causeOf = (tag: string): string => lookUp(CAUSES, tag) ?? tag;

function findingKeyOf(key: string, certificateId: (name: string) => string): string {
  const table: Table<string> = [
    ['(rotation-not-reflected) (\\S+-client-cert-key) in use', (rule, name) => `${rule} ${certificateId(name)}/client`],
    [
      '(rotation-not-reflected|replicas-disagree|certificate-untrusted) (.+)',
      (rule, name) => `${rule} ${certificateId(name)}`,
    ],
    ['(not-observable) node (\\S+)', (rule, node) => `${rule} node|${node}`],
    ['(not-observable) (.+)', (rule, subject) => `${rule} ${idOf(subject)}`],
    ['(csr-pending) .+', (rule) => `${rule} nodes`],
  ];
  return lookUp(table, key) ?? key;
}
