import { createHash } from 'node:crypto';
import { groupBy } from '../model/group.ts';
import { negotiatedFromText, negotiatedText } from '../model/negotiated.ts';
import type { Answer, CertificateObservation, ServedChains } from '../model/observation.ts';
import type { NegotiatedMemory, RecentlyNegotiated } from '../model/observer-memory.ts';
import { byText, distinct } from '../model/text.ts';
import { DAY, type Instant } from '../model/time.ts';

/**
 * Gives each answer what is known to be negotiated for it. An answer from the cache gets what its handshake negotiated.
 * An address whose servers differ gets all that it negotiated today and yesterday, so that the result does not depend on
 * which of them this check happened to reach.
 */
export function withKnownNegotiated(
  certificates: readonly CertificateObservation[],
  remembered: NegotiatedMemory | undefined,
  now: Instant,
): { certificates: CertificateObservation[]; memory: NegotiatedMemory } {
  const before = byAnswer(remembered);
  const after = new Map<string, RecentlyNegotiated>();
  const today = Math.floor(now / DAY);

  const withKnown = (id: string, served: ServedChains): ServedChains => {
    const { probe, value: answers } = served.answers;
    if (!answers) return served;
    const shown = new Map<Answer, Answer>();
    for (const [key, alike] of groupBy(answers, (answer) => keyOf(id, served, answer))) {
      const fresh = distinct(alike.flatMap(({ negotiated = [] }) => negotiated.map(negotiatedText)));
      const known = afterHandshakes(before.get(key), fresh, today);
      if (!known) continue;
      after.set(key, known);
      const texts = known.current === undefined ? Object.keys(known.lastDays) : [known.current];
      for (const answer of alike) shown.set(answer, { ...answer, negotiated: texts.map(negotiatedFromText) });
    }
    return { ...served, answers: { probe, value: answers.map((answer) => shown.get(answer) ?? answer) } };
  };
  return {
    certificates: certificates.map((each) => ({ ...each, served: each.served.map((one) => withKnown(each.id, one)) })),
    memory: storedForm(after),
  };
}

/** Short, since there is one for each name on each replica. */
function keyOf(id: string, { key }: ServedChains, { serverName, onlyFamily, chain }: Answer): string {
  const parts = [id, key, serverName, onlyFamily, chain[0].sha256];
  return createHash('sha256').update(parts.join('\0')).digest().toString('base64url', 0, 6);
}

/** A server that changes is believed at once. Its address has several servers if one check sees two, or if the old one comes back. */
function afterHandshakes(
  before: RecentlyNegotiated | undefined,
  fresh: readonly string[],
  today: number,
): RecentlyNegotiated | undefined {
  const [first] = fresh;
  if (first === undefined || (fresh.length === 1 && first === before?.current)) return before;
  const recent = Object.entries(before?.lastDays ?? {}).filter(([, day]) => today - day <= 1);
  const isSingle = before?.current !== undefined;
  const showsAnother = recent.some(([text]) => (isSingle ? text === first : text !== first));
  const replaced = before?.current === undefined ? [] : [[before.current, today] as const];
  const others = [...recent, ...replaced].filter(([text]) => !fresh.includes(text));
  if (fresh.length === 1 && !showsAnother) return { current: first, lastDays: inOrder(others) };
  return { lastDays: inOrder([...others, ...fresh.map((text) => [text, today] as const)]) };
}

function inOrder<Value>(entries: readonly (readonly [string, Value])[]): Record<string, Value> {
  return Object.fromEntries(entries.toSorted(([a], [b]) => byText(a, b)));
}

function byAnswer(memory: NegotiatedMemory | undefined): Map<string, RecentlyNegotiated> {
  const unchanged = Object.entries(memory?.unchanged ?? {}).flatMap(([current, keys]) =>
    keys.map((key) => [key, { current, lastDays: {} }] as const),
  );
  return new Map([...unchanged, ...Object.entries(memory?.changed ?? {})]);
}

function storedForm(known: ReadonlyMap<string, RecentlyNegotiated>): NegotiatedMemory {
  const hasChanged = ([, { lastDays }]: [string, RecentlyNegotiated]): boolean => Object.keys(lastDays).length > 0;
  const unchanged = [...known].filter((entry) => !hasChanged(entry));
  const byCurrent = [...groupBy(unchanged, ([, { current = '' }]) => current)];
  return {
    unchanged: inOrder(byCurrent.map(([text, entries]) => [text, distinct(entries.map(([key]) => key))] as const)),
    changed: inOrder([...known].filter(hasChanged)),
  };
}
