import { formatInstant, MINUTE } from '../../../shared/model/time.ts';
import { NOW, nasty, openFinding, view } from './records.ts';

const since = NOW - 30 * MINUTE;
const long = '𠮷'.repeat(70_000);

const RESTART = ['kubectl', '--context', 'prod', 'rollout', 'restart', `deployment/${'a'.repeat(300)}`];
export const COMMAND = `$ ${RESTART.join(' ')}`;

/** Results with a finding of each kind that a format maps differently, and text that is too long, empty or harmful. */
export const RESULTS = [
  view('prod', {
    labels: { team: 'shop', empty: '' },
    findings: [
      openFinding('firing', since, { area: 'ingress', namespace: 'shop' }),
      openFinding('pending', since, { id: 'f2' }),
      openFinding('firing', since, { id: 'f3', severity: 'warning', silencedBy: 's1', remedy: [], replicas: [] }),
      openFinding('firing', since, { id: 'f4', rule: 'not-observable', certificate: undefined }),
      openFinding('firing', since, { id: 'f5', repairedAt: formatInstant(NOW), remedy: ['Repaired at noon.'] }),
      openFinding('firing', since, {
        id: 'f6',
        summary: long,
        evidence: [long],
        remedy: ['Do:', RESTART, RESTART],
      }),
    ],
  }),
  { ...nasty().cluster.state.view, account: '111122223333', region: 'cn-north-1' },
  view('𠮷'.repeat(512), { findings: [openFinding('firing', since)] }),
  view('healthy'),
].map((one) => ({ ...one, checkedAt: formatInstant(NOW) }));
