import type { Command } from 'commander';
import { examples, type Run } from '../command.ts';
import { addOutputFlags, addPeriodFlags, addScopeFlags, addSelectionFlags, addStoreFlags } from '../flags.ts';

const FORMATS = ['table', 'json', 'csv', 'junit', 'prometheus', 'html'];

export function addReport(program: Command, run: Run): void {
  const command = program.command('report').description('give the audit evidence for a period');
  addOutputFlags(addStoreFlags(addPeriodFlags(addScopeFlags(addSelectionFlags(command)), '90d')), FORMATS)
    .addHelpText(
      'after',
      examples('report --since 90d --format html -o report.html', 'report --since 180d --until 90d --format csv'),
    )
    .action((flags) => run(async () => (await import('../report.ts')).report(flags)));
}
