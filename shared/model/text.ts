const UNPRINTABLE = /[\p{Cc}\p{Cs}\u2028\u2029\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;

/** One line that a terminal shows as it is: control and direction characters become escapes such as `\x1b`. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0);
    if (character === '\n') return '\\n';
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, '0')}` : `\\u${code.toString(16).padStart(4, '0')}`;
  });
}

/** One word for a shell, on one line. Unprintable characters need `$'…'`, which bash, zsh and POSIX 2024 have. */
export function shellWord(text: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text)) return text;
  if (printable(text) === text) return `'${text.replaceAll("'", `'\\''`)}'`;
  const octal = (character: string): string =>
    [...new TextEncoder().encode(character)].map((byte) => `\\${byte.toString(8).padStart(3, '0')}`).join('');
  return `$'${text.replace(/['\\]/g, '\\$&').replace(UNPRINTABLE, octal)}'`;
}

export function clip(text: string, length: number): string {
  const characters = text.length > length ? [...text.slice(0, 2 * length + 2)] : [];
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : text;
}

/** `a`, `a and b`, `a, b and c`. */
export function listed(items: readonly string[]): string {
  return items.length < 2 ? items.join('') : `${items.slice(0, -1).join(', ')} and ${items.at(-1)}`;
}

/** The first few texts, and a count of the rest if that is more than one. */
export function withCount(texts: readonly string[], most: number): readonly string[] {
  return texts.length > most + 1 ? [...texts.slice(0, most), `${texts.length - most} more`] : texts;
}

export function someOf(names: readonly string[], most = 5): string {
  return listed(withCount(names, most));
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Orders text by code unit, the same in every locale. */
export function byText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

/** Each once, in order. */
export function distinct<T extends string>(items: Iterable<T>): T[] {
  return [...new Set(items)].sort(byText);
}
