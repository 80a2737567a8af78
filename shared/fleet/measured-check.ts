import { sumBy } from 'es-toolkit/math/sumBy';
import { wasRenewed } from '../aws/source-cache.ts';
import { type Checked, type CheckOptions, checkCluster } from '../check.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import type { ClusterResult } from '../model/result.ts';
import { NO_WORK, type Work } from '../model/work.ts';
import type { CheckStore } from '../store/store.ts';
import { type Measurement, shareOf } from './size.ts';

export type MeasuredOptions = CheckOptions & { signal: AbortSignal };

export type MeasuredCheck =
  | { type: 'checked'; checked: Checked; measurement: Measurement; wroteEntry: boolean }
  /** It was stopped, and nothing of it was stored. */
  | { type: 'outgrown'; measurement: Measurement };

/** Checks a cluster and measures the work. The check is stopped as soon as it takes more than the share that it is allowed. */
export async function measuredCheck(
  spec: ClusterSpec,
  allowedShare: number,
  options: MeasuredOptions,
): Promise<MeasuredCheck> {
  const outgrown = new AbortController();
  let [share, isFullRead, wroteEntry] = [0, false, false];
  const onWork = (work: Readonly<Work>): void => {
    share = Math.max(share, shareOf(work, spec));
    if (share > allowedShare) outgrown.abort();
  };
  const onFullRead = (): void => {
    isFullRead = true;
  };
  // What a stopped check failed to see says nothing about its cluster.
  const commit: CheckStore['commit'] = async (given) => {
    outgrown.signal.throwIfAborted();
    wroteEntry ||= given.entry !== undefined;
    return options.store.commit(given);
  };
  const signal = AbortSignal.any([options.signal, outgrown.signal]);
  const store = { ...options.store, commit };
  try {
    const checked = await checkWithCurrentCredential(spec, { ...options, store, signal, onWork, onFullRead });
    share = Math.max(share, shareOf({ ...NO_WORK, handshakes: handshakesFor(checked.result) }, spec));
    const sawEverything = isFullRead && checked.result.unknown.length === 0;
    return { type: 'checked', checked, measurement: { share, sawEverything }, wroteEntry };
  } catch (error) {
    if (!outgrown.signal.aborted) throw error;
    return { type: 'outgrown', measurement: { share, sawEverything: false } };
  }
}

/** Replicas are asked in turn, but a check may have to ask them all. A certificate that nothing serves is still judged. */
function handshakesFor({ certificates }: ClusterResult): number {
  return sumBy(certificates, ({ served }) => Math.max(1, served.length));
}

/** What looks like a fault of the cluster may be a kept kubeconfig that has been replaced since. */
async function checkWithCurrentCredential(spec: ClusterSpec, options: MeasuredOptions): Promise<Checked> {
  const started = Date.now();
  const first = await checkCluster(spec, options);
  if (first.result.unknown.length === 0 || !(await wasRenewed(spec.source, started, options.signal))) return first;
  const second = await checkCluster(spec, options);
  return { ...second, notices: [...first.notices, ...second.notices] };
}
