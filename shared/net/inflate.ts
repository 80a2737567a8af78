import type { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { LIMITS } from '../model/limits.ts';
import { drain, gunzipAtOnce, gzipped } from './body.ts';
import type { Reply } from './http.ts';

export interface Sink {
  push(chunk: Buffer): void;
  /** It wants no more. The rest is still received, but not inflated. */
  readonly satisfied: boolean;
}

/** Compressed sizes: what usually holds all that is wanted of an apiserver's metrics, and a usual whole reply. */
const HEAD_BYTES = 12 * 1024;
const SMALL_BYTES = 256 * 1024;
const SMALL_INFLATED_BYTES = 4 * 1024 * 1024;

/**
 * Feeds a reply to a new sink, which is returned. A stream of zlib's goes through the thread pool, and that costs
 * several times the inflating. So a small reply, or the head of one, is inflated in one call. With a stream alone, a
 * full check of a control plane takes about a tenth more CPU.
 */
export async function streamBody<S extends Sink>(reply: Reply, newSink: () => S, headMayDo: boolean): Promise<S> {
  const limit = LIMITS.metricsReplyBytes;
  let sink = newSink();
  if (!gzipped(reply)) {
    await drain(reply.body, limit, (chunk) => sink.push(chunk));
    return sink;
  }

  const held: Buffer[] = [];
  let heldBytes = 0;
  let nextTry = headMayDo ? HEAD_BYTES : Number.POSITIVE_INFINITY;
  let stream: Inflater | undefined;
  const inflateHeld = (bytes: number, whole: boolean): boolean => {
    const text = inflateSmall(Buffer.concat(held, bytes), whole);
    sink = newSink();
    if (text) sink.push(text);
    return text !== undefined;
  };
  const startStream = (): Inflater => {
    sink = newSink();
    const started = inflater(reply.body, sink, limit);
    started.write(Buffer.concat(held.splice(0)));
    return started;
  };

  try {
    await drain(reply.body, limit, (chunk) => {
      if (stream) return stream.write(chunk);
      if (sink.satisfied) return;
      heldBytes += chunk.length;
      held.push(chunk);
      for (; heldBytes >= nextTry && nextTry < SMALL_BYTES && !sink.satisfied; nextTry *= 2)
        inflateHeld(nextTry, false);
      if (sink.satisfied) held.length = 0;
      else if (heldBytes > SMALL_BYTES) stream = startStream();
    });
    if (!stream && !sink.satisfied && !inflateHeld(heldBytes, true)) stream = startStream();
    await stream?.end();
    return sink;
  } finally {
    stream?.destroy();
  }
}

/** Nothing if the text is too large to hold at once. */
function inflateSmall(bytes: Buffer, whole: boolean): Buffer | undefined {
  try {
    return gunzipAtOnce(bytes, SMALL_INFLATED_BYTES, whole ? 'whole' : 'start');
  } catch (error) {
    if ((error as { code?: string }).code === 'ERR_BUFFER_TOO_LARGE') return undefined;
    throw error;
  }
}

interface Inflater {
  write(chunk: Buffer): void;
  end(): Promise<void>;
  destroy(): void;
}

function inflater(source: Readable, sink: Sink, limit: number): Inflater {
  const gunzip = createGunzip({ chunkSize: 128 * 1024 });
  const inflated = drain(gunzip, limit, (chunk) => {
    sink.push(chunk);
    if (sink.satisfied) gunzip.destroy();
  }).catch((error: unknown) => {
    if (!sink.satisfied) throw error;
  });
  inflated.catch((error: Error) => source.destroy(error));
  gunzip.on('drain', () => source.resume()).once('close', () => sink.satisfied && source.resume());
  return {
    write: (chunk) => void (gunzip.destroyed || gunzip.write(chunk) || source.pause()),
    end() {
      if (!gunzip.destroyed) gunzip.end();
      return inflated;
    },
    destroy: () => void gunzip.destroy(),
  };
}
