import { request as httpRequest, type IncomingMessage, STATUS_CODES } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { setTimeout as pause } from 'node:timers/promises';
import type { Webhook } from '../model/notify-config.ts';
import { SECOND } from '../model/time.ts';
import { type Outcome, SENT } from './channel.ts';

const REQUEST_TIMEOUT = 10 * SECOND;
const LONGEST_RETRY_AFTER = 5 * SECOND;
/** How much of a reply is read. It is never shown, since a server may repeat the URL in it. */
const REPLY_BYTES = 4096;

export type Post = (body: unknown, signal: AbortSignal) => Promise<Outcome>;

/** Throws if the fault is the channel's. No redirect is followed, and no error holds the URL's secrets. */
export function poster(given: Webhook['url'], env: NodeJS.ProcessEnv, complete = (url: URL) => url): Post {
  return async (body, signal) => {
    const url = complete(urlOf(given, env));
    const text = JSON.stringify(body);
    let reply = await exchange(url, text, signal);
    if (reply.status === 429 && reply.retryAfter <= LONGEST_RETRY_AFTER) {
      await pause(reply.retryAfter, undefined, { signal });
      reply = await exchange(url, text, signal);
    }
    const { status } = reply;
    const cause = `HTTP ${status} ${STATUS_CODES[status] ?? ''}`.trim();
    if (status >= 200 && status < 300) return SENT;
    if (status >= 300 && status < 400)
      throw new Error(`${cause}. Redirects are not followed: configure the final URL.`);
    if (status === 400 && /HTTPS/.test(reply.text)) throw new Error(`${cause}. The URL should start with https.`);
    if (status === 400 && /token|channel|team|service/i.test(reply.text) && !/payload|label/i.test(reply.text)) {
      throw new Error(`${cause}. The receiver does not know this webhook.`);
    }
    if ([400, 413, 422].includes(status)) return { type: 'refused', cause };
    // One message can make a server fail, and must then not hold up other clusters.
    if (status === 500) return { type: 'failed', cause };
    throw new Error(cause);
  };
}

export function expectSent(outcome: Outcome): true {
  if (outcome.type !== 'sent') throw new Error(outcome.cause);
  return true;
}

function urlOf(given: Webhook['url'], env: NodeJS.ProcessEnv): URL {
  const text = (typeof given === 'string' ? given : env[given.env])?.trim();
  const source = typeof given === 'string' ? 'the URL' : `the variable ${given.env}`;
  if (!text) throw new Error(`${source} is not set`);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol)) throw new Error(`${source} is not an http or https URL`);
  return url;
}

async function exchange(url: URL, body: string, outer: AbortSignal) {
  const timeout = AbortSignal.timeout(REQUEST_TIMEOUT);
  const options = {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'user-agent': 'rotawatch' },
    agent: false,
    signal: AbortSignal.any([outer, timeout]),
  };
  const request = url.protocol === 'https:' ? httpsRequest : httpRequest;
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, options, resolve).on('error', reject).end(body);
  }).catch((error: NodeJS.ErrnoException) => {
    throw new Error(timeout.aborted ? 'no answer within 10 s' : `could not be reached (${error.code ?? error.name})`);
  });
  const status = reply.statusCode ?? 0;
  const text = status === 400 ? await startOf(reply) : '';
  reply.destroy();
  return { status, text, retryAfter: Number(reply.headers['retry-after'] ?? 1) * SECOND };
}

async function startOf(reply: IncomingMessage): Promise<string> {
  let text = '';
  try {
    for await (const chunk of reply) {
      text += chunk;
      if (text.length > REPLY_BYTES) break;
    }
  } catch {
    // The status is known, and is what counts.
  }
  return text;
}
