import type { Command } from 'commander';
import { examples, type Run } from '../command.ts';
import { addClusterFlags, addOutputFlags, addScopeFlags, addStoreFlags, duration, repeated } from '../flags.ts';

const HELP = `
It reads the last check's result. With a kubeconfig or a context, or an area
that the last check did not cover, it looks now and stores nothing.

Exit: 0 (also with no match), 2 wrong input, 3 the list may be incomplete.`;

export function addInventory(program: Command, run: Run): void {
  const command = program.command('inventory').description('list every certificate seen, soonest expiry first');
  command
    .option('--find <text>', 'a serial, fingerprint, key hash, issuer or host; repeatable', repeated)
    .option('--expires-within <duration>', 'only what ends that soon, or has ended', duration());
  addOutputFlags(addStoreFlags(addScopeFlags(addClusterFlags(command))), ['table', 'json', 'csv', 'cyclonedx'])
    .addHelpText('after', HELP)
    .addHelpText(
      'after',
      examples(
        'inventory --expires-within 30d',
        'inventory --find 04:A1:9C:3F --find shop.example.com',
        'inventory --cluster prod -o certificates.csv',
        'inventory -o fleet.cdx.json',
      ),
    )
    .action((flags) => run(async () => (await import('../inventory.ts')).inventory(flags)));
}
