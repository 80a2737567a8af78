import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { paragraph } from '../shared/report/terminal/width.ts';

/** One `###` section of the runbook. */
export interface RunbookSection {
  name: string;
  /** The `##` heading above it. */
  chapter: string;
  markdown: string;
}

/** The runbook that ships in the package. */
export function readRunbook(): { path: string; sections: RunbookSection[] } {
  const root = dirname(createRequire(import.meta.url).resolve('rotawatch/package.json'));
  const path = join(root, 'docs', 'runbook.md');
  const sections = headed(readFileSync(path, 'utf8'), '##').flatMap(([chapter, body]) =>
    headed(body, '###').map(([name, markdown]) => ({ name, chapter, markdown })),
  );
  return { path, sections };
}

function headed(markdown: string, level: string): [heading: string, body: string][] {
  const [, ...parts] = markdown.split(new RegExp(`^${level} `, 'm'));
  return parts.map((part) => {
    const [heading = '', ...body] = part.split(/\r?\n/);
    return [heading, body.join('\n').trim()];
  });
}

/** A link to another section becomes the command that shows it, and one to another page names that page. */
function withoutMarkup(text: string): string {
  return text
    .replace(/\[([\w-]+)\]\(#\1\)/g, '`rotawatch explain $1`')
    .replace(/\[([^\]]+)\]\(#[^)]*\)/g, '$1')
    .replace(/\[([^\]]+)\]\(([^)]+)\)/g, '$1 ($2)')
    .replaceAll('**', '')
    .replace(/\s*\n\s*/g, ' ');
}

/** A command in backticks stays on one line. */
function wrapped(lead: string, text: string, width: number): string[] {
  const joined = text.replace(/`[^`]*`/g, (code) => code.replaceAll(' ', '\u00a0'));
  return paragraph(lead, joined, width).map((line) => line.replaceAll('\u00a0', ' '));
}

function tableLines(block: string, width: number): string[] {
  const [, , ...rows] = block.split('\n').map((row) => row.split(/(?<!\\)\|/).slice(1, -1));
  return rows.flatMap((row) => {
    const [first = '', ...rest] = row.map((cell) => withoutMarkup(cell.trim().replaceAll('\\|', '|')));
    return [...wrapped('  ', first, width), ...rest.flatMap((cell) => wrapped('    ', cell, width))];
  });
}

function proseLines(block: string, width: number): string[] {
  if (block.startsWith('|')) return tableLines(block, width);
  return block.split(/\n(?=(?:\d+\.|-) )/).flatMap((item) => {
    const [lead = ''] = /^(?:(?:\d+\.|-) | *)/.exec(item) ?? [];
    return wrapped(lead, withoutMarkup(item.slice(lead.length)), width);
  });
}

/** Paragraphs, lists and tables are wrapped to the width. Commands are not, so that they can be pasted. */
export function asPlainText(markdown: string, width: number): string {
  const blocks = markdown.split(/^ *```.*$/m).flatMap((part, index) => {
    const text = part.replace(/^\n+|\s+$/g, '');
    const isCode = index % 2 === 1;
    if (isCode) return [text.replace(/^/gm, '  ')];
    return text ? text.split(/\n{2,}/).map((block) => proseLines(block, width).join('\n')) : [];
  });
  return blocks.join('\n\n');
}
