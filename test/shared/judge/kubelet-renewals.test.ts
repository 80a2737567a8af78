import { expect, test } from '@jest/globals';
import { API_PROBE } from '../../../shared/model/probe.ts';
import { DAY, HOUR } from '../../../shared/model/time.ts';
import { START, World } from './world.ts';

const failing = { worker: { client: { count: 9, notAfter: START + DAY, grew: { first: START - HOUR, last: START } } } };
const WAITING = [{ node: 'worker', usage: 'client' }];

function withKubelets(awaitingApproval) {
  const world = new World();
  world.spec.cover = ['nodes'];
  world.extra.kubelets = { issued: {}, errors: failing, awaitingApproval, listedBy: API_PROBE };
  return world;
}

test("a kubelet's failing renewal is not resolved by a CSR that waits for approval, and is by its renewal", () => {
  const world = withKubelets([]).run(HOUR);
  world.extra.kubelets.awaitingApproval = WAITING;
  expect(world.run(HOUR).sent).toEqual(['firing renewal-overdue']);
  world.extra.kubelets.errors = {};
  expect(world.run(HOUR).sent).toEqual(['firing renewal-overdue', 'resolved renewal-overdue']);
});

test('a renewal that only ever waited for approval is left to csr-pending', () => {
  expect(withKubelets(WAITING).run(HOUR).sent).toEqual([]);
});
