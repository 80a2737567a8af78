import { type Command, InvalidArgumentError, Option } from 'commander';
import { AREAS } from '../../shared/model/area.ts';
import { RULE_IDS } from '../../shared/model/rules.ts';
import { SECOND } from '../../shared/model/time.ts';
import { examples, type Run } from '../command.ts';
import { addOutputFlags, addStoreFlags, duration, instant, label, repeated, text } from '../flags.ts';

function oneOf(choices: readonly string[], plural: string): (value: string, earlier?: string[]) => string[] {
  return (value, earlier) => {
    if (!choices.includes(value)) throw new InvalidArgumentError(`The ${plural} are ${choices.join(', ')}.`);
    return repeated(value, earlier);
  };
}

function ids(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(',').map(text)];
}

export function addSilence(program: Command, run: Run): void {
  const by = ['--by <who>', 'who does this (default: your user and host)', text] as const;
  const silence = program
    .command('silence')
    .description('hold back notices for a while')
    .addHelpText(
      'after',
      examples(
        "silence add --cluster prod --for 4h --reason 'planned upgrade'",
        'silence list',
        'silence end 3fa85f64',
      ),
    );
  const add = silence
    .command('add')
    .description('silence the findings that match all that is given')
    .option('--cluster <name>', 'this cluster; repeatable', repeated)
    .option('--label <key=value>', 'clusters with this label; repeatable', label)
    .option('--rule <rule>', 'this rule; repeatable', oneOf(RULE_IDS, 'rules'))
    .option('--area <area>', 'findings in this area; repeatable', oneOf(AREAS, 'areas'))
    .option('--namespace <name>', 'findings in this namespace; repeatable', repeated)
    .option('--certificate <name>', 'findings about this certificate; repeatable', repeated)
    .option('--finding <id>', 'this open finding, unless it gets worse; repeatable, or with commas', ids)
    .option('--group <id>', 'the findings that now fire in this group, unless they get worse; repeatable', ids)
    .option('--fired-by <time>', 'with --group, leave out those that fired later', instant)
    .option('--for <duration>', 'how long', duration({ least: SECOND }))
    .addOption(new Option('--until <time>', 'when it ends').argParser(instant).conflicts('for'))
    .requiredOption('--reason <text>', 'why, for the audit report', text)
    .option(...by);
  addStoreFlags(add).action((flags) => run(async () => (await import('../silence.ts')).addSilence(flags)));

  const list = silence
    .command('list')
    .description('list silences and maintenance windows')
    .option('--all', 'also those that have ended');
  addOutputFlags(addStoreFlags(list), ['table', 'json']).action((flags) =>
    run(async () => (await import('../silence.ts')).listSilences(flags)),
  );

  const end = silence
    .command('end')
    .description('end a silence now')
    .argument('<id>', 'as `silence list` shows it', text)
    .option(...by);
  addStoreFlags(end).action((id, flags) => run(async () => (await import('../silence.ts')).endSilence(id, flags)));
}
