import { DAY, formatDay, formatInstant } from '../../../shared/model/time.ts';
import { forecastOf } from '../../../shared/report/forecast/forecast.ts';

/** The forecast of a stored cluster, asked at the time of its last check. */
export function forecastFrom({ head, state }, question = {}) {
  const status = { ...state.view, checkedAt: formatInstant(head.checkedAt) };
  return forecastOf(status, state.outlook, { now: head.checkedAt, within: 90 * DAY, ...question });
}

/** As `risk certificate day`. */
export const risksIn = (stored, question = {}) =>
  forecastFrom(stored, question).risks.map(({ risk, certificate, at }) => `${risk} ${certificate} ${formatDay(at)}`);

export const riskAt = (risk: string, certificate: string, at: number | Date) =>
  `${risk} ${certificate} ${formatDay(Number(at))}`;
