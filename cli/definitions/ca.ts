import { type Command, Option } from 'commander';
import { STEPS } from '../../shared/commands/ca/steps.ts';
import { DAY, SECOND } from '../../shared/model/time.ts';
import { examples, type Run } from '../command.ts';
import { addClusterFlags, addOutputFlags, duration, durationOption, text } from '../flags.ts';

const HELP = `
The steps are trust (the new CA everywhere), reissue (every leaf) and drop (the
old CA). It writes nothing. With a kubeconfig whose client certificate is from
the new CA, it proves on each apiserver that this is accepted.

Exit: 0 no blocker seen, 1 a blocker, 2 wrong input, 3 something is unknown.`;

export function addCa(program: Command, run: Run): void {
  const command = program
    .command('ca')
    .description('show how far a CA rotation is, and what blocks each step')
    .requiredOption('--new <file>', 'the new CA', text)
    .option('--old <file>', 'the old CA (default: what the kubeconfig trusts)', text)
    .addOption(new Option('--step <step>', 'gate on this step and those before it').choices(STEPS).default('reissue'))
    .option('--wait <duration>', 'wait this long for the blockers to clear', duration({ most: 7 * DAY }))
    .addOption(durationOption('--interval', 'the pause between two polls', '5s', SECOND, DAY));
  addOutputFlags(addClusterFlags(command), ['table', 'json'])
    .addHelpText('after', HELP)
    .addHelpText(
      'after',
      examples('ca --new new-ca.crt --step trust --wait 30m', 'ca --new new-ca.crt --old old-ca.crt --step drop'),
    )
    .action((flags) => run(async () => (await import('../ca.ts')).ca(flags)));
}
