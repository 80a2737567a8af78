import pLimit from 'p-limit';
import { SECOND } from '../model/time.ts';
import { functionName } from './names.ts';

/** The relay's own time limit. A webhook is given less. */
export const RELAY_TIMEOUT = 25 * SECOND;
/** Each request takes an instance of the relay, and a new account has only ten for all its functions. */
const REQUESTS_AT_ONCE = 2;

/** What the relay function returns. A webhook that fails is no error of the function. */
export type RelayResult<Reply> = { reply: Reply } | { failure: { message: string; code?: string } };

/** Makes HTTP requests from inside a network, through its relay function. Use one for each webhook. */
export function relayExchange<Request, Reply>(
  { stack, region }: { stack: string; region: string },
  network: string,
): (request: Request, signal: AbortSignal) => Promise<Reply> {
  const relay = { name: functionName({ name: stack }, 'relay', network), region, timeout: RELAY_TIMEOUT + 5 * SECOND };
  const limit = pLimit(REQUESTS_AT_ONCE);
  return async (request, signal) => {
    const { invokeFunction } = await import('./lambda.ts');
    const result = (await limit(invokeFunction, relay, request, signal)) as RelayResult<Reply>;
    if ('reply' in result) return result.reply;
    const { message, code } = result.failure;
    throw Object.assign(new Error(`from the network ${network}: ${message}`), { code });
  };
}
