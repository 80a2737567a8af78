import { type Command, Option } from 'commander';
import { DAY, SECOND } from '../../shared/model/time.ts';
import { examples, type Run } from '../command.ts';
import { FAIL_ON } from '../fail-on.ts';
import {
  addClusterFlags,
  addOutputFlags,
  addStoreFlags,
  count,
  duration,
  listenAddress,
  RESULT_FORMATS,
  reportToOption,
} from '../flags.ts';

export function addCheck(program: Command, run: Run): void {
  const command = program
    .command('check')
    .description('check now that certificates are valid, renewed and served by every replica');
  addClusterFlags(command)
    .option('--grace <duration>', 'the time a rotation may take (default: 10m, or 45m by rollout)', duration())
    .option('--strict', 'count a missing permission or route as unknown')
    .option('--full', 'look at everything now, also at what could wait for its turn')
    .addOption(
      new Option('--fail-on <level>', 'the findings that make it exit 1')
        .choices(Object.keys(FAIL_ON))
        .default('warning')
        .conflicts('every'),
    )
    .option('--notify', "send notices, also by hand or with a stack's file")
    .option('--no-notify', 'send nothing, and leave nothing to be sent')
    .option('--concurrency <n>', 'clusters at once (default: 32)', count)
    .option('--every <duration>', 'keep checking until a signal', duration({ least: SECOND, most: 7 * DAY }))
    .option('--listen <host:port>', 'with --every: serve /metrics, /healthz and the report', listenAddress)
    .option('--watch-config', 'with --every: reload when the configuration changes')
    .addOption(reportToOption("as a cluster's own pod: write the result to this stack's table", 'table'))
    .addOption(new Option('--log-format <format>', 'with --every: how to log').choices(['text', 'json']));
  addOutputFlags(addStoreFlags(command), RESULT_FORMATS)
    .option('--verbose', 'show every finding, and every replica of every certificate')
    .option('--debug', 'print each step of each probe to standard error')
    .addHelpText('after', '\nExit: 0 compliant or pending, 1 a finding fires, 2 wrong input, 3 unknown.')
    .addHelpText('after', examples('check', 'check --all-contexts -o json', 'check --every 5m --listen 127.0.0.1:9478'))
    .action((flags) => run(async () => (await import('../check.ts')).check(flags)));
}
