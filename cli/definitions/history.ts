import type { Command } from 'commander';
import { examples, type Run } from '../command.ts';
import { addOutputFlags, addPeriodFlags, addScopeFlags, addSelectionFlags, addStoreFlags, text } from '../flags.ts';

export function addHistory(program: Command, run: Run): void {
  const command = program
    .command('history')
    .description("show a cluster's rotations, restarts and findings in order")
    .argument('[cluster]', 'the same as --cluster', text);
  addOutputFlags(addStoreFlags(addPeriodFlags(addScopeFlags(addSelectionFlags(command)), '30d')), [
    'table',
    'json',
    'csv',
  ])
    .addHelpText('after', examples('history prod', 'history prod --since 2h --format json'))
    .action((name, flags) => run(async () => (await import('../history.ts')).history(name, flags)));
}
