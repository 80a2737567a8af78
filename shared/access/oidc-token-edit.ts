import { isAlias, isNode, isScalar, type Pair, parseAllDocuments, visit, type YAMLMap } from 'yaml';

/** As a kubeconfig names them. */
export interface OidcTokens {
  'id-token': string;
  'refresh-token': string;
}

interface Edit {
  start: number;
  end: number;
  text: string;
}

/**
 * Gives the new tokens to each user that has the refresh token `used`, since a copy of it is of no more use.
 * Every other character of the kubeconfig stays as it is.
 */
export function withOidcTokens(text: string, used: string, tokens: OidcTokens): string {
  const edits: Edit[] = [];
  for (const document of parseAllDocuments(text, { schema: 'failsafe', uniqueKeys: false })) {
    visit(document, {
      Map(_, map) {
        const [refresh, id] = [pairOf(map, 'refresh-token'), pairOf(map, 'id-token')];
        const value = isAlias(refresh?.value) ? refresh.value.resolve(document) : refresh?.value;
        if (!refresh || !isScalar(value) || value.value !== used) return;
        edits.push(replacement(text, map, refresh, tokens['refresh-token']));
        edits.push(
          id ? replacement(text, map, id, tokens['id-token']) : newIdToken(text, map, refresh, tokens['id-token']),
        );
      },
    });
  }
  return edits
    .sort((a, b) => b.start - a.start)
    .reduce((edited, edit) => edited.slice(0, edit.start) + edit.text + edited.slice(edit.end), text);
}

function pairOf(map: YAMLMap, name: keyof OidcTokens): Pair | undefined {
  return map.items.findLast(({ key }) => isScalar(key) && key.value === name);
}

function rangeOf(node: unknown): readonly [number, number, number] {
  return (isNode(node) && node.range) || [0, 0, 0];
}

/** What no version of YAML reads as a number, a date or a truth value. */
const NEEDS_NO_QUOTES = /^[A-Za-z][\w.~+/=-]{15,}$/;

function replacement(text: string, map: YAMLMap, { value }: Pair, token: string): Edit {
  const [start, end] = rangeOf(value);
  // The range of a folded value includes its line break.
  const old = text.slice(start, end).trimEnd();
  if (old === '') return { start, end: start, text: ` ${JSON.stringify(token)} ` };
  // In braces the file may be JSON, where only `null` is plain.
  const staysPlain = !map.flow && isScalar(value) && value.type === 'PLAIN' && NEEDS_NO_QUOTES.test(token);
  return { start, end: start + old.length, text: staysPlain ? token : JSON.stringify(token) };
}

function newIdToken(text: string, map: YAMLMap, before: Pair, token: string): Edit {
  const [start] = rangeOf(before.key);
  const lineStart = text.lastIndexOf('\n', start);
  const lineBreakAndIndent = text.slice(text[lineStart - 1] === '\r' ? lineStart - 1 : lineStart, start);
  const value = JSON.stringify(token);
  return { start, end: start, text: map.flow ? `"id-token": ${value}, ` : `id-token: ${value}${lineBreakAndIndent}` };
}
