import { LIMITS } from '../model/limits.ts';
import { wholeBody } from './body.ts';
import { ProbeError } from './failure.ts';
import type { Reply } from './http.ts';
import { isHtml } from './status.ts';

/** Roughly what a parsed value takes in memory. A limit on bytes alone would not do: 16 MiB of `{},` take 550 MB. */
const VALUE_BYTES = 64;
const WORTH_COUNTING = 64 * 1024;
/** By byte: 1 if a value follows it. */
const STARTS_A_VALUE = Uint8Array.from({ length: 256 }, (_, byte) => Number(',[{'.includes(String.fromCharCode(byte))));

/** `held` stays in memory with the later pages of its list. What is `passing` counts only until it has been parsed. */
export type JsonReader = (reply: Reply, use: 'held' | 'passing') => Promise<{ value: unknown; bytes: number }>;

/** Takes out of a reply what need not be parsed. */
export type Shorten = (json: Buffer) => Buffer;

/** Reads replies against one allowance, so that many at once or a long list cannot exhaust the memory. */
export function jsonReader(shorten: Shorten = (json) => json): JsonReader {
  let left = LIMITS.apiTotalBytes;
  return async (reply, use) => {
    let spent = 0;
    const spend = (bytes: number): void => {
      if (bytes > left) {
        const cause = `the API's replies together need more memory than the limit of ${LIMITS.apiTotalBytes / 2 ** 20} MiB`;
        throw new ProbeError('broken', cause, { code: 'reply-too-large' });
      }
      left -= bytes;
      spent += bytes;
    };
    const whole = await wholeBody(reply, LIMITS.apiReplyBytes, spend);
    const body = shorten(whole);
    // A value has at least one byte, so a short reply that is not held fits whatever it holds.
    const surelyFits = use === 'passing' && body.length * VALUE_BYTES <= left;
    if (body.length > WORTH_COUNTING && !surelyFits) spend(valuesIn(body) * VALUE_BYTES);
    const value = parsed(body.toString(), reply);
    if (use === 'passing') left += spent;
    return { value, bytes: whole.length };
  };
}

function valuesIn(bytes: Buffer): number {
  let count = 0;
  for (let at = 0; at < bytes.length; at++) count += STARTS_A_VALUE[bytes[at] as number] as number;
  return count;
}

function parsed(text: string, reply: Reply): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may be part of a private key.
    const html = isHtml(reply) || text.trimStart().startsWith('<');
    const cause = html ? 'an HTML page came back, probably from a proxy' : 'the reply is cut off or is not JSON';
    throw new ProbeError('broken', cause, { retryAfter: 0 });
  }
}
