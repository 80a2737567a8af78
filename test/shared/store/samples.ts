import { createHash } from 'node:crypto';
import type { ClusterIdentity } from '../../../shared/model/cluster.ts';
import type { Finding, Notice } from '../../../shared/model/finding.ts';
import type { Head } from '../../../shared/model/head.ts';
import type { HistoryRow } from '../../../shared/model/history.ts';
import type { Silence } from '../../../shared/model/silence.ts';
import type { ClusterState } from '../../../shared/model/state.ts';
import { HOUR, MINUTE } from '../../../shared/model/time.ts';
import type { Commit, Store } from '../../../shared/store/store.ts';

export const T0 = Date.parse('2026-03-02T10:00:00Z');

export const hash = (seed: unknown) => createHash('sha256').update(String(seed)).digest('hex');

export function cluster(name: string, more: Partial<ClusterIdentity> = {}): ClusterIdentity {
  return { key: name, name, labels: {}, origin: 'config', ...more };
}

export function head(version: number, checkedAt = T0): Head {
  const counters = { firing: 0, pending: 0, unknown: 0, notCovered: 0 };
  return { version, checkedAt, interval: 5 * MINUTE, status: 'compliant', counters };
}

/** `mark` tells states apart, as the view's profile. */
export function state(identity: ClusterIdentity, mark = '', findings: Finding[] = []): ClusterState {
  const results = findings.map((one) => ({
    ...one,
    since: new Date(one.since).toISOString(),
    deadline: new Date(one.deadline).toISOString(),
  }));
  const lists = { certificates: [], replicas: [], findings: results, unknown: [], notCovered: [] };
  return {
    identity,
    view: { name: identity.name, labels: identity.labels, profile: mark, status: 'compliant', ...lists },
  };
}

export function historyRow(version: number, at: number): HistoryRow {
  const grace = { reload: 10 * MINUTE, rollout: 45 * MINUTE };
  return { version, at, previousCheckAt: at - MINUTE, grace, events: [{ type: 'gap', from: at - MINUTE, to: at }] };
}

export function silence(id: string, endsAt: number): Silence {
  return { id, by: 'on-call', reason: 'planned work', startsAt: endsAt - HOUR, endsAt, clusters: ['prod'] };
}

/** One apiserver of three took up the new certificate. */
export function finding(more: Partial<Finding> = {}): Finding {
  const current = { serial: '5F3A9C01', sha256: hash('new') };
  const old = { serial: '11B2D4E7', sha256: hash('old') };
  return {
    id: 'f-1',
    group: more.id ?? 'f-1',
    rule: 'rotation-not-reflected',
    subject: 'api-cert',
    state: 'firing',
    severity: 'critical',
    component: 'kube-apiserver',
    area: 'control-plane',
    certificate: 'api-cert',
    stage: 'replica',
    replicas: ['master-1', 'master-2'],
    summary: '2 of 3 replicas still serve the old api-cert.',
    remedy: ['Roll out a new revision:', ['oc', 'patch', 'kubeapiserver', 'cluster']],
    expected: { ...current, from: 'openshift-config/api-cert' },
    seen: [
      { holder: 'master-0', ...current, stale: false },
      { holder: 'master-1', ...old, stale: true },
      { holder: 'master-2', ...old, stale: true, unseen: true },
    ],
    evidence: ['The copy user-serving-cert-000 is current.'],
    since: T0 - 12 * MINUTE,
    deadline: T0 - 2 * MINUTE,
    ...more,
  };
}

export function notice(id: string, more: Partial<Finding> = {}, kind: Notice['kind'] = 'firing', at = T0): Notice {
  return { id, kind, at, finding: finding({ id: `f-${id}`, ...more }) };
}

/** A commit with every part. */
export function change(
  identity: ClusterIdentity,
  version: number,
  notices = [notice(`n${version}`)],
): Required<Commit> {
  const at = notices[0]?.at ?? T0;
  return {
    key: identity.key,
    head: head(version, at),
    state: state(identity, `v${version}`),
    entry: identity,
    history: historyRow(version, at),
    outbox: { cluster: identity, version, at, notices },
  };
}

/** Commits a cluster's next check. By default each finding is open from its first notice until its resolved one. */
export async function raise(store: Store, identity: ClusterIdentity, notices: Notice[], open?: Finding[]) {
  const stored = await store.load(identity.key);
  const version = (stored?.head.version ?? 0) + 1;
  const noticed = new Set(notices.map((one) => one.finding.id));
  const others = (stored?.state.view.findings ?? []).filter(({ id }) => !noticed.has(id));
  const findings = open ?? [...others, ...notices.filter(({ kind }) => kind !== 'resolved').map((one) => one.finding)];
  const { outbox, ...commit } = change(identity, version, notices);
  await store.commit({ ...commit, state: state(identity, '', findings), ...(notices.length > 0 && { outbox }) });
}

export async function collect<T>(rows: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const row of rows) all.push(row);
  return all;
}
