import { DAY } from '../../../shared/model/time.ts';
import { healthy, NOW, version } from './records.ts';

export const unrenewed = (certificate: string, daysLeft: number) => ({
  risk: 'no-known-renewer',
  certificate,
  component: 'shop/web',
  area: 'workloads',
  namespace: 'shop',
  leaves: [{ ...version(certificate), notAfter: NOW + daysLeft * DAY, heldBy: 'web-0' }],
  evidence: [],
  cure: ['Renew it.'],
});

/** A healthy cluster whose outlook has these hazards. */
export function atRisk(name: string, hazards, options = {}) {
  const record = healthy(name, options);
  return { ...record, state: { ...record.state, outlook: { entries: [], hazards } } };
}
