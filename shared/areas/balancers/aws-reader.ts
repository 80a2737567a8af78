import { type AwsCaller, type ReadOptions, readAcmCertificate, readLoadBalancer } from '../../access/load-balancers.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { sha256Of } from '../../input/x509.ts';
import type { Failure, Outcome } from '../../model/failure.ts';
import type { AcmCertificate, LoadBalancer } from '../../model/load-balancer.ts';
import { byText } from '../../model/text.ts';
import { type Duration, HOUR, SECOND } from '../../model/time.ts';
import { failureOf, probeError } from '../../net/failure.ts';

/** With `cached`, a scheduled check takes what this process has read before. */
export type Freshness = 'cached' | 'fresh';

export type AwsApi = 'elb' | 'acm';

/** One observation's reads of AWS. None of them fails: a failure is a value. */
export interface AwsReader {
  balancer(dnsName: string, freshness: Freshness): Promise<Outcome<LoadBalancer | undefined>>;
  certificate(arn: string, freshness: Freshness): Promise<Outcome<AcmCertificate>>;
  /** A failure as its probe reports it, with its cure. Call it once the first reads have ended. */
  reported(api: AwsApi, failure: Failure): Failure;
  /** In this check or the one before. */
  hasAnswered(api: AwsApi): boolean;
  /** Ends the first reads, and keeps what the next check needs of them. */
  remember(): void;
}

const RETRY_WITHOUT_ROUTE = HOUR;
/** `wait` polls every few seconds, and can do so for hours. */
const READ_WHILE_WAITING_EVERY = 30 * SECOND;
const OUT_OF_TIME: Failure = { kind: 'no-route', cause: 'AWS was not read in the time that a check has for it' };

export function awsReader(context: ConnectedContext, caller: AwsCaller): AwsReader {
  const { deadline, memory, remembered, now, occasion } = context;
  const began = performance.now();
  // The other half is for the handshakes.
  let endsAt: number | undefined = began + deadline.remaining() / 2;
  const before = memory.awsReadings ?? {};
  let digests: Record<string, string> = {};
  const working = new Set(Object.keys(before).map((key): AwsApi => (key.startsWith('arn:') ? 'acm' : 'elb')));
  const withoutRoute = new Map<AwsApi, Failure>();

  /** An API that has never answered costs one timeout an hour, and not one in each check. */
  const standingFailure = (api: AwsApi): Failure | undefined => {
    const key = `aws/${api}`;
    const known = memory.routes[key]?.direct ?? (occasion === 'full' ? undefined : remembered.routes[key]?.direct);
    if (!known || now >= known.retryAt || known.retryAt - now > RETRY_WITHOUT_ROUTE) return undefined;
    memory.routes[key] = { direct: known };
    return known.failure;
  };

  const maxAgeFor = (freshness: Freshness): Duration | undefined => {
    const ofThisObservation = performance.now() - began;
    if (occasion === 'wait') return Math.max(ofThisObservation, READ_WHILE_WAITING_EVERY);
    return occasion === 'scheduled' && freshness === 'cached' ? undefined : ofThisObservation;
  };

  const call = <T>(label: string, freshness: Freshness, work: (options: ReadOptions) => Promise<T>): Promise<T> => {
    const limit = endsAt === undefined ? deadline.connectTime : Math.max(0, endsAt - performance.now());
    const maxAge = maxAgeFor(freshness);
    return deadline.step(`read ${label} in AWS`, limit, 'no-route', (onCancel) => {
      const controller = new AbortController();
      onCancel(() => controller.abort());
      return work({ signal: controller.signal, maxAge });
    });
  };

  async function read<T>(
    { api, key, freshness }: { api: AwsApi; key: string; freshness: Freshness },
    work: (options: ReadOptions) => Promise<T>,
    contentOf: (value: T) => unknown,
  ): Promise<Outcome<T>> {
    const standing = standingFailure(api);
    if (standing) return { failure: standing };
    deadline.noteWork(api === 'elb' ? 'balancers' : 'acmCertificates', 1);
    const known = before[key];
    const digestOf = (value: T): string => sha256Of(JSON.stringify([contentOf(value)])).slice(0, 12);
    try {
      let value = await call(key, freshness, work);
      // Another process may have made the last check, with a newer cache than this one's.
      if (known && known !== digestOf(value)) value = await call(key, 'fresh', work);
      digests[key] = digestOf(value);
      working.add(api);
      return { value };
    } catch (error) {
      const failure = probeError(error).details.timedOut ? OUT_OF_TIME : failureOf(error);
      if (known) digests[key] ??= known;
      if (failure.kind === 'no-route') withoutRoute.set(api, failure);
      return { failure };
    }
  }

  return {
    balancer: (key, freshness) =>
      read(
        { api: 'elb', key, freshness },
        (options) => readLoadBalancer(caller, key, options),
        (balancer) => balancer?.listeners.value,
      ),
    certificate: (key, freshness) =>
      read(
        { api: 'acm', key, freshness },
        (options) => readAcmCertificate(caller, key, options),
        ({ chain, status, renewal }) => [chain.map(({ sha256 }) => sha256), status, renewal?.status, renewal?.reason],
      ),
    reported(api, failure) {
      if (failure.kind === 'forbidden') return { ...failure, code: failure.code ?? 'aws-denied' };
      // Until it has worked, no failure of AWS is more than a missing route.
      const kind = working.has(api) ? failure.kind : 'no-route';
      return { ...failure, kind, code: failure.code ?? 'aws-unread' };
    },
    hasAnswered: (api) => working.has(api),
    remember() {
      endsAt = undefined;
      digests = Object.fromEntries(Object.entries(digests).sort(([a], [b]) => byText(a, b)));
      memory.awsReadings = Object.keys(digests).length > 0 ? digests : undefined;
      for (const [api, failure] of withoutRoute)
        if (!working.has(api))
          memory.routes[`aws/${api}`] = { direct: { failure, retryAt: now + RETRY_WITHOUT_ROUTE, slow: true } };
    },
  };
}
