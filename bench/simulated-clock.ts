import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { DEFAULT_POLICY } from '../shared/model/cluster.ts';
import { fromRoot } from './measure.ts';

export interface SimulatedClock {
  /** A Node process that has these variables follows the clock. */
  env: Record<string, string>;
  /** Sets it to one interval after the last tick, however much real time has passed. */
  tick(): Promise<void>;
}

/** For a running process to notice that the file has changed. */
const NOTICE_TIME = 100;

export function simulatedClock(folder: string): SimulatedClock {
  const file = join(folder, `clock-${randomUUID()}`);
  appendFileSync(file, '0\n');
  let now = Date.now();
  return {
    env: { NODE_OPTIONS: `--require ${JSON.stringify(fromRoot('bench/simulated-clock.cjs'))}`, CLOCK_FILE: file },
    async tick() {
      now += DEFAULT_POLICY.interval;
      appendFileSync(file, `${now - Date.now()}\n`);
      await pause(NOTICE_TIME);
    },
  };
}
