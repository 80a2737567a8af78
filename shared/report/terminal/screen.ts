import { sum } from 'es-toolkit/math/sum';
import { sumBy } from 'es-toolkit/math/sumBy';
import type { Status } from '../../model/result.ts';
import { printable } from '../../model/text.ts';
import { pad, paragraph, widthOf, wrap } from './width.ts';

export interface Screen {
  width: number;
  color: boolean;
}

export const PLAIN: Screen = { width: 80, color: false };

const CODES = { bad: '1;31', wait: '33', unsure: '35', good: '32', strong: '1', faint: '2' } as const;
export type Tone = keyof typeof CODES;

export const STATUS_TONES: Record<Status, Tone> = {
  violation: 'bad',
  unknown: 'unsure',
  pending: 'wait',
  compliant: 'good',
};

/** Colour only repeats what the words say. Paint last: escapes have no width. */
export function paint(screen: Screen, tone: Tone | undefined, text: string): string {
  return screen.color && tone && text ? `\x1b[${CODES[tone]}m${text}\x1b[0m` : text;
}

/** A `paragraph` in one tone. */
export function painted(screen: Screen, tone: Tone, lead: string, text: string): string[] {
  return paragraph(lead, text, screen.width).map((line) => paint(screen, tone, line));
}

export type Cell = string | { text: string; tone: Tone | undefined };

export const headings = (...texts: string[]): Cell[] => texts.map((text) => ({ text, tone: 'faint' }));

/** Aligns cells in columns and makes them printable. The last column wraps; the caller keeps the others narrow. */
export function grid(rows: readonly Cell[][], screen: Screen, indent = ''): string[] {
  const cells = rows.map((row) =>
    row.map((cell) =>
      typeof cell === 'string' ? { text: printable(cell), tone: undefined } : { ...cell, text: printable(cell.text) },
    ),
  );
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, { text }] of row.slice(0, -1).entries()) {
      widths[column] = Math.max(widths[column] ?? 0, widthOf(text) + 2);
    }
  }
  return cells.flatMap((row) => {
    const end = row.findLastIndex(({ text }) => text);
    const last = row[end];
    if (!last) return [''];
    const before = row.slice(0, end).map(({ text, tone }, column) => ({ tone, text: pad(text, widths[column] ?? 0) }));
    const used = indent.length + sumBy(before, ({ text }) => widthOf(text));
    const lead = indent + before.map(({ text, tone }) => paint(screen, tone, text)).join('');
    return wrap(last.text, Math.max(4, screen.width - used)).map((line, index) =>
      ((index ? ' '.repeat(used) : lead) + paint(screen, last.tone, line)).trimEnd(),
    );
  });
}

const MOST_FOR_LAST_COLUMN = 24;

/**
 * A grid with names in one column. A name that is wider than the room that the other columns leave stays whole, and the
 * rest of its row goes on the next line.
 */
export function fittedGrid(rows: readonly Cell[][], column: number, screen: Screen, indent = ''): string[] {
  const cellWidth = (cell: Cell = ''): number => widthOf(printable(typeof cell === 'string' ? cell : cell.text));
  const others = (rows[0] ?? []).map((_, index, { length }) => {
    const widest = rows.reduce((most, row) => Math.max(most, cellWidth(row[index])), 0);
    return index === column ? 0 : 2 + (index === length - 1 ? Math.min(widest, MOST_FOR_LAST_COLUMN) : widest);
  });
  const roomAfter = (widths: number[]): number => screen.width - indent.length - sum(widths);
  const fitted = rows.flatMap((row) => {
    const name = row[column] ?? '';
    if (cellWidth(name) <= Math.max(12, roomAfter(others))) return [row];
    if (cellWidth(name) > roomAfter(others.slice(0, column))) return [[name], row.with(column, '')];
    return [row.slice(0, column + 1), row.map((cell, index) => (index > column ? cell : ''))];
  });
  return grid(fitted, screen, indent);
}

/** Joins blocks of lines with an empty line between those that have any. */
export function blocks(...parts: string[][]): string[] {
  return parts.filter((part) => part.length).flatMap((part, index) => (index ? ['', ...part] : part));
}

export const page = (...parts: string[][]): string => `${blocks(...parts).join('\n')}\n`;
