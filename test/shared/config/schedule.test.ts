import { expect, test } from '@jest/globals';
import { latestRun, parseSchedule } from '../../../shared/config/schedule.ts';

// 10 January 2030 is a Thursday.
test.each([
  ['cron(0 8 * * ? *)', '2030-01-10T08:00Z', '2030-01-10T08:00Z'],
  ['cron(0 8 * * ? *)', '2030-01-10T07:59:59Z', '2030-01-09T08:00Z'],
  ['cron(30 6,18 ? * mon-fri *)', '2030-01-14T06:00Z', '2030-01-11T18:30Z'],
  ['cron(0 8 L * ? *)', '2030-03-31T07:00Z', '2030-02-28T08:00Z'],
  ['cron(0 8 ? * 2 *)', '2030-01-10T09:00Z', '2030-01-07T08:00Z'],
  ['cron(0 8 ? * L *)', '2030-01-10T09:00Z', '2030-01-05T08:00Z'],
  ['cron(0 8 * * ? 2029)', '2030-01-10T09:00Z', undefined],
  ['6h', '2030-01-10T17:00Z', '2030-01-10T12:00Z'],
])('the latest run of %s at %s', (text, now, expected) => {
  expect(latestRun(parseSchedule(text), Date.parse(now))).toBe(expected && Date.parse(expected));
});
