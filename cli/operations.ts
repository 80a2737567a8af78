import { type Command, InvalidArgumentError, Option } from 'commander';
import { PROFILE_NAMES } from '../shared/model/cluster.ts';
import { DAY, MINUTE, SECOND } from '../shared/model/time.ts';
import { examples, type Run } from './command.ts';
import {
  addClusterFlags,
  addCoverFlag,
  addOutputFlags,
  addScopeFlags,
  CONFIG_FLAG,
  durationOption,
  moment,
  repeated,
  reportToOption,
  text,
} from './flags.ts';

function namespaces(value: string, earlier: string[] = []): string[] {
  const names = value.split(',').map((name) => name.trim());
  if (!names.every((name) => /^(\*|[a-z0-9][-a-z0-9]{0,62})$/.test(name)))
    throw new InvalidArgumentError("Give names of namespaces, or '*'.");
  return [...new Set([...earlier, ...names])];
}

function addAdminFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', "an administrator's kubeconfig (default: as kubectl finds it)", text)
    .option('--context <name>', 'its context (default: the current one)', text)
    .option(...CONFIG_FLAG)
    .option('--cluster <name>', 'the configured cluster that this context leads to', text);
}

export function addRbac(program: Command, run: Run): void {
  addCoverFlag(
    addAdminFlags(program.command('rbac').description('print the least RBAC that a cluster needs, for kubectl apply')),
  )
    .addOption(new Option('--profile <name>', 'for this distribution, with no cluster').choices(PROFILE_NAMES))
    .option('--no-secrets', 'grant no Secret; replicas are compared with each other')
    .addOption(new Option('--client-secrets', 'also the Secrets of client certificates').conflicts('secrets'))
    .option('--port-forward', 'also port-forward to the control-plane pods')
    .option('--trust-bundles', 'also the ConfigMaps that hold CA bundles')
    .option('--canary', 'also a namespace in which to create the canary pod')
    .addOption(
      new Option('--secrets-in <namespace>', "also its Secrets, for the areas; repeatable; '*' for all")
        .argParser(namespaces)
        .conflicts('secrets'),
    )
    .option('--routes-in <namespace>', 'also its Routes, with the keys that they hold', namespaces)
    .option('--port-forward-in <namespace>', 'also port-forward to its pods', namespaces)
    .option('--add', 'also keep all that the roles allow now')
    .option('--group <name>', 'bind this group instead of making a service account', text)
    .option('-o, --output <file>', 'replace this file instead of printing', text)
    .addHelpText('after', examples('rbac', 'rbac --add --port-forward', 'rbac --profile eks --group rotawatch'))
    .action((flags) => run(async () => (await import('./rbac.ts')).rbac(flags)));
}

export function addCredential(program: Command, run: Run): void {
  addAdminFlags(program.command('credential').description('make a kubeconfig for the service account of rbac'))
    .addOption(durationOption('--duration', 'the life to ask for', '90d', 10 * MINUTE, 3650 * DAY))
    .option('-o, --output <file>', 'write this file, for you alone; - prints, even on a terminal', text)
    .option('--force', 'replace a file that this command did not make')
    .addHelpText(
      'after',
      examples('credential -o prod.kubeconfig', 'credential --context prod --duration 30d -o prod.kubeconfig'),
    )
    .action((flags) => run(async () => (await import('./credential.ts')).credential(flags)));
}

export function addDoctor(program: Command, run: Run): void {
  const command = program.command('doctor').description('say which permission or route is missing, and the fix');
  addClusterFlags(command)
    .addOption(
      new Option(
        '--function [name-or-arn]',
        "look from inside the deployed check function (default: each cluster's own)",
      )
        .argParser(text)
        .conflicts(['kubeconfig', 'context', 'allContexts', 'timeout', 'debug']),
    )
    .addOption(new Option('--state <file>', 'the state that check uses').argParser(text).conflicts('function'))
    .addOption(reportToOption("in a cluster's own pod: take its settings from this stack's table", 'function'))
    .option('--region <region>', 'the region of a function or a table given by name', text);
  addOutputFlags(command, ['table', 'json'])
    .option('--verbose', 'list each pod and replica, and in a fleet also the details of clusters that are ready')
    .option('--debug', 'print each step of each probe to standard error')
    .addHelpText('after', '\nExit: 0 ready, 1 something is missing, 2 wrong input, 3 unreachable.')
    .addHelpText('after', examples('doctor', 'doctor --kubeconfig prod.kubeconfig', 'doctor --function --cluster prod'))
    .action((flags) => run(async () => (await import('./doctor.ts')).doctor(flags)));
}

export function addWait(program: Command, run: Run): void {
  const command = program.command('wait').description('wait until every replica serves the current certificate');
  addScopeFlags(addClusterFlags(command, { timeout: false }))
    .option('--certificate <name>', "only this one, by its name or its Secret's; repeatable", repeated)
    .option('--certificate-file <file>', "wait for this certificate instead of the Secret's", text)
    .addOption(
      new Option('--fingerprint <sha256>', 'the same, by fingerprint').argParser(text).conflicts('certificateFile'),
    )
    .addOption(
      new Option('--newer-than <when>', 'wait until each node has one made since this time or duration ago')
        .argParser(moment)
        .conflicts(['certificateFile', 'fingerprint']),
    )
    .addOption(durationOption('--timeout', 'when to give up', '15m', SECOND, 7 * DAY))
    .addOption(durationOption('--interval', 'the pause between two polls', '10s', SECOND, DAY));
  addOutputFlags(command, ['table', 'json'])
    .addHelpText('after', '\nExit: 0 all serve it, 1 not by the timeout, 2 wrong input.')
    .addHelpText(
      'after',
      examples(
        'wait',
        'wait --namespace shop --timeout 10m',
        'wait --cluster prod --certificate-file new.crt --timeout 45m',
        'wait --cover none --newer-than 1h',
      ),
    )
    .action((flags) => run(async () => (await import('./wait.ts')).wait(flags)));
}
