import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import type { Remedy } from '../../model/remedy.ts';
import { commandLine, proseLine } from '../../model/remedy-text.ts';

/** The columns that printable text takes in a terminal. */
export const widthOf = (text: string): number => stringWidth(text);

export const pad = (text: string, width: number): string => text + ' '.repeat(Math.max(0, width - widthOf(text)));

const ASCII_WORDS = /^[!-~]+( [!-~]+)*$/;

/** Breaks printable text at spaces. Only a word that is wider than a whole line is split. */
export function wrap(text: string, width: number): string[] {
  if (widthOf(text) <= width) return [text];
  // wrap-ansi would take a tenth of the time of a fleet's report, most of whose text is plain words.
  const isPlain = ASCII_WORDS.test(text) && text.split(' ').every((word) => word.length <= width);
  const lines = isPlain && text.match(new RegExp(`\\S.{0,${width - 1}}(?= |$)`, 'g'));
  return lines || wrapAnsi(text, Math.max(2, width), { hard: true }).split('\n');
}

function take(characters: string[], width: number): string[] {
  let used = 0;
  const end = characters.findIndex((character) => {
    used += widthOf(character);
    return used > width;
  });
  return end < 0 ? characters : characters.slice(0, end);
}

const segmenter = new Intl.Segmenter();
const graphemesOf = (text: string): string[] => Array.from(segmenter.segment(text), ({ segment }) => segment);

export const startOf = (text: string, width: number): string => take(graphemesOf(text), width).join('');

export const endOf = (text: string, width: number): string =>
  take(graphemesOf(text).reverse(), width).reverse().join('');

/** Any text as wrapped lines, the first after `lead` and the rest indented as far. */
export function paragraph(lead: string, text: string, width: number): string[] {
  const indent = widthOf(lead);
  return wrap(proseLine(text), width - indent).map((line, index) => (index ? ' '.repeat(indent) : lead) + line);
}

/** Sentences are wrapped. Commands stay whole, so that they can be pasted. */
export function instructions(lead: string, remedy: Remedy, width: number): string[] {
  const indent = ' '.repeat(widthOf(lead));
  return remedy.flatMap((step, index) => {
    const start = index ? indent : lead;
    if (typeof step === 'string') return paragraph(start, step, width);
    return [...(start.trim() ? [start.trimEnd()] : []), `${indent}$ ${commandLine(step)}`];
  });
}
