import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** UTF-8, or UTF-16 where a byte order mark says so. Every line ends in LF. */
export function decodeText(input: Uint8Array | string): string {
  const text = typeof input === 'string' ? input : legacyHookDecode(input);
  // Files joined with `cat` have a mark at the start of each part.
  return text.replace(/\r\r?\n|\r/g, '\n').replace(/^\ufeff+/gm, '');
}

export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let end = text.indexOf('\n'); end >= 0 && end < offset; end = text.indexOf('\n', end + 1)) line++;
  return line;
}
