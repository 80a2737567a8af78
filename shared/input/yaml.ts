import {
  Composer,
  type CST,
  type ErrorCode,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Pair,
  type YAMLMap,
} from 'yaml';
import { InputError } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { clip, printable } from '../model/text.ts';
import { TOO_LARGE } from './file.ts';
import { decodeText, lineAt } from './text.ts';
import { boundedTokens, expandAliases, type Refuse } from './yaml-limits.ts';

export type Path = readonly PropertyKey[];

export interface YamlFile {
  /** Maps, lists, null and text. A scalar stays as it was written, so `012` keeps its zero and `no` is a word. */
  value: unknown;
  /** The line of the key or item at a path, or else of the nearest one above it. */
  lineOf(path: Path): number;
}

const ENCODINGS = 'save it as UTF-8, or as UTF-16 with a byte order mark';

/** The library's own messages may quote the file, and a kubeconfig holds secrets. */
const CAUSES: Partial<Record<ErrorCode, string>> = {
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  TAB_AS_INDENT: 'it is indented with a tab; use spaces',
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts an escape; use single quotes',
  BAD_SCALAR_START: 'a value that starts with this character needs quotes',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value that holds ": " needs quotes',
  UNEXPECTED_TOKEN: 'check the indentation and the brackets',
  MISSING_CHAR: 'a colon, comma, dash, space or closing quote is missing, or the indentation is wrong',
  MULTILINE_IMPLICIT_KEY: 'a colon or the space after it is missing, or the indentation is wrong',
};

/** What comes along when text is copied from a page. The parser reports these only some lines later. */
const PASTING_MISTAKES: [RegExp, string][] = [
  [/^```/m, 'remove the Markdown fence'],
  [/^ {0,99}\/\//m, 'a comment starts with #, not //'],
  [/^ {0,99}(-|(- )?[\w-]{1,99}:)?\u00a0/m, 'it has a no-break space where a space belongs'],
];

/** With `likeKubectl`, the last of a repeated key wins and documents after the first are ignored. */
export function readYaml(bytes: Uint8Array | string, name: string, { likeKubectl = false } = {}): YamlFile {
  if (bytes.length > LIMITS.fileBytes) throw new InputError(`${printable(name)}: the file is ${TOO_LARGE}`);
  const text = decodeText(bytes);
  const refuse: Refuse = (offset, cause) => new InputError(`${printable(name)}:${lineAt(text, offset)}: ${cause}`);
  if (text.includes('\0')) throw refuse(text.indexOf('\0'), `this is not a text file; ${ENCODINGS}`);

  const lines = new LineCounter();
  // Its test for repeated keys takes quadratic time.
  const composer = new Composer({ schema: 'failsafe', customTags: ['null'], merge: true, uniqueKeys: false });
  let failure: InputError | undefined;
  // Left to itself it collects every error, each with a stack, which a damaged file turns into gigabytes.
  function onError(at: number | number[] | { offset: number }, code: ErrorCode, _?: string, warning?: boolean): void {
    if (warning) return;
    const [pattern, mistake] = PASTING_MISTAKES.find(([each]) => each.test(text)) ?? [];
    const offset = typeof at === 'number' ? at : Array.isArray(at) ? (at[0] ?? 0) : at.offset;
    const cause = mistake ?? CAUSES[code] ?? code.toLowerCase().replaceAll('_', ' ');
    failure ??= refuse(pattern ? text.search(pattern) : offset, `not valid YAML: ${cause}`);
    throw failure;
  }
  Object.assign(composer, { onError });
  function* tokens(): Generator<CST.Token> {
    for (const token of boundedTokens(text, lines.addNewLine, refuse)) {
      if (token.type === 'error') onError(token, 'UNEXPECTED_TOKEN');
      yield token;
    }
  }

  let file: YamlFile = { value: null, lineOf: () => 1 };
  for (const document of composer.compose(tokens())) {
    for (const { pos, code } of document.errors) onError(pos, code);
    for (const node of expandAliases(document, refuse)) {
      if (isMap(node)) checkKeys(node, refuse, likeKubectl);
      // The library reads whatever is tagged `!!merge` as `<<`.
      if (isScalar(node) && node.tag?.endsWith(':merge')) Object.assign(node, { value: node.source, addToJSMap: null });
      const isUndecodable = !likeKubectl && isScalar(node) && node.source?.includes('\ufffd');
      if (isUndecodable) throw refuse(startOf(node), `a character here is not UTF-8; ${ENCODINGS}`);
    }
    const value = document.toJS();
    if (value === null) continue;
    if (file.value !== null)
      throw refuse(document.range[0], 'a second YAML document starts here; the file must hold one');
    file = {
      value,
      lineOf: (path) => lines.linePos(offsetOf(document.contents, path) ?? startOf(document.contents)).line,
    };
    if (likeKubectl) break;
  }
  return file;
}

/** Each map's pairs by key, since a file may have a wrong key on each of 100,000 lines. */
const pairs = new WeakMap<YAMLMap, Map<unknown, Pair>>();

function checkKeys(map: YAMLMap, refuse: Refuse, mayRepeat: boolean): void {
  const seen = new Map<string, Pair>();
  pairs.set(map, seen);
  for (const pair of map.items) {
    const { key, value } = pair;
    if (!isScalar(key)) throw refuse(startOf(key), 'a key must be text; a value that starts with { or [ needs quotes');
    const name = key.source ?? '';
    // Otherwise the key `null` would become the empty text.
    key.value = name;
    if (name === '<<') {
      if (!merged(value).every(isMap))
        throw refuse(startOf(key), '<< takes a map, an alias of one, or a list of those');
    } else if (seen.has(name) && !mayRepeat) {
      throw refuse(startOf(key), `the key "${printable(clip(name, 60))}" is given twice`);
    }
    seen.set(name, pair);
  }
}

const startOf = (node: unknown): number => (isNode(node) && node.range?.[0]) || 0;
const merged = (value: unknown): unknown[] => (isSeq(value) ? value.items : [value]);

function offsetOf(node: unknown, [step, ...rest]: Path): number | undefined {
  const item = isSeq(node) && typeof step === 'number' ? node.items[step] : undefined;
  const found = item ? { key: item, value: item } : pairOf(node, step);
  return found && (offsetOf(found.value, rest) ?? startOf(found.key));
}

/** A map's own pair, or else the one that `<<` brings in. */
function pairOf(map: unknown, name: PropertyKey | undefined): Pair | undefined {
  const own = isMap(map) ? pairs.get(map) : undefined;
  if (!own || own.has(name)) return own?.get(name);
  return merged(own.get('<<')?.value)
    .map((source) => pairOf(source, name))
    .find(Boolean);
}
