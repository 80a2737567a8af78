import type { Ownership } from './area.ts';
import type { Selector } from './cluster.ts';

/** Whether a name fits a pattern in which `*` stands for any text. */
export function fitsPattern(pattern: string, name: string): boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return name === pattern;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of middle) {
    const found = name.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return name.slice(position).endsWith(last);
}

/** Whether a list of patterns, or its absence, lets a name through. What has no name fits no pattern. */
export function fitsAny(patterns: readonly string[] | undefined, name: string | undefined): boolean {
  return patterns === undefined || (name !== undefined && patterns.some((pattern) => fitsPattern(pattern, name)));
}

export function isSelected(selector: Selector, subject: Ownership & { certificate?: string }): boolean {
  return (
    fitsAny(selector.area, subject.area) &&
    fitsAny(selector.namespace, subject.namespace) &&
    fitsAny(selector.certificate, subject.certificate)
  );
}
