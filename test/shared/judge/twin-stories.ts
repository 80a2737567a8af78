import { HOUR, MINUTE } from '../../../shared/model/time.ts';
import type { EntryWorld } from './entry-world.ts';

/** What happened before an upgrade. `fixtures/twins.json` has what the judge of 0.1.0 stored for each. */
export const TWIN_STORIES = {
  /** No pod mounts the Secret, and it is renewed twice without a fault. */
  idle(world: EntryWorld) {
    world.groups.workloads.serves = {};
    world.check();
    for (const _ of [1, 2]) {
      world.run(HOUR).renew(['proxy-0', 'proxy-1']);
      world.run(HOUR);
    }
  },
  /** The controller has taken up a renewal, and one pod that mounts the Secret has not. */
  stale(world: EntryWorld) {
    world.check().renew(['proxy-0', 'proxy-1', 'app-0']);
    world.run(20 * MINUTE);
  },
  /** A stale controller pod mounts the Secret too, so that both areas blame it. */
  sameSocket(world: EntryWorld) {
    world.groups.workloads.serves = world.groups.ingress.serves;
    world.check().renew(['proxy-0']);
    world.run(20 * MINUTE);
  },
};
