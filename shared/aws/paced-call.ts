import { type Duration, type Instant, SECOND } from '../model/time.ts';
import { parseArn } from './arn.ts';
import { CLIENT_OPTIONS } from './call.ts';
import { type Pace, type Rate, startPace } from './pace.ts';
import { boundedMap, FAILURE_KEPT_FOR, isWithin, readCache } from './read-cache.ts';
import { isThrottling, isTransient, noRouteTo, readFailure } from './read-failure.ts';
import { type Caller, type Credentials, credentialsOf } from './sts.ts';

/** One of AWS's limits on calls, which holds for an account and a region. */
export interface Quota extends Rate {
  name: string;
}

export interface PacedCall {
  caller: Caller;
  /** As IAM names it, such as `acm:GetCertificate`. */
  action: string;
  quota: Quota;
  signal: AbortSignal;
  /** It finishes a read that has begun, or all others need it. Otherwise time would run out with many reads half done. */
  goesFirst?: boolean;
}

const ATTEMPTS_IF_THROTTLED = 8;
const ATTEMPTS_IF_TRANSIENT = 3;
const ANSWER_TIME: Duration = 5 * SECOND;

const paces = boundedMap<Pace>(1024);
/** When a service last gave no answer, by service and region. */
const silences = boundedMap<Instant>(256);
const sessions = readCache<Credentials>({ size: 1024, keptFor: FAILURE_KEPT_FOR });

/**
 * For a client whose calls go through `pacedCall`. The SDK's own retries would bypass the pace, outlive the check,
 * and wait five times for a service to which there is no route.
 */
export function pacedClientOptions(caller: Caller) {
  return {
    maxAttempts: 1,
    requestHandler: { ...CLIENT_OPTIONS.requestHandler, requestTimeout: ANSWER_TIME },
    region: caller.region,
    credentials: caller.roleArn ? () => credentialsOf(caller) : undefined,
  };
}

/** Makes one call in its turn, and again if AWS throttles it. Fails with a `ProbeError`. */
export async function pacedCall<T>(
  { caller, action, quota, signal, goesFirst }: PacedCall,
  send: (options: { abortSignal: AbortSignal }) => Promise<T>,
): Promise<T> {
  const endpoint = `${action.split(':')[0]} ${caller.region}`;
  const refuseIfSilent = (): void => {
    if (isWithin(silences.get(endpoint) ?? 0, FAILURE_KEPT_FOR)) throw noRouteTo(action);
  };
  refuseIfSilent();
  await assumeRole(caller, signal);
  const pace = paceOf(caller, quota);
  for (let attempt = 1; ; attempt++) {
    await pace.turn(signal, goesFirst);
    refuseIfSilent();
    try {
      return await send({ abortSignal: signal });
    } catch (error) {
      signal.throwIfAborted();
      const attempts = isThrottling(error) ? ATTEMPTS_IF_THROTTLED : isTransient(error) ? ATTEMPTS_IF_TRANSIENT : 1;
      // All of this process's calls wait, since the quota is shared with the account's controllers.
      if (attempts > 1) pace.hold(backoff(attempt));
      if (attempt < attempts) continue;
      const failure = readFailure(action, error);
      if (failure.kind === 'no-route') silences.set(endpoint, Date.now());
      throw failure;
    }
  }
}

function backoff(attempt: number): Duration {
  const longest = Math.min(0.25 * SECOND * 2 ** attempt, 4 * SECOND);
  return longest * (0.5 + Math.random() / 2);
}

function paceOf({ region, roleArn }: Caller, quota: Quota): Pace {
  const key = `${quota.name} ${region} ${parseArn(roleArn ?? '')?.account}`;
  const pace = paces.get(key) ?? startPace(quota);
  paces.set(key, pace);
  return pace;
}

/** Done ahead of the call, so that many calls assume the role once, and a failure names the right action. */
async function assumeRole(caller: Caller, signal: AbortSignal): Promise<void> {
  const { region, roleArn } = caller;
  if (!roleArn) return;
  const action = `sts:AssumeRole on ${roleArn}`;
  await sessions.get([region, roleArn], { signal }, async (shared) => {
    const limit = AbortSignal.timeout(ANSWER_TIME);
    try {
      return await credentialsOf(caller, AbortSignal.any([shared, limit]));
    } catch (error) {
      throw limit.aborted ? noRouteTo(action) : readFailure(action, (error as Error).cause ?? error);
    }
  });
}
