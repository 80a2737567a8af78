import { hash } from 'node:crypto';
import { memoize } from 'es-toolkit/function/memoize';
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

  const fromText = memoize(negotiatedFromText);

  const withKnown = (id: string, served: ServedChains): ServedChains => {
    const { probe, value: answers } = served.answers;
    if (!answers) return served;
    const keys = answers.map((answer) => keyOf(id, served, answer));
    const value = answers.map((answer, index) => {
      const key = keys[index] as string;
      const asked = answers.filter(({ negotiated }, other) => negotiated && keys[other] === key);
      const fresh = asked.flatMap(({ negotiated = [] }) => negotiated.map(negotiatedText));
      const known = fresh.length > 0 ? afterHandshakes(before.get(key), distinct(fresh), today) : before.get(key);
      if (!known) return answer;
      after.set(key, known);
      const texts = known.current === undefined ? Object.keys(known.lastDays) : [known.current];
      return { ...answer, negotiated: texts.map(fromText) };
    });
    return { ...served, answers: { probe, value } };
  };
  return {
    certificates: certificates.map((each) => ({ ...each, served: each.served.map((one) => withKnown(each.id, one)) })),
    memory: storedForm(after),
  };
}

/** Short, since there is one for each name on each replica. */
function keyOf(id: string, { key }: ServedChains, { serverName, onlyFamily, chain }: Answer): string {
  const parts = [id, key, serverName, onlyFamily, chain[0].sha256];
  return hash('sha256', parts.join('\0'), 'base64url').slice(0, 8);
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
  const known = new Map<string, RecentlyNegotiated>();
  for (const [current, keys] of Object.entries(memory?.unchanged ?? {})) {
    const unchanged = { current, lastDays: {} };
    for (const key of keys) known.set(key, unchanged);
  }
  for (const [key, changed] of Object.entries(memory?.changed ?? {})) known.set(key, changed);
  return known;
}

function storedForm(known: ReadonlyMap<string, RecentlyNegotiated>): NegotiatedMemory {
  const unchanged = new Map<string, string[]>();
  const changed: [string, RecentlyNegotiated][] = [];
  for (const [key, recent] of known) {
    const { current = '', lastDays } = recent;
    if (Object.keys(lastDays).length > 0) changed.push([key, recent]);
    else if (!unchanged.get(current)?.push(key)) unchanged.set(current, [key]);
  }
  return { unchanged: inOrder([...unchanged].map(([text, keys]) => [text, keys.sort()])), changed: inOrder(changed) };
}
