import { once } from 'node:events';
import { wasRenewed } from '../aws/source-cache.ts';
import { type Checked, type CheckOptions, checkCluster } from '../check.ts';
import { parseSpec } from '../config/spec.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import { messageOf } from '../model/errors.ts';
import type { OnCorrupt } from '../store/corrupt-items.ts';
import type { CheckStore } from '../store/store.ts';

export interface MessageOptions extends CheckOptions {
  signal: AbortSignal;
  /** Later than `signal`: the moment to stop waiting even for the store. */
  giveUp: AbortSignal;
}

export type MessageOutcome = ({ type: 'checked' } & Checked) | { type: 'failed'; cluster?: string; cause: string };

/** A store for one batch of checks, which reads the silences once for them all, and passes over a corrupt one. */
export function sharingSilences(store: CheckStore, onCorrupt: OnCorrupt): CheckStore {
  let silences: ReturnType<CheckStore['silences']> | undefined;
  return { ...store, silences: (endingAfter) => (silences ??= store.silences(endingAfter, onCorrupt)) };
}

/** Checks the cluster that a queue's message describes. Never fails. */
export async function checkMessage(body: string, { giveUp, ...options }: MessageOptions): Promise<MessageOutcome> {
  let spec: ClusterSpec;
  try {
    spec = parseSpec(JSON.parse(body));
  } catch (error) {
    return { type: 'failed', cause: error instanceof SyntaxError ? 'the message is not JSON' : messageOf(error) };
  }
  try {
    giveUp.throwIfAborted();
    const late = once(giveUp, 'abort').then(() =>
      Promise.reject(new Error('Time ran out before the check was stored.')),
    );
    return { type: 'checked', ...(await Promise.race([checkWithCurrentCredential(spec, options), late])) };
  } catch (error) {
    return { type: 'failed', cluster: spec.name, cause: messageOf(error) };
  }
}

/** What looks like a fault of the cluster may be a kept kubeconfig that has been replaced since. */
async function checkWithCurrentCredential(
  spec: ClusterSpec,
  options: Omit<MessageOptions, 'giveUp'>,
): Promise<Checked> {
  const started = Date.now();
  const first = await checkCluster(spec, options);
  if (first.result.unknown.length === 0 || !(await wasRenewed(spec.source, started, options.signal))) return first;
  const second = await checkCluster(spec, options);
  return { ...second, notices: [...first.notices, ...second.notices] };
}
