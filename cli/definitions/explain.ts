import type { Command } from 'commander';
import { examples, type Run } from '../command.ts';
import { addOutputFlags, text } from '../flags.ts';

export function addExplain(program: Command, run: Run): void {
  const command = program
    .command('explain')
    .description('say what a rule or an alarm means, and what to do')
    .argument('[name]', 'a rule or an alarm (default: list them)', text);
  addOutputFlags(command, ['table', 'json'])
    .addHelpText('after', examples('explain', 'explain rotation-not-reflected', 'explain no-check-ran'))
    .action((name, flags) => run(async () => (await import('../explain.ts')).explain(name, flags)));
}
