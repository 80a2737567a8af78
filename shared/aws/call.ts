import { messageOf } from '../model/errors.ts';
import { SECOND } from '../model/time.ts';

/** The SDK waits for minutes by default, as in a VPC with no route to the service. It retries throttling itself. */
export const CLIENT_OPTIONS = {
  maxAttempts: 5,
  requestHandler: { connectionTimeout: 3 * SECOND, requestTimeout: 10 * SECOND, throwOnRequestTimeout: true },
};

/** A call to AWS that failed. Its message is fit to show. */
export class AwsError extends Error {
  override readonly name = 'AwsError';
}

const NO_ROUTE = 'AWS did not answer. From a VPC this needs a NAT gateway or an endpoint for the service.';
const NO_REGION = 'no AWS region is set. Give `region` in the configuration, or set AWS_REGION.';

/** Runs calls to AWS until the signal, and fails with `Cannot <purpose>: <why>`. */
export async function callAws<T>(purpose: string, signal: AbortSignal | undefined, call: () => Promise<T>): Promise<T> {
  let giveUp = (): void => undefined;
  try {
    signal?.throwIfAborted();
    // The SDK heeds a signal during a request, but not while it looks for credentials or waits to retry.
    return await new Promise<T>((resolve, reject) => {
      giveUp = () => reject(signal?.reason);
      signal?.addEventListener('abort', giveUp);
      call().then(resolve, reject);
    });
  } catch (error) {
    if (error instanceof AwsError) throw error;
    throw new AwsError(`Cannot ${purpose}: ${signal?.aborted ? NO_ROUTE : explain(error)}`, { cause: error });
  } finally {
    signal?.removeEventListener('abort', giveUp);
  }
}

function explain(error: unknown): string {
  const { name, $fault } = error as { name?: string; $fault?: string };
  const message = messageOf(error);
  if (name === 'TimeoutError') return NO_ROUTE;
  if (message === 'Region is missing') return NO_REGION;
  if (name === 'CredentialsProviderError') return `no AWS credentials were found (${message})`;
  if (!$fault) return message;
  return message === 'UnknownError' ? String(name) : `${message} (${name})`;
}

/** Keeps one client, and so its connections, for each key. */
export function memoize<Args extends unknown[], T>(make: (...args: Args) => T): (...args: Args) => T {
  const made = new Map<string, T>();
  return (...args) => {
    const key = JSON.stringify(args);
    const value = made.get(key) ?? make(...args);
    made.set(key, value);
    return value;
  };
}
