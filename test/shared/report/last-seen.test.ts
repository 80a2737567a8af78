import { expect, test } from '@jest/globals';
import { HOUR } from '../../../shared/model/time.ts';
import { withLastSeen } from '../../../shared/report/last-seen.ts';
import { crowded } from './records.ts';

test("a replica that an area found for an endpoint's certificate shows when it was asked, not its schedule", () => {
  const { state, head } = crowded('prod');
  const [certificate] = state.view.certificates;
  const [direct] = certificate.served;
  const schedule = { period: HOUR, offset: 0, since: 0 };
  const found = { ...direct, schedule, foundIn: { area: 'ingress', component: 'traefik' } };
  const shown = (area) =>
    withLastSeen({ ...state.view, certificates: [{ ...certificate, area, served: [direct, found] }] }, head)
      .certificates[0].served;
  const { lastSeenAt } = shown('ingress')[1];
  expect(lastSeenAt).toBeDefined();
  expect(shown('endpoints')).toEqual([direct, { ...direct, foundIn: found.foundIn, lastSeenAt }]);
});
