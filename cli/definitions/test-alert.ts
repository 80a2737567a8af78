import type { Command } from 'commander';
import { examples, type Run } from '../command.ts';
import { CONFIG_FLAG, label, text } from '../flags.ts';

export function addTestAlert(program: Command, run: Run): void {
  program
    .command('test-alert')
    .description('send a test alert through each configured channel')
    .option(...CONFIG_FLAG)
    .option('--topic <arn>', 'send to this SNS topic instead', text)
    .option('--label <key=value>', 'a label that a subscription filters by; repeatable', label)
    .addHelpText('after', examples('test-alert', 'test-alert --label team=platform'))
    .action((flags) => run(async () => (await import('../test-alert.ts')).testAlert(flags)));
}
