import { Command } from 'commander';
import { printable } from '../shared/model/text.ts';
import { examples, type Run } from './command.ts';
import { addCa } from './definitions/ca.ts';
import { addCheck } from './definitions/check.ts';
import { addExplain } from './definitions/explain.ts';
import { addForecast } from './definitions/forecast.ts';
import { addForget } from './definitions/forget.ts';
import { addHistory } from './definitions/history.ts';
import { addInit } from './definitions/init.ts';
import { addInventory } from './definitions/inventory.ts';
import { addOutbox } from './definitions/outbox.ts';
import { addReport } from './definitions/report.ts';
import { addSilence } from './definitions/silence.ts';
import { addStatus } from './definitions/status.ts';
import { addTestAlert } from './definitions/test-alert.ts';
import { exitCodeAfter } from './exit-code.ts';
import { inferFormat } from './infer-format.ts';
import { addCredential, addDoctor, addRbac, addWait } from './operations.ts';

/** In the order of `--help`. A definition imports its command's code only when the command runs. */
const COMMANDS_BY_JOB = {
  'See what is wrong:': [addCheck, addStatus, addExplain, addHistory],
  'Plan and audit:': [addInventory, addForecast, addReport],
  'Gate a rotation in a pipeline:': [addWait, addCa],
  'Set up:': [addInit, addRbac, addCredential, addDoctor],
  'Manage alerts:': [addSilence, addTestAlert, addOutbox, addForget],
  'Help:': [],
};

const runForReal: Run = async (start) => {
  const code = await start();
  process.exitCode = exitCodeAfter(typeof code === 'number' ? code : 0);
};

/** Parsing throws a `CommanderError` instead of exiting. With `parseOnly`, no command is loaded or run. */
export function buildProgram({ version = 'unknown', parseOnly = false } = {}): Command {
  const run: Run = parseOnly ? async () => {} : runForReal;
  const program = new Command('rotawatch')
    .description(
      'Finds the certificates of a Kubernetes cluster that will cause an outage: a renewal that fails, a pod that ' +
        'still serves the old certificate, a chain that clients refuse. It covers ingress, webhooks, workloads and ' +
        'service meshes on any cluster, also on EKS, GKE and AKS, and the control plane where that can be reached.',
    )
    .version(version)
    .exitOverride()
    .hook('preAction', (_, command) => inferFormat(command))
    .configureOutput({
      outputError: (message, write) =>
        write(
          message
            .replace(/^error/, 'rotawatch')
            .split('\n')
            .map(printable)
            .join('\n'),
        ),
    })
    .addHelpText('after', examples('check', 'status --verbose', 'forecast', 'report --since 90d -o report.html'));
  for (const [job, commands] of Object.entries(COMMANDS_BY_JOB)) {
    program.commandsGroup(job);
    for (const add of commands) add(program, run);
  }
  program.helpCommand(true);
  return program;
}
