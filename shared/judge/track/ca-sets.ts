import { createHash } from 'node:crypto';
import { type Certificate, shortFingerprint } from '../../model/certificate.ts';
import { byText, clip } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import type { CaRef } from '../../model/trust.ts';
import type { Identity } from './locations.ts';

/** The CAs that a location has. Its id is a digest of theirs. */
export interface CaSet {
  id: string;
  cas: CaRef[];
}

export const CA_SET_IDENTITY: Identity<CaSet> = { keyOf: ({ id }) => id, idOf: ({ id }) => id };

const LONGEST_SUBJECT = 200;

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}

export function caSetOf(cas: CaRef[]): CaSet {
  return { id: digestOf(cas.map(({ id }) => id).join()), cas };
}

/** Two CAs with one subject are told apart only by their number. */
export function refsOfSubjects(subjects: readonly string[]): CaRef[] {
  const counts = new Map<string, number>();
  return subjects.toSorted(byText).map((subject) => {
    const count = (counts.get(subject) ?? 0) + 1;
    counts.set(subject, count);
    const shown = clip(subject, LONGEST_SUBJECT);
    return { id: digestOf(`${count} ${subject}`), subject: count > 1 ? `${shown} (CA ${count} of that name)` : shown };
  });
}

/** A copy may leave out a CA that has expired, or keep it. */
export function refsOfCertificates(certificates: readonly Certificate[], now: Instant): CaRef[] {
  return certificates
    .filter(({ notAfter }) => notAfter > now)
    .map((ca) => ({
      id: shortFingerprint(ca),
      subject: `${clip(ca.subject, LONGEST_SUBJECT)} (SHA-256 ${ca.sha256.slice(0, 8)})`,
    }))
    .sort((a, b) => byText(a.id, b.id));
}

export const hasCa = (list: readonly CaRef[] | undefined, { id }: CaRef): boolean =>
  list?.some((each) => each.id === id) === true;

export function without(list: readonly CaRef[], others: readonly CaRef[]): CaRef[] {
  const ids = new Set(others.map(({ id }) => id));
  return list.filter(({ id }) => !ids.has(id));
}

export function distinctCas(lists: Iterable<readonly CaRef[]>): CaRef[] {
  return [...new Map([...new Set(lists)].flat().map((ca) => [ca.id, ca])).values()];
}
