import type { TLSSocket } from 'node:tls';
import type { Credential } from '../access/access.ts';
import { COMMON_HEADERS } from '../kube/api.ts';
import { APISERVER } from '../model/cluster.ts';
import { InputError } from '../model/errors.ts';
import type { Metrics } from '../model/metrics.ts';
import { type Duration, SECOND } from '../model/time.ts';
import type { Deadline } from '../net/deadline.ts';
import { ProbeError } from '../net/failure.ts';
import { type Reply, sendOnce } from '../net/http.ts';
import { streamBody } from '../net/inflate.ts';
import { expectSuccess } from '../net/status.ts';
import { metricsReader } from './metrics-text.ts';

/** A header gives an apiserver's start time, and then all else that is needed is near the top of its megabytes. */
export async function metricsIn(reply: Reply, component: string, expiryMetric?: string): Promise<Metrics> {
  const header = Number(reply.headers['process-start-time-unix']);
  const startedAt = component === APISERVER && header > 0 && header < 1e12 ? header * SECOND : undefined;
  const onlyClientExpiry = startedAt !== undefined;
  const reader = await streamBody(
    reply,
    () => metricsReader({ onlyClientExpiry, expiryMetric }),
    onlyClientExpiry && !expiryMetric,
  );
  try {
    return { ...reader.finish(), ...(startedAt && { startedAt }) };
  } catch (error) {
    throw error instanceof InputError ? new ProbeError('broken', error.message, { retryAfter: 0 }) : error;
  }
}

export interface Scrape {
  path: '/metrics' | '/metrics/slis';
  component: string;
  label: string;
  authority: string;
  credential: Credential;
  limit: Duration;
  expiryMetric?: string;
}

/** The socket must lead to a peer that was verified. */
export function scrape(
  deadline: Deadline,
  socket: TLSSocket,
  { path, component, label, authority, credential, limit, expiryMetric }: Scrape,
): Promise<Metrics> {
  return deadline.step(`GET ${path} of ${label}`, limit, 'broken', async (onCancel) => {
    const headers = { ...COMMON_HEADERS, accept: 'text/plain', ...credential.headers };
    const reply = await sendOnce(socket, { method: 'GET', authority, path, headers }, onCancel);
    await expectSuccess(reply);
    return metricsIn(reply, component, expiryMetric);
  });
}
