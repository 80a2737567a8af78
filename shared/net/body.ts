import type { Readable } from 'node:stream';
import { constants, gunzipSync } from 'node:zlib';
import { ProbeError } from './failure.ts';
import type { Reply } from './http.ts';

function tooLarge(limit: number): ProbeError {
  return new ProbeError('broken', `the reply is larger than the limit of ${limit / 2 ** 20} MiB`, {
    code: 'reply-too-large',
  });
}

export function gzipped({ headers }: Reply): boolean {
  return headers['content-encoding'] === 'gzip';
}

/** gzip ends with the size of its text, so one buffer of that size takes it without a copy. `start` is for a part of a reply. */
export function gunzipAtOnce(bytes: Buffer, limit: number, part: 'whole' | 'start' = 'whole'): Buffer {
  const finishFlush = part === 'whole' ? constants.Z_FINISH : constants.Z_SYNC_FLUSH;
  const expected = part === 'whole' && bytes.length > 4 ? bytes.readUInt32LE(bytes.length - 4) + 1 : 24 * bytes.length;
  const chunkSize = Math.max(1024, Math.min(expected, limit));
  return gunzipSync(bytes, { finishFlush, chunkSize, maxOutputLength: limit });
}

/** Reads to the end, since an apiserver counts and logs a caller that hangs up. */
export function drain(body: Readable, limit: number, take: (chunk: Buffer) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    let size = 0;
    body.on('data', (chunk: Buffer) => {
      try {
        size += chunk.length;
        if (size > limit) throw tooLarge(limit);
        take(chunk);
      } catch (error) {
        reject(error);
        body.destroy();
      }
    });
    const cutOff = (): void => reject(new ProbeError('broken', 'the reply was cut off', { retryAfter: 0 }));
    // An HTTP/2 stream that was cancelled, or whose connection was lost, ends as a whole one does.
    body.on('error', reject).once('end', () => ((body as { rstCode?: number }).rstCode ? cutOff() : resolve()));
    body.once('close', () => body.readableEnded || cutOff());
  });
}

/** `spend` is told of the memory that is taken, and may throw to refuse it. */
export async function wholeBody(reply: Reply, limit: number, spend?: (bytes: number) => void): Promise<Buffer> {
  const chunks: Buffer[] = [];
  await drain(reply.body, limit, (chunk) => {
    spend?.(chunk.length);
    chunks.push(chunk);
  });
  const received = Buffer.concat(chunks.splice(0));
  if (!gzipped(reply)) return received;
  try {
    const inflated = gunzipAtOnce(received, limit);
    spend?.(inflated.length);
    return inflated;
  } catch (error) {
    throw (error as { code?: string }).code === 'ERR_BUFFER_TOO_LARGE' ? tooLarge(limit) : error;
  }
}
