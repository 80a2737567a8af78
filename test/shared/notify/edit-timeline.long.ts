import { test } from '@jest/globals';
import { survivesTimeline } from './edit-timeline.ts';
import { useOutbox } from './outbox-rig.ts';

const rig = useOutbox();

test.each(Array.from({ length: 200 }, (_, index) => 20 + index))('timeline %d loses no start and no end', (seed) =>
  survivesTimeline(rig, seed),
);
