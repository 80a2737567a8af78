import type { Command } from 'commander';
import { InputError } from '../shared/model/errors.ts';
import { listed, printable } from '../shared/model/text.ts';

/** The first match wins. */
const FORMAT_BY_ENDING = Object.entries({
  '.asff.json': 'asff',
  '.ocsf.json': 'ocsf',
  '.cdx.json': 'cyclonedx',
  '.json': 'json',
  '.csv': 'csv',
  '.xml': 'junit',
  '.prom': 'prometheus',
  '.html': 'html',
  '.htm': 'html',
});

/** Those of any command, and those that people know from kubectl. */
const FORMAT_NAMES = new Set(['table', 'yaml', 'wide', ...FORMAT_BY_ENDING.map(([, format]) => format)]);

/** Without `--format`, `-o json` names a format, as it does for kubectl, and `-o report.html` implies one. */
export function inferFormat(command: Command): void {
  const output: string | undefined = command.getOptionValue('output');
  if (output === undefined || command.getOptionValueSource('format') === 'cli') return;
  const choices = command.options.find(({ long }) => long === '--format')?.argChoices;

  if (FORMAT_NAMES.has(output)) {
    // The commands that have -o and no --format write YAML.
    const formats = choices ?? ['yaml'];
    if (!formats.includes(output)) {
      throw new InputError(
        `${command.name()} has no format ${output}, only ${listed(formats)}. For a file of that name, write ./${output}.`,
      );
    }
    command.setOptionValue('format', output);
    command.setOptionValue('output', command.options.find(({ long }) => long === '--output')?.defaultValue);
    return;
  }

  const implied = FORMAT_BY_ENDING.filter(([ending]) => output.toLowerCase().endsWith(ending)).map(([, name]) => name);
  if (!choices || implied.length === 0) return;
  const format = implied.find((name) => choices.includes(name));
  if (format) command.setOptionValue('format', format);
  else process.stderr.write(`${command.name()} has no format ${implied[0]}, so ${printable(output)} is plain text.\n`);
}
