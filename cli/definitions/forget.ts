import type { Command } from 'commander';
import { examples, type Run } from '../command.ts';
import { addOutputFlags, addStoreFlags, label, text } from '../flags.ts';

export function addForget(program: Command, run: Run): void {
  const command = program
    .command('forget')
    .description("close a cluster's findings and start it anew; its history stays")
    .argument('<name>', 'the cluster, as status shows it', text)
    .option('--label <key=value>', 'only if it has this label; repeatable', label);
  addOutputFlags(addStoreFlags(command), ['table', 'json'])
    .addHelpText('after', examples('forget prod', 'forget prod --table prod-table'))
    .action((name, flags) => run(async () => (await import('../forget.ts')).forget(name, flags)));
}
