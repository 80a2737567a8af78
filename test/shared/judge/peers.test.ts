import { describe, expect, test } from '@jest/globals';
import { HOUR, MINUTE } from '../../../shared/model/time.ts';
import { BROKEN, FORBIDDEN, type World, watched } from './world.ts';

const withoutSecret = () => watched({}, (world) => Object.assign(world.secrets.named, { failure: FORBIDDEN }));
const blamed = (world: World) =>
  world.notices.flatMap(({ kind, finding }) => (kind === 'firing' ? `${finding.rule} ${finding.replicas}` : []));

describe('with no Secret, while a node is down', () => {
  test.each([
    ['finishes', [0, 2], []],
    ['stops halfway', [0], ['replicas-disagree api-0']],
  ])('a rollback that %s has a grace of its own', (_, reaches, expected) => {
    const world = withoutSecret();
    const [first, , third] = world.apiservers;
    const old = world.secrets.named.source;
    world.shutDown('master-1');
    world.run(5 * MINUTE).rotate('named', [first, third]);
    world.run(15 * MINUTE).rotate('named', [first], old);
    expect(blamed(world.run(5 * MINUTE))).toEqual([]);
    world.load(
      'named',
      reaches.map((index) => world.apiservers[index]),
    );
    expect(blamed(world.run(15 * MINUTE))).toEqual(expected);
  });

  test('what that node last served does not make a rollback count against the next rotation', () => {
    const world = withoutSecret();
    const [first, , third] = world.apiservers;
    const old = world.secrets.named.source;
    world.rotate('named', world.apiservers);
    world.run(5 * MINUTE).shutDown('master-1');
    world.rotate('named', [first, third], old);
    world.run(20 * MINUTE).rotate('named', [first]);
    world.run(5 * MINUTE).load('named', [third]);
    expect(blamed(world.run(5 * MINUTE))).toEqual([]);
  });
});

test('with no Secret, the stuck replica is blamed even if the API fails that read while the others change', () => {
  const world = withoutSecret();
  world.rotate('named', world.apiservers.slice(0, 2));
  world.secrets.named.failure = BROKEN;
  world.run(5 * MINUTE).secrets.named.failure = FORBIDDEN;
  expect(blamed(world.run(HOUR))).toEqual(['replicas-disagree api-2']);
});
