import type { Command } from 'commander';
import { examples, type Run } from '../command.ts';
import { addOutputFlags, addSelectionFlags, addStoreFlags, text } from '../flags.ts';

const CHANNEL_FLAG = ['--channel <id-or-name>', 'this channel, as `outbox list` shows it', text] as const;

export function addOutbox(program: Command, run: Run): void {
  const outbox = program
    .command('outbox')
    .description('list notices that were not delivered, and send parked ones again')
    .addHelpText(
      'after',
      examples('outbox list', 'outbox retry --cluster prod', 'outbox drop --channel slack-3fa85f64c1d2'),
    );
  const add = (name: string, description: string, isDefault = false): Command =>
    addStoreFlags(addSelectionFlags(outbox.command(name, { isDefault }).description(description)));

  addOutputFlags(add('list', 'list waiting and parked notices, with their causes', true), ['table', 'json'])
    .option(...CHANNEL_FLAG)
    .action((flags) => run(async () => (await import('../outbox.ts')).listOutbox(flags)));
  add('retry', 'send parked notices again')
    .option(...CHANNEL_FLAG)
    .action((flags) => run(async () => (await import('../outbox.ts')).retryOutbox(flags)));
  add('drop', "give up on one channel's waiting and parked notices")
    .requiredOption(...CHANNEL_FLAG)
    .action((flags) => run(async () => (await import('../outbox.ts')).dropOutbox(flags)));
}
