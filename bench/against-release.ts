import type { Checker } from './checker.ts';
import { startDelay } from './delay.ts';
import { ensure, type Pair } from './measure.ts';

export const CHECKS_IN_HOUR = 12;

interface Sides<T> {
  own: T;
  released: T;
}

/**
 * The average of a quiet check. This build makes a whole hour's checks, so that what it does only now and then counts.
 * The release makes one check in each of the rounds.
 */
async function averageOfHour(checkers: Sides<Checker>, rounds: number, used: () => Sides<number>): Promise<Pair> {
  const before = used();
  for (let round = 0; round < rounds; round++) {
    await checkers.own.check(CHECKS_IN_HOUR / rounds);
    await checkers.released.check(1);
  }
  const after = used();
  return [(after.own - before.own) / CHECKS_IN_HOUR, (after.released - before.released) / rounds];
}

export function cpuOfQuietCheck(checkers: Sides<Checker>, rounds: number): Promise<Pair> {
  return averageOfHour(checkers, rounds, () => ({ own: checkers.own.cpu(), released: checkers.released.cpu() }));
}

/** As they come over the wire, from the API and from every handshake. The checkers are of no use afterwards. */
export async function bytesOfQuietCheck(checkers: Sides<Checker>, rounds: number): Promise<Pair> {
  const [own, released] = [await startDelay(0), await startDelay(0)];
  checkers.own.useProxy(own.url);
  checkers.released.useProxy(released.url);
  try {
    const received = () => ({ own: own.counts.received, released: released.counts.received });
    const bytes = await averageOfHour(checkers, rounds, received);
    ensure(!bytes.includes(0), 'a side bypassed the proxy that counts');
    return bytes;
  } finally {
    own.close();
    released.close();
  }
}
