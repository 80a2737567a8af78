import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { ALL_AREAS } from '../shared/areas/index.ts';
import { AREAS } from '../shared/model/area.ts';

const files = ['shared', 'cli', 'functions', 'infra', 'test/lab'].flatMap((folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => join(folder, name)),
);

const imports = files.flatMap((file) =>
  [...readFileSync(file, 'utf8').matchAll(/(?:(import type [^;]*)?\bfrom |\bimport ?\(?)'([\w@.][^' ]*)'/g)].map(
    ([, types, target]) => ({
      file,
      onlyTypes: types !== undefined,
      target: target.startsWith('.') ? join(dirname(file), target) : `package:${target}`,
    }),
  ),
);

test.each([
  ['shared/model/', /^shared\/model\//],
  ['shared/judge/', /^(shared\/(judge|model)\/|package:(node:crypto$|croner$|es-toolkit\/))/],
  ['shared/net/', /^(shared\/(net|model|input|access)\/|package:)/],
  ['shared/kube/', /^(shared\/(kube|net|model|input|access)\/|package:)/],
  ['shared/discover/', /^(shared\/(discover|kube|net|model|input|access)\/|package:)/],
  ['shared/areas/', /^(shared\/(areas|discover|judge|kube|net|model|input|access)\/|package:)/],
  ['shared/probe/', /^(shared\/(probe|discover|kube|net|model|input|access)\/|package:)/],
  ['shared/store/migrations/format-', /^shared\/store\/migrations\//],
  ['shared/', /^(shared\/|package:(?!aws-cdk-lib|constructs|commander|@middy))/],
  ['cli/', /^(cli\/|shared\/|package\.json$|package:(?!aws-cdk-lib))/],
  ['functions/', /^(functions\/|shared\/|package:)/],
  ['infra/', /^(infra\/|shared\/|package:)/],
  // A new lab of load balancers empties the caches that the last one filled.
  ['test/lab/', /^(test\/lab\/|package:|shared\/aws\/read-cache\.ts$)/],
])('the imports of %s point inward', (folder, allowed) => {
  const own = imports.filter(({ file }) => file.startsWith(folder));
  expect(own.length).toBeGreaterThan(5);
  expect(own.filter(({ target }) => !allowed.test(target))).toEqual([]);
});

test('no folder imports itself through others, at any depth', () => {
  const imported = new Map<string, Set<string>>();
  for (const { file, target } of imports.filter(({ target }) => !target.startsWith('package:'))) {
    const [from, to] = [file, target].map((path) => dirname(path).split('/'));
    const depth = from.findIndex((name, index) => name !== to[index]);
    if (depth < 0 || depth >= to.length) continue;
    const [folder, sibling] = [from, to].map((names) => names.slice(0, depth + 1).join('/'));
    imported.set(folder, (imported.get(folder) ?? new Set()).add(sibling));
  }
  const inCycle = [...imported].filter(([folder, direct]) => {
    const reached = new Set(direct);
    for (const each of reached) for (const next of imported.get(each) ?? []) reached.add(next);
    return reached.has(folder);
  });
  expect(imported.size).toBeGreaterThan(15);
  expect(inCycle).toEqual([]);
});

test('only init --aws loads the EC2 client', () => {
  const loading = new Set(['package:@aws-sdk/client-ec2']);
  for (const each of loading) {
    for (const { file, target, onlyTypes } of imports) if (target === each && !onlyTypes) loading.add(file);
    loading.delete('cli/init.ts');
    loading.delete('test/lab/load-balancers.ts');
  }
  expect([...loading].slice(1)).toEqual([
    'shared/aws/vpc.ts',
    'shared/config/init-aws-survey.ts',
    'shared/config/init-aws.ts',
  ]);
  expect(readFileSync('cli/init.ts', 'utf8')).not.toMatch(/^import (?!type ).*init-aws\.ts/m);
});

test('the clients of ELB and ACM are loaded only when a load balancer is read', () => {
  const loaders = imports
    .filter(({ file, target }) => /client-(acm|elastic-load)/.test(target) && !file.startsWith('test/'))
    .map(({ file }) => file);
  expect([...new Set(loaders)].sort()).toEqual(['shared/aws/acm.ts', 'shared/aws/elb.ts']);
  const importers = imports.filter(({ target, onlyTypes }) => loaders.includes(target) && !onlyTypes);
  expect(importers.map(({ file }) => file)).toEqual(Array(2).fill('shared/access/load-balancers.ts'));
  expect(readFileSync(importers[0].file, 'utf8')).not.toMatch(/^import (?!type ).*\/(acm|elb)\.ts/m);
});

/** An area's rules, and the types and constants that they share with its discoverers. */
const PURE_PART_OF_AREA = /^shared\/areas\/[\w-]+\/(rules\/|facts\.ts$)/;

test("an area's rules load nothing but each other, the judge and the model", () => {
  const loaded = imports.filter(({ file, onlyTypes }) => PURE_PART_OF_AREA.test(file) && !onlyTypes);
  expect(loaded.length).toBeGreaterThan(20);
  expect(
    loaded.filter(({ target }) => !/^shared\/(judge|model)\//.test(target) && !PURE_PART_OF_AREA.test(target)),
  ).toEqual([]);
});

test('the observer reads neither the judge nor its memory', () => {
  const readers = imports
    .filter(({ target }) => target === 'shared/model/memory.ts' || target.startsWith('shared/judge/'))
    .map(({ file }) => file)
    .filter((file) => !PURE_PART_OF_AREA.test(file) && file !== 'shared/areas/area.ts');
  expect(readers.filter((file) => /^shared\/(probe|areas|discover|kube|net)\//.test(file))).toEqual([]);
});

describe('discovery, the probe, the judge and the model name no area but in the list of areas', () => {
  const names = AREAS.filter((name) => name !== 'nodes').join('|');
  // `nodes` is also a field and a kind of probe, so it counts only on a line that speaks of an area.
  const NAMES_AN_AREA = new RegExp(
    `['"\`](${names})['"\`/|]|area.*'nodes'|'nodes'.*area|\\bisOptional\\b|_AREAS\\b|/areas/`,
    'i',
  );
  // In a distribution, `etcd` is a component.
  const MAY_NAME_AREAS = /^shared\/(model\/area\.ts$|discover\/distributions\/)/;
  const isComment = (line: string) => /^\s*(\/\/|\/?\*)/.test(line);

  test.each(['discover', 'probe', 'judge', 'model'])('%s', (folder) => {
    const own = files.filter((file) => file.startsWith(`shared/${folder}/`) && !MAY_NAME_AREAS.test(file));
    const lines = own.flatMap((file) =>
      readFileSync(file, 'utf8')
        .split('\n')
        .map((line) => ({ file, line })),
    );
    expect(own.length).toBeGreaterThan(10);
    expect(lines.filter(({ line }) => !isComment(line) && NAMES_AN_AREA.test(line))).toEqual([]);
  });

  test.each(["if (area === 'nodes')", "['etcd'].includes(name)", 'isOptional(area)', "from '../areas/index.ts'"])(
    'and %s would be noticed',
    (line) => expect(line).toMatch(NAMES_AN_AREA),
  );
});

test('each area has a folder, and one definition in the list', () => {
  const folders = readdirSync('shared/areas').filter((name) => !name.endsWith('.ts'));
  expect(ALL_AREAS.map(({ name }) => name).sort()).toEqual(folders);
  expect(AREAS.toSorted()).toEqual(folders);
  expect(ALL_AREAS.flatMap(({ name, discoverers }) => discoverers.filter(({ area }) => area !== name))).toEqual([]);
});
