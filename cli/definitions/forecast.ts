import type { Command } from 'commander';
import { DAY, HOUR } from '../../shared/model/time.ts';
import { examples, type Run } from '../command.ts';
import { addOutputFlags, addScopeFlags, addSelectionFlags, addStoreFlags, duration, durationOption } from '../flags.ts';

const LONGEST = 36_500 * DAY;

const HELP = `
It reads the stored results, asks no cluster and sends no alert.

Exit: 0 whatever it finds, 2 wrong input.`;

export function addForecast(program: Command, run: Run): void {
  const command = program
    .command('forecast')
    .description('show what will break if nobody acts, soonest first')
    .addOption(durationOption('--within', 'how far to look ahead', '90d', HOUR, LONGEST))
    .option(
      '--lifetime <duration>',
      'ask as if public certificates lasted this long, such as 47d',
      duration({ least: DAY, most: LONGEST }),
    );
  addOutputFlags(addStoreFlags(addScopeFlags(addSelectionFlags(command))), ['table', 'json', 'csv'])
    .addHelpText('after', HELP)
    .addHelpText(
      'after',
      examples('forecast', 'forecast --lifetime 47d --namespace shop', 'forecast --within 30d -o risks.csv'),
    )
    .action((flags) => run(async () => (await import('../forecast.ts')).forecast(flags)));
}
