import { describe, expect, test } from '@jest/globals';
import { ALL_AREAS } from '../../../shared/areas/index.ts';
import { judge } from '../../../shared/judge/judge.ts';
import { API_PROBE, probeId } from '../../../shared/model/probe.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { BROKEN, NO_ROUTE, World } from './world.ts';
import { observationOf, REMEDIES } from './world-observation.ts';

const [OLD, NEW] = ['CN=old', 'CN=new'];

/** A world whose apiservers name client CAs, and which may have bundles. */
class TrustWorld extends World {
  named = [[OLD], [OLD], [OLD]];
  schedulers = [];
  bundle = undefined;

  check() {
    const observation = observationOf(this);
    for (const certificate of observation.certificates.filter(({ name }) => name === 'named')) {
      for (const { name, answers } of certificate.served)
        for (const answer of answers.value ?? []) answer.clientCas = this.named[Number(name.at(-1))];
    }
    for (const { served } of observation.certificates.filter(({ component }) => component === 'kube-scheduler'))
      for (const { name, answers } of served)
        for (const answer of answers.value ?? []) answer.clientCas = this.schedulers[Number(name.at(-1))];
    if (this.bundle && !this.api) {
      const { held, failing, writtenAt, ...rest } = this.bundle;
      const stored = (name) => {
        const ref = { kind: 'object', type: 'ConfigMap', name };
        const failure = failing === name ? BROKEN : undefined;
        observation.probes.push({ ref, parents: [API_PROBE], failure });
        const certificates = { probe: probeId(ref), ...(failure ? { failure } : { value: held[name] }) };
        return { location: name, namespace: name, certificates, writtenAt };
      };
      const names = Object.keys(held).filter((name) => name !== 'source');
      const common = {
        id: 'cas',
        name: 'cas',
        component: 'injector',
        area: 'workloads',
        copiesFoundBy: 'list',
        dependsOn: [],
        remedy: ['fix'],
      };
      observation.bundles = [
        { ...common, source: held.source && stored('source'), copies: names.map(stored), ...rest },
      ];
    }
    const { spec, last: earlier, silences, now } = this;
    this.last = judge({ areas: ALL_AREAS, spec, earlier, observation, remedies: REMEDIES, silences, now });
    this.notices.push(...this.last.notices);
    this.events.push(...(this.last.history?.events ?? []));
    return this;
  }

  accept(...named) {
    this.named = named;
    return this.pass(5 * MINUTE).check();
  }

  get summary() {
    return this.view.findings[0]?.summary;
  }
}

const BOTH = [OLD, NEW];

describe('client CAs of replicas', () => {
  test('a slow, proper rotation sends nothing, and a quiet check changes nothing', () => {
    const world = new TrustWorld().check();
    for (const next of [BOTH, [NEW]])
      for (const index of [0, 1, 2]) world.accept(...world.named.with(index, next)).run(30 * MINUTE);
    expect([world.sent, world.findings]).toEqual([[], []]);
    const { state } = world.last;
    expect(world.run(HOUR).last.state).toEqual(state);
    const changes = world.eventsOf('trust').filter(({ holder }) => holder === 'api-2');
    expect(changes.map(({ added, removed, behind }) => [added, removed, behind])).toEqual([
      [[], [], true],
      [[NEW], [], false],
      [[], [], true],
      [[], [OLD], false],
    ]);
  });

  test('one that misses the new CA is named past grace, and clears when it catches up', () => {
    const world = new TrustWorld()
      .check()
      .accept(BOTH, BOTH, [OLD])
      .run(40 * MINUTE);
    expect(world.findings).toEqual(['pending trust-not-reflected api-2']);
    expect(world.run(5 * MINUTE).view.findings).toMatchObject([{ state: 'firing', severity: 'warning' }]);
    expect(world.summary).toBe('The replicas of kube-apiserver accept different client CAs: api-2 lacks "CN=new".');
    expect(world.accept(BOTH, BOTH, BOTH).sent).toEqual(['firing trust-not-reflected', 'resolved trust-not-reflected']);
  });

  test.each([
    ['one has the new CA', [[OLD]], [BOTH, [OLD], [OLD]], 'api-1 and api-2 lack "CN=new"'],
    ['one has dropped the old CA', [[OLD], BOTH], [[NEW], BOTH, BOTH], 'api-1 and api-2 keep "CN=old"'],
    ['one falls back to the old file', [[OLD], BOTH], [BOTH, [OLD], BOTH], 'api-1 lacks "CN=new"'],
    ['one gets the old CA back', [BOTH, [NEW]], [[NEW], [NEW], BOTH], 'api-2 keeps "CN=old"'],
    ['most lack a CA at first sight', [], [BOTH, [NEW], [NEW]], 'api-0 keeps "CN=old"'],
    ['one lacks a namesake', [[OLD]], [[OLD, OLD], [OLD, OLD], [OLD]], 'api-2 lacks "CN=old (CA 2 of that name)"'],
  ])('where %s, it names those behind', (_, earlier, named, words) => {
    const world = new TrustWorld();
    for (const all of earlier) world.accept(all, all, all);
    expect(world.accept(...named).summary).toContain(`: ${words}.`);
  });

  test.each([[[]], ['unreadable'], [undefined], [[NEW, OLD]]])('the list %j shows no difference', (list) => {
    expect(new TrustWorld().accept(BOTH, BOTH, list).findings).toEqual([]);
  });

  test('the list of a replica that names the CAs it started with does not count', () => {
    const world = new TrustWorld();
    world.extra = { namesOutdatedCas: new Set([0, 1, 2].map((index) => `kube-apiserver/master-${index}`)) };
    expect(world.accept(BOTH, BOTH, [OLD]).findings).toEqual([]);
    world.extra = {};
    expect(world.accept(BOTH, BOTH, [OLD]).findings).toEqual(['pending trust-not-reflected api-2']);
  });

  test('losing sight of the replica, or of the API, neither repairs it nor restarts its clock', () => {
    const world = new TrustWorld()
      .check()
      .accept(BOTH, BOTH, [OLD])
      .run(30 * MINUTE);
    world.apiservers[2].failure = NO_ROUTE;
    world.run(5 * MINUTE).api = NO_ROUTE;
    world.run(5 * MINUTE).api = world.apiservers[2].failure = undefined;
    expect(world.run(5 * MINUTE).findings).toEqual(['firing trust-not-reflected api-2']);
  });
});

describe("a scheduler's client CAs", () => {
  const PROXY = 'CN=front-proxy-ca';
  const ALL = [OLD, PROXY];
  function steps(...all: [apiservers: string[], schedulers: string[][]][]) {
    const world = new TrustWorld();
    for (const [cas, schedulers] of all) Object.assign(world, { schedulers }).accept(cas, cas, cas).pass(HOUR).check();
    return world;
  }

  test('may lack the front-proxy CA, on one replica or on most, and gain it at a restart', () => {
    const world = steps([ALL, [[OLD], [OLD], [OLD]]], [ALL, [ALL, [OLD], [OLD]]], [ALL, [ALL, ALL, [OLD]]]);
    expect([world.notices, steps([ALL, [ALL, [OLD], [OLD]]]).notices]).toEqual([[], []]);
  });

  test('may not lack a CA that the apiservers gained, even once those have dropped the old one', () => {
    const [both, last] = [
      [NEW, ...ALL],
      [NEW, PROXY],
    ];
    const world = steps(
      [ALL, [ALL, ALL, ALL]],
      [both, [ALL, ALL, ALL]],
      [both, [both, ALL, both]],
      [last, [both, ALL, both]],
    );
    expect(world.notices.map(({ kind }) => kind)).toEqual(['firing']);
    expect(world.summary).toMatch(/scheduler-1 lacks "CN=new"/);
  });
});

describe('bundles', () => {
  function withBundle(more = {}) {
    const world = new TrustWorld();
    const [old, next] = [world.issue({ subject: OLD }), world.issue({ subject: OLD })];
    world.bundle = { held: { source: [old], shop: [old], billing: [old] }, ...more };
    return { world: world.check(), held: world.bundle.held, old, next };
  }

  test('a copy that follows within grace is silent, and one that stays behind is named with its namespace', () => {
    const { world, held, old, next } = withBundle();
    held.source = [old, next];
    world.run(10 * MINUTE);
    held.shop = [next, old];
    expect(world.run(45 * MINUTE).sent).toEqual([]);
    expect(world.run(5 * MINUTE).view.findings).toMatchObject([
      { state: 'firing', stage: 'copy', area: 'workloads', namespace: 'billing', replicas: ['billing'] },
    ]);
    expect(world.summary).toContain(`billing lacks "CN=old (SHA-256 ${next.sha256.slice(0, 8)})"`);
    world.bundle.failing = 'source';
    expect(world.run(10 * MINUTE).findings).toContain('firing trust-not-reflected billing');
    world.bundle.failing = undefined;
    held.billing = held.source;
    expect(world.run(5 * MINUTE).sent).toEqual(['firing trust-not-reflected', 'resolved trust-not-reflected']);
  });

  test('what a source held stands when it vanishes, until a copy shows that it changed', () => {
    const { world, held, next } = withBundle();
    held.source = [next];
    expect(world.run(HOUR).sent).toEqual(['firing trust-not-reflected', 'firing trust-not-reflected']);
    held.source = undefined;
    expect(world.run(HOUR).sent).toHaveLength(2);
    held.shop = [next];
    expect(world.run(5 * MINUTE).findings).toEqual(['firing trust-not-reflected billing']);
    const later = [world.issue({ subject: NEW })];
    Object.assign(held, { shop: later, billing: later });
    expect(world.run(HOUR).findings).toEqual([]);
  });

  test.each([
    [false, ['pending trust-not-reflected billing']],
    [true, []],
  ])('a copy keeps the old CA, and copiesMayKeep is %s', (copiesMayKeep, findings) => {
    const { world, held, old, next } = withBundle({ copiesMayKeep });
    Object.assign(held, { source: [next], shop: [next], billing: [old, next] });
    expect(world.run(5 * MINUTE).findings).toEqual(findings);
  });

  test('an expired CA is no difference', () => {
    const { world, held } = withBundle();
    held.source = [...held.source, world.issue({ age: 400 * DAY })];
    expect(world.run(5 * MINUTE).findings).toEqual([]);
  });

  test('a copy that has been behind since yesterday fires at first sight', () => {
    const world = new TrustWorld();
    world.bundle = { held: { source: [world.issue()], shop: [world.issue()] }, writtenAt: world.now - DAY };
    expect(world.check().findings).toEqual(['firing trust-not-reflected shop']);
  });

  test("the apiservers' published bundle must gain their new CA, and may keep the old", () => {
    const world = new TrustWorld();
    const held = { published: [world.issue({ subject: OLD })] };
    world.bundle = { held, role: 'published-by-apiservers' };
    expect(world.check().accept(BOTH, BOTH, BOTH).run(HOUR).findings).toEqual(['firing trust-not-reflected published']);
    held.published.push(world.issue({ subject: NEW }));
    expect(world.accept([NEW], [NEW], [NEW]).run(HOUR).findings).toEqual([]);
  });
});
