import type { Command } from 'commander';
import { DAY, SECOND } from '../../shared/model/time.ts';
import { examples, type Run } from '../command.ts';
import { addClusterFlags, addOutputFlags, addStoreFlags, count, duration, RESULT_FORMATS } from '../flags.ts';

export function addCheck(program: Command, run: Run): void {
  const command = program.command('check').description('check that every replica serves the current certificate');
  addClusterFlags(command)
    .option('--grace <duration>', 'the time a rotation may take (default: 10m, or 45m by rollout)', duration())
    .option('--strict', 'count a missing permission or route as unknown')
    .option('--no-notify', 'send nothing, and leave nothing to be sent')
    .option('--concurrency <n>', 'clusters at once (default: 32)', count)
    .option('--every <duration>', 'keep checking until a signal', duration({ least: SECOND, most: 7 * DAY }));
  addOutputFlags(addStoreFlags(command), RESULT_FORMATS)
    .option('--verbose', 'show every replica of every certificate')
    .option('--debug', 'print each step of each probe to standard error')
    .addHelpText('after', '\nExit: 0 compliant or pending, 1 a finding fires, 2 wrong input, 3 unknown.')
    .addHelpText(
      'after',
      examples('check', 'check --all-contexts --format json', 'check --every 5m --format prometheus -o rotawatch.prom'),
    )
    .action((flags) => run(async () => (await import('../check.ts')).check(flags)));
}
