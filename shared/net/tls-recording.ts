import { Duplex } from 'node:stream';

/** Node lets OpenSSL accept 100 kB of certificates, and little else comes before them. */
const MOST_BYTES = 256 * 1024;

/** A connection that keeps what the server sends, since Node does not show a handshake as it was sent. */
export interface Recording {
  /** To be used in place of the connection. */
  stream: Duplex;
  /** Calls the listener once, when something is next sent. */
  onNextSend(listener: () => void): void;
  /** Gives what has been received, and keeps no more. */
  stop(): Buffer;
}

export function record(raw: Duplex): Recording {
  let chunks: Buffer[] | undefined = [];
  let size = 0;
  const stream = new Duplex({
    allowHalfOpen: false,
    read: () => raw.resume(),
    write(chunk, _, done) {
      stream.emit('send');
      raw.write(chunk, done);
    },
    final: (done) => raw.end(done),
    destroy(error, done) {
      raw.destroy();
      done(error);
    },
  });
  raw.on('data', (chunk: Buffer) => {
    size += chunk.length;
    if (size <= MOST_BYTES) chunks?.push(chunk);
    if (!stream.push(chunk)) raw.pause();
  });
  raw.on('error', (error) => stream.destroy(error));
  raw.once('end', () => stream.push(null)).once('close', () => raw.readableEnded || stream.destroy());
  return {
    stream: stream.on('error', () => {}),
    onNextSend: (listener) => stream.once('send', listener),
    stop() {
      const received = Buffer.concat(chunks ?? []);
      chunks = undefined;
      return received;
    },
  };
}
