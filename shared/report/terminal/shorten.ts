import type { CertificateRef } from '../../model/certificate.ts';
import { groupBy } from '../../model/group.ts';
import { printable } from '../../model/text.ts';
import { endOf, startOf, widthOf } from './width.ts';

export function cutMiddle(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  const start = startOf(text, Math.floor((width - 1) / 2));
  return `${start}…${endOf(text, width - 1 - widthOf(start))}`;
}

/** Each word but the first starts with its separator. */
const wordsOf = (name: string): string[] => name.split(/(?=[-./:])/);

function sharedStart([first = [], ...others]: string[][]): number {
  const differs = first.findIndex((word, index) => others.some((words) => words[index] !== word));
  return Math.max(0, differs);
}

/**
 * Leaves out as few words as make the names fit a width, and only words that all of them end or start with. If that is
 * not enough, every name stays whole. The result is printable.
 */
export function withoutSharedWords(names: Iterable<string>, width: number): (name: string) => string {
  const whole = [...new Set([...names].map(printable))];
  const split = whole.map(wordsOf);
  // Each name keeps at least one word.
  const spare = split.reduce((fewest, words) => Math.min(fewest, words.length - 1), Infinity);
  const atStart = Math.min(sharedStart(split), spare);
  const atEnd = Math.min(sharedStart(split.map((words) => words.toReversed())), spare - atStart);
  for (let dropped = 0; dropped <= atStart + atEnd; dropped++) {
    const [start, end] = [Math.max(0, dropped - atEnd), Math.min(dropped, atEnd)];
    const shorten = (name: string): string => {
      const words = wordsOf(printable(name));
      return `${start ? '…' : ''}${words.slice(start, words.length - end).join('')}${end ? '…' : ''}`;
    };
    if (whole.every((name) => widthOf(shorten(name)) <= width)) return shorten;
  }
  return printable;
}

type Identified = Pick<CertificateRef, 'serial' | 'sha256'>;

/** Names certificates by serial. Where two would look the same, the fingerprint's start follows a `#`. */
export function serialNamer(certificates: readonly Identified[], width: number): (certificate: Identified) => string {
  const lookAlike = (room: number): Set<string> => {
    const byShort = groupBy(certificates, ({ serial }) => cutMiddle(printable(serial), room));
    const alike = [...byShort].filter(([, group]) => group.some(({ sha256 }) => sha256 !== group[0].sha256));
    return new Set(alike.map(([short]) => short));
  };
  const room = lookAlike(width).size > 0 ? width - 7 : width;
  const alike = lookAlike(room);
  return ({ serial, sha256 }) => {
    const short = cutMiddle(printable(serial), room);
    return alike.has(short) ? `${short}#${printable(sha256.slice(0, 6))}` : short;
  };
}
