/** What one WebSocket message of a port-forward means. */
export type Frame = { type: 'data'; bytes: Buffer } | { type: 'error'; text: string } | { type: 'nothing' };

const DATA = 0;
const ERROR = 1;
const PORT_BYTES = 2;

/**
 * Reads `v4.channel.k8s.io` for one port. A message starts with its channel, and each channel starts with
 * the port's number in two bytes.
 */
export function frameReader(): (message: Buffer) => Frame {
  const toSkip = [PORT_BYTES, PORT_BYTES];
  return (message) => {
    const channel = message[0];
    if (channel !== DATA && channel !== ERROR) return { type: 'nothing' };
    const skipped = Math.min(toSkip[channel] ?? 0, message.length - 1);
    toSkip[channel] = (toSkip[channel] ?? 0) - skipped;
    const bytes = message.subarray(1 + skipped);
    if (bytes.length === 0) return { type: 'nothing' };
    return channel === DATA ? { type: 'data', bytes } : { type: 'error', text: bytes.toString('utf8', 0, 1024) };
  };
}

export function dataFrame(bytes: Buffer): Buffer {
  return Buffer.concat([Buffer.of(DATA), bytes]);
}
