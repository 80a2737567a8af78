import { createHash } from 'node:crypto';

const { imul } = Math;

/** A state up to this size is stored whole. */
const WHOLE_STATE_BYTES = 256_000;
/** A longer list of parts is itself stored in parts, so that the root does not grow with the cluster. */
const ROOT_LIST_BYTES = 8_000;
/** In UTF-16 code units, each of which takes at most three bytes. */
const SHORTEST_PART = 24_000;
const LONGEST_PART = 120_000;
/** Wide enough to take in something unique, such as a name, even where records are much alike. */
const WINDOW = 1024;
const MULTIPLIER = 0x9e3779b1;
const OLDEST_WEIGHT = Array.from({ length: WINDOW }).reduce<number>((weight) => imul(weight, MULTIPLIER), 1);

export interface SplitState {
  /** JSON: the state itself, or an array that names the parts whose texts, joined, are again such JSON. */
  root: string;
  /** The text of every part that the root leads to, by name. */
  parts: Map<string, string>;
}

export function isStoredWhole(text: string): boolean {
  return Buffer.byteLength(text) <= WHOLE_STATE_BYTES;
}

/** `nameOf` names a part by the hash of its text. */
export function splitState(stateText: string, nameOf: (hash: string) => string = (hash) => hash): SplitState {
  const parts = new Map<string, string>();
  let root = stateText;
  for (let limit = WHOLE_STATE_BYTES; Buffer.byteLength(root) > limit; limit = ROOT_LIST_BYTES) {
    const names = cutByContent(root).map((text) => {
      const name = nameOf(createHash('sha256').update(text).digest('base64url').slice(0, 22));
      parts.set(name, text);
      return name;
    });
    root = JSON.stringify(names);
  }
  return { root, parts };
}

/** The state's text, and the names of the parts that it is made of. Undefined if one of them is missing. */
export function joinState(
  root: string,
  textOf: (name: string) => string | undefined,
): { text: string; names: string[] } | undefined {
  let names: string[] = [];
  let text = root;
  while (text.startsWith('[')) {
    const listed: string[] = JSON.parse(text);
    const texts = listed.map(textOf);
    if (texts.includes(undefined)) return undefined;
    names = names.concat(listed);
    text = texts.join('');
  }
  return { text, names };
}

/** Where a cut falls depends on the text just before it, so an edit or an insertion leaves the other parts the same. */
function cutByContent(text: string): string[] {
  const parts: string[] = [];
  for (let start = 0; start < text.length; ) {
    let end = nextCut(text, start);
    const splitsSurrogatePair = (text.codePointAt(end - 1) ?? 0) > 0xffff;
    if (splitsSurrogatePair) end++;
    parts.push(text.slice(start, end));
    start = end;
  }
  return parts;
}

/** The first place where a rolling hash of the window starts with 15 zero bits: one place in 32,768. */
function nextCut(text: string, start: number): number {
  const earliest = start + SHORTEST_PART;
  const latest = Math.min(start + LONGEST_PART, text.length);
  let hash = 0;
  for (let index = earliest - WINDOW; index < latest; index++) {
    const leaving = index < earliest ? 0 : imul(text.charCodeAt(index - WINDOW), OLDEST_WEIGHT);
    hash = (imul(hash, MULTIPLIER) + text.charCodeAt(index) - leaving) | 0;
    if (index >= earliest && imul(hash, MULTIPLIER) >>> 17 === 0) return index;
  }
  return latest;
}
