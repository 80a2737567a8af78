import type { Duplex } from 'node:stream';
import { finished } from 'node:stream/promises';
import { setTimeout as pause } from 'node:timers/promises';
import { type Duration, SECOND } from '../model/time.ts';
import type { OnCancel } from './deadline.ts';
import type { Dialogue, Route } from './dial.ts';
import { ProbeError } from './failure.ts';
import { mustFinish } from './must-finish.ts';

/** As long as MySQL waits by default. */
const LONGEST_DIALOGUE = 10 * SECOND;
const takenOver = new WeakSet<Duplex>();

/** To be called once TLS is up. The dialogue then has the socket, and closes it. */
export type TakeOver = (socket: Duplex) => void;

export function belongsToDialogue(socket: Duplex): boolean {
  return takenOver.has(socket);
}

/**
 * Makes a handshake within a dialogue. Once the port has answered, the dialogue goes on to its end, whatever becomes
 * of the check or of the certificate. The result waits for that end for at most `patience`.
 */
export async function withinDialogue<T>(
  route: Route,
  { beforeTls, afterTls }: Dialogue,
  { onCancel, patience }: { onCancel: OnCancel; patience: Duration },
  handshake: (raw: Duplex, takeOver: TakeOver) => Promise<T>,
): Promise<T> {
  let isOpen = false;
  const raw = await route.open((cancel) => onCancel(() => isOpen || cancel()));
  isOpen = true;
  let remainder: Promise<unknown> | undefined;
  const takeOver: TakeOver = (socket) => {
    takenOver.add(socket);
    remainder = afterTls(socket)
      .then(() => finished(socket.end(), { readable: false }))
      .catch(() => {});
  };
  const result = beforeTls(raw).then(() => handshake(raw, takeOver));
  const ended = mustFinish(LONGEST_DIALOGUE, async (signal) => {
    signal.addEventListener('abort', () => raw.destroy(new ProbeError('no-route', 'no answer', { timedOut: true })));
    await Promise.allSettled([result]);
    await remainder;
    raw.destroy();
  });
  await result;
  // A function is frozen when its check ends. But a login that stalls must not cost the certificate.
  await Promise.race([ended, pause(patience, undefined, { ref: false })]);
  return result;
}
