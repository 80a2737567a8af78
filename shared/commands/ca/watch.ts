import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Access, Credential, OpenAccess } from '../../access/access.ts';
import { caChange } from '../../areas/control-plane/rules/ca-change.ts';
import { discoverersFor } from '../../areas/index.ts';
import { type Tracking, track } from '../../judge/track.ts';
import { casIn } from '../../kube/resources/bundles.ts';
import type { ClusterSpec } from '../../model/cluster.ts';
import type { ObserverMemory } from '../../model/observer-memory.ts';
import type { Blindspot } from '../../model/result.ts';
import type { Duration } from '../../model/time.ts';
import { type Observed, type ObserveOptions, observe } from '../../probe/observe.ts';
import type { GatePlan } from '../../probe/plan.ts';
import { type GivenCas, isSame } from './cas.ts';
import { type CaProgress, caProgress, unknownProgress } from './progress.ts';
import type { CaFacts, Step } from './steps.ts';

export interface CaOptions {
  given: GivenCas;
  gate: Step;
  openAccess: OpenAccess;
  /** Ends everything at once. */
  signal: AbortSignal;
  /** Without it each cluster is polled once. `over` ends the wait, but never a cluster's first poll. */
  wait?: { interval: Duration; over: AbortSignal };
  onPoll?(now: CaProgress, before: CaProgress | undefined): void;
}

const POLLS_AT_ONCE = 32;

const NO_OLD_CA: Blindspot = {
  subject: 'which CA is the old one',
  cause: 'the kubeconfig names no CA besides the new one',
  cure: 'Name the old one with --old.',
};

/** Polls each cluster, and with `wait` again until no blocker is seen. Writes nothing anywhere. */
export function watchCaRotation(clusters: readonly ClusterSpec[], options: CaOptions): Promise<CaProgress[]> {
  const limit = pLimit(POLLS_AT_ONCE);
  return Promise.all(clusters.map((cluster) => watch({ ...cluster, canary: undefined }, options, limit)));
}

async function watch(spec: ClusterSpec, options: CaOptions, limit: LimitFunction): Promise<CaProgress> {
  const { given, gate, openAccess, wait, onPoll } = options;
  const { next } = given;
  const ended = AbortSignal.any([options.signal, ...(wait ? [wait.over] : [])]);
  let { old } = given;
  let remembered: ObserverMemory | undefined;
  const plan: GatePlan = { kind: 'gate', leaves: new Map() };
  const newCaSignsFrom: CaFacts['newCaSignsFrom'] = new Map();
  let tracking: Tracking | undefined;
  let last: CaProgress | undefined;
  do {
    const signal = last ? ended : options.signal;
    const polled = await limit(() =>
      signal.aborted ? undefined : poll(spec, openAccess, signal, { remembered, plan }),
    );
    // A poll that was cut short would call everything unseen.
    if (signal.aborted || !polled) break;
    const { observed, now, trusted, client } = polled;
    remembered = observed.memory;
    const previous = tracking && { checkedAt: tracking.facts.now, memory: tracking.memory };
    tracking = track(spec, previous, observed.observation, now);
    // Kept from the first poll, since the last step takes the old CA out of the kubeconfig.
    old ??= trusted?.filter((ca) => !isSame(next)(ca));
    if (old?.length === 0) return unknownProgress(spec.name, NO_OLD_CA);

    const before = last;
    const seen = {
      facts: tracking.facts,
      cas: { next, old: old ?? [] },
      trusted: trusted ?? [],
      client,
      newCaSignsFrom,
    };
    const announced = caChange(tracking.facts).map(({ summary }) => summary);
    last = caProgress(spec, seen, gate, [...observed.warnings, ...announced]);
    onPoll?.(last, before);
    if (!wait || last.status === 'clear') break;
    await sleep(wait.interval, undefined, { signal: ended }).catch(() => undefined);
  } while (!ended.aborted);
  return last ?? unknownProgress(spec.name, { subject: 'the cluster', cause: 'it was stopped before it had answered' });
}

interface Poll extends Partial<Pick<CaFacts, 'trusted' | 'client'>> {
  observed: Observed;
  now: number;
}

/** An observation, and the public part of the kubeconfig with which it was made. */
async function poll(
  spec: ClusterSpec,
  open: OpenAccess,
  signal: AbortSignal,
  { remembered, plan }: Pick<ObserveOptions, 'remembered' | 'plan'>,
): Promise<Poll> {
  const own: Pick<Poll, 'trusted' | 'client'> = {};
  const openAccess: OpenAccess = async (...args): Promise<Access> => {
    const access = await open(...args);
    own.trusted = casIn(access.ca);
    const credential = async (cancel: AbortSignal): Promise<Credential> => {
      const got = await access.credential(cancel);
      own.client = got.client && { chain: casIn(got.client.cert), alone: got.headers.authorization === undefined };
      return got;
    };
    return { ...access, credential };
  };
  const now = Date.now();
  const observed = await observe(spec, { discoverers: discoverersFor(spec), plan, openAccess, signal, remembered });
  return { observed, now, ...own };
}
