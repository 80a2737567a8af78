import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { ProbeError } from './failure.ts';

export function startTlsRefused(cause: string): ProbeError {
  return new ProbeError('broken', cause, { code: 'starttls-refused' });
}

export async function readBytes(stream: Duplex, count: number): Promise<Buffer> {
  for (;;) {
    const bytes: Buffer | null = stream.read(count);
    if (bytes?.length === count) return bytes;
    if (bytes || stream.destroyed || stream.readableEnded)
      throw startTlsRefused('it closed the connection before TLS began');
    const waiting = new AbortController();
    const events = ['readable', 'close'].map((event) => once(stream, event, { signal: waiting.signal }));
    await Promise.race(events).finally(() => waiting.abort());
  }
}
