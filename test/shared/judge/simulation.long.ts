import { expect, test } from '@jest/globals';
import { simulate } from './simulation/simulate.ts';

test('in 5,000 random timelines every rule fires, healthy is silent, a fault fires in time, and resolved means repaired', () => {
  const { wrong, neverHappened, report } = simulate(1, 5_000);
  process.stdout.write(report);
  const shown = wrong.map((each, index) => (index < 3 ? each : `${each.timeline}: ${each.mistake}`));
  expect({ wrong: shown, neverHappened }).toEqual({ wrong: [], neverHappened: [] });
}, 1_800_000);
