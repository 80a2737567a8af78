import { suggestion } from '../shared/input/nearest.ts';
import { InputError } from '../shared/model/errors.ts';
import { printable, shellWord } from '../shared/model/text.ts';
import { renderJson } from '../shared/report/formats/json.ts';
import type { OutputFlags } from './flags.ts';
import { openOutput } from './output.ts';
import { asPlainText, type RunbookSection, readRunbook } from './runbook.ts';

function sectionNamed(given: string, sections: RunbookSection[]): RunbookSection {
  const wanted = given.trim().toLowerCase();
  // An alarm's full name begins with that of its stack, and can end with a function's or a network's.
  const found =
    sections.find(({ name }) => name === wanted) ??
    sections.find(({ name, chapter }) => chapter === 'Alarms' && `${wanted}-`.includes(`-${name}-`));
  if (found) return found;
  const names = sections.map(({ name }) => name);
  throw new InputError(`there is no rule or alarm named ${shellWord(given)}; ${suggestion(given, names, 'names')}`);
}

function contents(sections: RunbookSection[]): string {
  const lines = sections.map(({ name, chapter }, index) =>
    chapter === sections[index - 1]?.chapter ? `  ${name}` : `\n${chapter}\n  ${name}`,
  );
  return lines.join('\n').trimStart();
}

export async function explain(name: string | undefined, flags: OutputFlags<'table' | 'json'>): Promise<void> {
  const { screen, write } = openOutput(flags.output);
  const { path, sections } = readRunbook();
  const section = name === undefined ? undefined : sectionNamed(name, sections);
  if (flags.format === 'json') {
    await write(renderJson({ runbook: path, sections: section ? [section] : sections }));
    return;
  }
  const text = section ? `${section.name}\n\n${asPlainText(section.markdown, screen.width)}` : contents(sections);
  await write(`${text}\n\nFrom ${printable(path)}\n`);
}
