import { expect, test } from '@jest/globals';
import { adviserFor } from '../../../shared/judge/remedies.ts';

/** The remedy for a stale certificate, while the certificate `api` of the component `proxy` has the wrong key. */
function adviceFor(certificate: string, notNeededAtStart: string[], component = 'proxy') {
  const book = {
    certificates: new Map(),
    components: new Map(),
    cluster: { reload: 'Restart it.' },
    notNeededAtStart: new Set(notNeededAtStart),
  };
  const api = {
    observation: { remediesOf: 'api', component: 'proxy' },
    unusable: [{ location: 'shop/api-tls', keyFault: 'mismatch' }],
  };
  return adviserFor(book, [api])('reload', { component, certificate }).join();
}

test('a wrong key that keeps a component from starting holds back every restart of it, and of no other', () => {
  expect(adviceFor('web', [])).toMatch(/shop\/api-tls.*does not come back/);
  expect(adviceFor('web', [], 'other')).toBe('Restart it.');
});

test("one tenant's wrong key on a shared proxy changes only that tenant's remedy", () => {
  expect(adviceFor('api', ['api', 'web'])).toMatch(/shop\/api-tls.*A restart does not help/);
  expect(adviceFor('web', ['api', 'web'])).toBe('Restart it.');
});
