import { cause } from '../../judge/condition.ts';
import type { ClusterSpec } from '../../model/cluster.ts';
import type {
  CertificateMemory,
  ComponentMemory,
  LocationMemory,
  Memory,
  OpenFinding,
  ReplicaMemory,
  SupersededClientCertificate,
} from '../../model/memory.ts';
import { emptyObserverMemory, type FailedRoute, type ObserverMemory } from '../../model/observer-memory.ts';
import { isReplicaRef, type ProbeId, type ProbeRef, probeId, type ReplicaRef } from '../../model/probe.ts';
import type { ClusterState } from '../../model/state.ts';
import type { Instant } from '../../model/time.ts';

/**
 * Format 1 keyed its memory by the words that were shown to people. This file knows those words as they were then,
 * and is the only code that reads any.
 */
interface Format1 extends Pick<Memory, 'apiBackAt' | 'clockOffset' | 'nodes' | 'resolvedAt' | 'settlesAt'> {
  sighted: boolean;
  observer: { profile?: ObserverMemory['profile']; routes: Record<string, FailedRoute> };
  looks: Record<
    string,
    {
      seen: boolean;
      parents?: string[];
      replica?: boolean;
      node?: string;
      absentSince?: Instant;
      unknown?: { since: Instant; checks: number; patient: boolean };
    }
  >;
  certificates: Record<
    string,
    CertificateMemory & {
      holders: Record<string, LocationMemory & { look: string }>;
      layout?: CertificateMemory['sniConfig'];
      vouched?: string[];
    }
  >;
  components: Record<string, ComponentMemory & { signature: string }>;
  replicas: Record<string, ReplicaMemory & { look: string }>;
  clients: { suspects: SupersededClientCertificate[] } & Pick<Memory['clients'], 'histograms'>;
  findings: Record<string, OpenFinding>;
}

/** The state as this release keeps it. Findings keep their ids, their clocks and the record of who was told. */
export function upgradeState(state: ClusterState, { endpoints }: ClusterSpec): ClusterState {
  if (!state.memory || state.memory.format === 2) return state;
  const old = state.memory as unknown as Format1;
  const certificateId = (name: string): string =>
    endpoints.some((endpoint) => endpoint.name === name)
      ? `endpoints/${name}`
      : `control-plane/${name.replace(/ \(found\)$/, '')}`;
  const keyOf = (key: string): string => findingKeyOf(key, certificateId);
  const { sighted, observer: _, looks, clients, ...same } = old;
  const memory: Memory = {
    ...same,
    format: 2,
    apiSeen: sighted,
    probes: mapEntries(looks, (subject, { parents, replica, unknown, ...rest }) => {
      const ref = refOf(subject);
      const stillUnknown = unknown && { since: unknown.since, checks: unknown.checks, nodeUpdating: unknown.patient };
      return [
        probeId(ref),
        {
          ...rest,
          parents: parents?.map(idOf),
          fixed: replica && isReplicaRef(ref) ? ref : undefined,
          unknown: stillUnknown,
        },
      ];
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
  return { ...state, memory, observer: observerMemoryOf(old, certificateId) };
}

function observerMemoryOf(
  { observer, looks, replicas, certificates }: Format1,
  certificateId: (name: string) => string,
): ObserverMemory {
  const routes: ObserverMemory['routes'] = {};
  for (const [slot, failed] of Object.entries(observer.routes)) {
    const [, replica, metrics, route = ''] = /^(.*?)( metrics)? (\S+)$/.exec(slot) ?? [];
    const key = `${replica}${metrics ? '/metrics' : ''}`;
    routes[key] = { ...routes[key], [route]: failed };
  }
  const seen = (subject: string): boolean => looks[subject]?.seen === true;
  return {
    ...emptyObserverMemory(),
    observedBefore: true,
    profile: observer.profile,
    routes,
    podsListed: Object.keys(looks)
      .filter(seen)
      .map(refOf)
      .flatMap((ref) => (ref.kind === 'pods' ? ref.component : [])),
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
): [string, Omit<T, 'look'> & { probe: ProbeId }] {
  return [key, { ...rest, probe: idOf(look) }];
}

const idOf = (subject: string): ProbeId => probeId(refOf(subject));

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

const PROBES: Table<ProbeRef> = [
  ['the API', () => ({ kind: 'api' })],
  ['which distribution this is', () => ({ kind: 'distribution' })],
  ['the list of apiserver addresses', () => ({ kind: 'apiserver-addresses' })],
  ['the control-plane nodes', () => ({ kind: 'nodes' })],
  ['certificate signing requests', () => ({ kind: 'csrs' })],
  ['the canary pod', () => ({ kind: 'canary' })],
  [
    '(?:the named certificates of )?(APIServer|Infrastructure) cluster',
    (type) => ({ kind: 'object', type, name: 'cluster' }),
  ],
  [
    'the metrics of (.+)',
    (of) => ({ kind: 'metrics', replica: lookUp(REPLICAS, of) ?? { kind: 'hidden', component: of } }),
  ],
  [
    'the (?:latest )?(pods|lease|operator|revision) of (\\S+)',
    (kind, component) => ({ kind: kind as 'pods', component }),
  ],
  [
    '(Secret|ConfigMap) ([^/ ]+)/(\\S+)(?: \\((\\S+)\\))?',
    (type, namespace, name, key) => ({ kind: 'object', type, namespace, name, key }),
  ],
  ['(.+) behind (\\S+:\\d+)', (certificate, address) => ({ kind: 'balancer', certificate, address })],
  ...REPLICAS,
];

function refOf(subject: string): ProbeRef {
  return lookUp(PROBES, subject) ?? { kind: 'gap', name: subject, label: subject };
}

const CAUSES: Table<string> = [
  ['api', () => cause.apiDown],
  ['unseen cluster', () => cause.clusterUnseen],
  ['worn (.+)', (sha256) => cause.outdated({ sha256 })],
  ['refused (.+)', (sha256) => cause.refused({ sha256 })],
  ['rotation (\\w*) in (.+)', (sha256, component) => cause.rotation({ sha256 }, component)],
  ['client certificate of (.+)', cause.clientCertificate],
  ['client of (.+)', cause.clientRejected],
  ['bucket before (.+)', (le) => cause.bucket(le === 'undefined' ? undefined : Number(le))],
  ['crashing (.+)', cause.crashing],
  ['idle (.+)', cause.idle],
  ['look (.+)', (subject) => cause.probeFails(idOf(subject))],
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
