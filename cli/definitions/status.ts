import type { Command } from 'commander';
import { examples, type Run } from '../command.ts';
import { addOutputFlags, addScopeFlags, addSelectionFlags, addStoreFlags, RESULT_FORMATS } from '../flags.ts';

export function addStatus(program: Command, run: Run): void {
  const command = program.command('status').description('show the last result of each cluster, without probing');
  addOutputFlags(addStoreFlags(addScopeFlags(addSelectionFlags(command))), RESULT_FORMATS)
    .option('--verbose', 'show certificates, findings and remedies too')
    .addHelpText('after', examples('status', 'status --table prod-table --table test-table --label team=platform'))
    .action((flags) => run(async () => (await import('../status.ts')).status(flags)));
}
