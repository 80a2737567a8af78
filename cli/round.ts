import pLimit from 'p-limit';
import { accessOpener } from '../shared/access/open.ts';
import { checkCluster } from '../shared/check.ts';
import { departed, retireAll } from '../shared/fleet/retire.ts';
import type { ClusterSpec, Labels } from '../shared/model/cluster.ts';
import { messageOf } from '../shared/model/errors.ts';
import type { ClusterResult } from '../shared/model/result.ts';
import { type Duration, formatInstant } from '../shared/model/time.ts';
import type { CheckStore } from '../shared/store/store.ts';
import type { Choice } from './clusters.ts';
import { say } from './output.ts';
import { ownershipOf } from './ownership.ts';
import { showProgress } from './progress.ts';
import type { ChosenStore } from './stores.ts';

const DEFAULT_CONCURRENCY = 32;

export interface RoundOptions {
  concurrency?: number;
  every?: Duration;
  debug?: boolean;
  signal: AbortSignal;
}

export interface Round {
  results: ClusterResult[];
  /** The clusters whose notices are this run's to send: those it checked, and the others of its file. */
  keys: ReadonlySet<string>;
}

function unknownResult(name: string, labels: Labels, subject: string, cause: string): ClusterResult {
  const nothing = { certificates: [], replicas: [], findings: [], notCovered: [], notices: [], warnings: [] };
  const checkedAt = formatInstant(Date.now());
  return { name, labels, status: 'unknown', unknown: [{ subject, cause }], checkedAt, ...nothing };
}

/** A check that a signal cut short says nothing about its cluster, so it must not be recorded as unknown. */
function untilStopped(store: CheckStore, signal: AbortSignal): CheckStore {
  return {
    load: (key) => store.load(key),
    silences: (endingAfter) => store.silences(endingAfter),
    commit: (commit) => (signal.aborted ? Promise.reject(new Error('stopped')) : store.commit(commit)),
  };
}

/** Lists the clusters, checks each, and retires those that left. A listing that failed is an unknown result. */
export async function checkRound(choice: Choice, target: ChosenStore, options: RoundOptions): Promise<Round> {
  const { signal, every, debug, concurrency = choice.config.concurrency ?? DEFAULT_CONCURRENCY } = options;
  const { claim, own } = ownershipOf(choice.path);
  const entries = await target.store.fleet();
  const known = target.deployed ? entries : own(entries);
  const fleet = await choice.list({ known, signal });
  const store = untilStopped(target.store, signal);
  const openAccess = accessOpener({ allowLocal: true });
  const progress = showProgress('Checking', fleet.clusters.length);

  async function checkOne(cluster: ClusterSpec): Promise<ClusterResult> {
    const policy = { ...cluster.policy, ...(every && { interval: every }) };
    const trace = debug ? (step: string) => say(`[${cluster.name}] ${step}`) : undefined;
    try {
      signal.throwIfAborted();
      const spec = { ...cluster, policy, origin: claim(cluster.origin) };
      return (await checkCluster(spec, { store, openAccess, readOnly: target.deployed, signal, trace })).result;
    } catch (error) {
      return unknownResult(cluster.name, cluster.labels, 'check', messageOf(error));
    } finally {
      progress.step();
    }
  }
  const results = await pLimit(concurrency).map(fleet.clusters, checkOne).finally(progress.end);

  if (choice.whole && !target.deployed) {
    const { retired, failed } = await retireAll(departed(known, fleet, choice.config), store, Date.now(), signal);
    for (const name of retired)
      say(`${name} has left the configuration. Its findings are closed; its history is kept.`);
    for (const { cluster, cause } of failed) say(`${cluster} has left the configuration, but stays listed: ${cause}`);
  }
  const unlisted = fleet.failed.map(({ id, cause }) => unknownResult(`discovery ${id}`, {}, 'list of clusters', cause));
  if (!results.length && !unlisted.length) {
    unlisted.push(unknownResult('discovery', {}, 'list of clusters', 'No cluster was found, so nothing was checked.'));
  }
  return { results: [...results, ...unlisted], keys: new Set([...known, ...fleet.clusters].map(({ key }) => key)) };
}
