import { expect, test } from '@jest/globals';
import { trustReader } from '../../../shared/report/audit/trust-timelines.ts';
import { trustFigures } from '../../../shared/report/html/trust.ts';
import { trustText } from '../../../shared/report/trust-line.ts';

const ABOUT = { type: 'trust', bundle: 'client CAs of etcd', component: 'etcd', stage: 'replica', removed: [] };
const NEW = 'CN=<new>';
const gains = (holder) => ({ ...ABOUT, holder, from: 'a', to: 'b', cas: [NEW, 'CN=old'], added: [NEW], behind: false });
const lags = (holder) => ({ ...ABOUT, holder, from: 'a', to: 'a', cas: ['CN=old'], added: [], behind: true });
const PERIOD = { from: 0, to: 100_000 };

test('history says who gained a CA, and who is behind', () => {
  expect([gains('one'), lags('two')].map(trustText)).toEqual([
    'client CAs of etcd: one gained "CN=<new>"',
    'client CAs of etcd: two is behind',
  ]);
});

test('each replica has a lane, which is past grace while its finding fires', () => {
  const reader = trustReader(PERIOD, PERIOD.to);
  reader.read({ at: 10_000, events: [gains('one'), lags('two')] });
  reader.read({ at: 80_000, events: [gains('two')] });
  const trust = reader.end();
  const violations = [{ rule: 'trust-not-reflected', replicas: ['two'], firedAt: 50_000, ended: { at: 80_000 } }];
  const page = trustFigures({ trust, violations, gaps: [] }, PERIOD, 4)
    .map(({ source }) => source)
    .join('');
  expect(page).toContain(
    'aria-label="one: A, then B. two: A, then A, superseded, then A, superseded and past grace, then B"',
  );
  expect(page).not.toContain(NEW);
});
