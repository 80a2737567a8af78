import type { FailureKind } from '../model/failure.ts';
import { SECOND } from '../model/time.ts';
import { wholeBody } from './body.ts';
import { type FailureDetails, ProbeError } from './failure.ts';
import type { Reply } from './http.ts';

const LONGEST_ERROR = 64 * 1024;

export function isHtml({ headers }: Reply): boolean {
  return /html/i.test(headers['content-type'] ?? '');
}

/** Throws what a reply other than 2xx means, after reading it to its end. */
export async function expectSuccess(reply: Reply, explain?: (body: Buffer) => string): Promise<void> {
  const { status, headers } = reply;
  if (status >= 200 && status < 300) return;
  const body = await wholeBody(reply, LONGEST_ERROR).catch(() => Buffer.alloc(0));
  const detail = explain?.(body) ?? '';
  const asked = /^\d+$/.test(headers['retry-after'] ?? '') ? Number(headers['retry-after']) * SECOND : undefined;
  const retryAfter = status >= 500 || status === 408 ? (asked ?? 0) : undefined;
  const failure = (kind: FailureKind, cause: string, details?: FailureDetails): ProbeError =>
    new ProbeError(kind, cause, { status, ...details });

  if (status === 429)
    throw failure('broken', 'it is turning requests away (HTTP 429)', { retryAfter: asked ?? SECOND });
  if (status < 400) throw failure('broken', `it redirects (HTTP ${status}), and a credential never follows a redirect`);
  // A proxy's 403 or 404 says nothing about what the cluster has or allows.
  if (isHtml(reply))
    throw failure('broken', `an HTML error page came back (HTTP ${status}), probably from a proxy`, { retryAfter });
  if (status === 401)
    throw failure('unauthorized', 'the credential was refused (HTTP 401 Unauthorized)', { code: 'credential-refused' });
  if (status === 403)
    throw failure('forbidden', `permission is missing (HTTP 403 Forbidden)${detail}`, { code: 'permission-denied' });
  if (status === 404) throw failure('absent', `it does not exist (HTTP 404)${detail}`);
  throw failure('broken', `it answered HTTP ${status}${detail}`, { retryAfter });
}
