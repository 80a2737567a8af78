import type { Command } from 'commander';
import { examples, type Run } from '../command.ts';
import { addClusterFlags, addOutputFlags, addStoreFlags } from '../flags.ts';

const HELP = `
It reads the last check's result. With a kubeconfig or a context, or an area
that the last check did not cover, it looks now and stores nothing.

Exit: 0, 2 wrong input, 3 the list may be incomplete.`;

export function addInventory(program: Command, run: Run): void {
  const command = program.command('inventory').description('list every certificate seen, soonest expiry first');
  addOutputFlags(addStoreFlags(addClusterFlags(command)), ['table', 'json', 'csv'])
    .addHelpText('after', HELP)
    .addHelpText('after', examples('inventory', 'inventory --cluster prod -o certificates.csv'))
    .action((flags) => run(async () => (await import('../inventory.ts')).inventory(flags)));
}
