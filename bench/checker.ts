import { dirname } from 'node:path';
import type { CheckFiles } from './check-files.ts';
import { ensure, measured, type Usage } from './measure.ts';
import { simulatedClock } from './simulated-clock.ts';

/** One build that checks one healthy cluster, with a database and a clock of its own. */
export interface Checker<Checked = unknown> extends Pick<CheckFiles, 'useProxy'> {
  /** Each is one interval after the one before. */
  check(times: number): Promise<Checked[]>;
  /** Milliseconds of CPU so far. */
  cpu(): number;
}

/** `rotawatch check` as a whole process, which must find the cluster compliant. */
export async function compliantCheck(cli: string, config: string, env?: NodeJS.ProcessEnv): Promise<Usage> {
  const usage = await measured([cli, 'check', '--config', config], env);
  const { code, stdout, stderr } = usage;
  ensure(code === 0, `${cli} did not find the cluster compliant:\n${stdout.slice(0, 3000)}${stderr}`);
  return usage;
}

/** Each check is a process of its own. */
export function processChecker(cli: string, { config, useProxy }: CheckFiles): Checker<Usage> {
  const clock = simulatedClock(dirname(config));
  let cpu = 0;
  return {
    useProxy,
    cpu: () => cpu,
    async check(times) {
      const checks: Usage[] = [];
      while (checks.length < times) {
        await clock.tick();
        const usage = await compliantCheck(cli, config, clock.env);
        cpu += usage.cpu;
        checks.push(usage);
      }
      return checks;
    },
  };
}
