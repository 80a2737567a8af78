import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { proxyRule } from '../../access/proxy.ts';
import { type Duration, formatDuration, SECOND } from '../../model/time.ts';
import { proxyLogin, tunnelAgent } from '../../net/proxy-agent.ts';

const REQUEST_TIMEOUT = 20 * SECOND;
/** How much of a reply is read. It is never shown, since a server may repeat the URL in it. */
const REPLY_BYTES = 4096;
const UNKNOWN_CA = /^UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|SELF_SIGNED|^CERT_SIGNATURE_FAILURE$/;

/** One POST. Both sides are plain JSON, so that a function in another network can make it. */
export type Exchange = (
  request: { url: string; headers: Record<string, string>; body: string; ca?: string[] },
  signal: AbortSignal,
) => Promise<{ status: number; text: string; retryAfter: Duration }>;

/** The `code` of the error for a request that was sent and got no answer in time. */
export const NO_ANSWER = 'NO_ANSWER';

export const exchange: Exchange = exchangeWith(process.env);

/**
 * Follows no redirect. An error has a `code`, and a message that holds no part of the request. Each request has an agent
 * of its own, so none gets a connection or a TLS session that was verified against another's CA.
 */
export function exchangeWith(env: NodeJS.ProcessEnv, limit = REQUEST_TIMEOUT): Exchange {
  return async ({ url, headers, body, ca }, outer) => {
    const target = new URL(url);
    const proxy = proxyOf(target, env);
    const timeout = AbortSignal.timeout(limit);
    const signal = AbortSignal.any([outer, timeout]);
    const route = routeTo(target, proxy, signal);
    const request = (route.protocol === 'https:' ? httpsRequest : httpRequest)({
      ...route,
      // As for an endpoint, an intermediate CA is enough.
      ...(ca && target.protocol === 'https:' && { ca, allowPartialTrustChain: true, rejectUnauthorized: true }),
      method: 'POST',
      headers: { 'content-type': 'application/json', 'user-agent': 'rotawatch', ...route.headers, ...headers },
      signal,
    });
    let isAtProxy = proxy !== undefined;
    request.once('proxyConnect', () => {
      isAtProxy = false;
    });
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      request.on('response', resolve).on('error', reject).end(body);
    }).catch((error: NodeJS.ErrnoException) => {
      const code = timeout.aborted ? NO_ANSWER : (error.code ?? error.name);
      const through = proxy ? ' through the proxy' : '';
      const advice = UNKNOWN_CA.test(code) ? `. ${unknownCaAdvice(isAtProxy, ca)}` : '';
      const message = timeout.aborted
        ? `no answer within ${formatDuration(limit)}${through}`
        : `could not be reached${through} (${code})${advice}`;
      throw Object.assign(new Error(message), { code });
    });
    const status = reply.statusCode ?? 0;
    const text = status === 400 ? await startOf(reply) : '';
    reply.destroy();
    return { status, text, retryAfter: retryAfterOf(reply.headers['retry-after']) };
  };
}

function unknownCaAdvice(isAtProxy: boolean, ca: string[] | undefined): string {
  if (isAtProxy) return "The proxy's certificate is from an unknown CA: name that CA's file in NODE_EXTRA_CA_CERTS.";
  return ca
    ? "Its certificate does not chain to this webhook's `ca`."
    : "Its certificate is from an unknown CA: give this webhook that CA's certificate as `ca`.";
}

/** `HTTPS_PROXY` or `HTTP_PROXY` by the URL's scheme, with the exceptions that apply to clusters. */
function proxyOf({ protocol, hostname, port }: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const secure = protocol === 'https:';
  const variable = secure ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const given = env[variable] || env[variable.toLowerCase()];
  const rule = proxyRule(undefined, { HTTPS_PROXY: given, NO_PROXY: env.NO_PROXY || env.no_proxy });
  try {
    const chosen = rule(hostname, Number(port || (secure ? 443 : 80)));
    if (chosen === undefined) return undefined;
    if (/^https?:/i.test(chosen)) return new URL(chosen);
  } catch {
    // The rule's own message names HTTPS_PROXY, and offers SOCKS.
  }
  throw new Error(`${variable} is not an http:// or https:// URL, which a webhook needs`);
}

function routeTo(target: URL, proxy: URL | undefined, signal: AbortSignal): RequestOptions {
  const direct = { ...urlToHttpOptions(target), agent: false };
  if (!proxy) return direct;
  if (target.protocol === 'https:') return { ...direct, agent: tunnelAgent(proxy, signal) };
  // Proxies commonly refuse to tunnel to a plain port, and expect the whole URL in the request line.
  const { protocol, hostname, port } = urlToHttpOptions(proxy);
  const headers = { host: target.host, ...proxyLogin(proxy) };
  return { ...direct, protocol, hostname, port, path: target.origin + direct.path, headers };
}

/** The header holds seconds or a date. */
function retryAfterOf(header = '1'): Duration {
  const length = /^\d+$/.test(header) ? Number(header) * SECOND : Date.parse(header) - Date.now();
  return Number.isFinite(length) ? Math.max(0, length) : SECOND;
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
