import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';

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
  ['shared/judge/', /^(shared\/(judge|model)\/|package:node:crypto$)/],
  ['shared/net/', /^(shared\/(net|model|input|access)\/|package:)/],
  ['shared/kube/', /^(shared\/(kube|net|model|input|access)\/|package:)/],
  ['shared/discover/', /^(shared\/(discover|kube|net|model|input|access)\/|package:)/],
  ['shared/areas/', /^(shared\/(areas|discover|judge|kube|net|model|input|access)\/|package:)/],
  ['shared/probe/', /^(shared\/(probe|discover|kube|net|model|input|access)\/|package:)/],
  ['shared/', /^(shared\/|package:(?!aws-cdk-lib|constructs|commander|@middy))/],
  ['cli/', /^(cli\/|shared\/|package\.json$|package:(?!aws-cdk-lib))/],
  ['functions/', /^(functions\/|shared\/|package:)/],
  ['infra/', /^(infra\/|shared\/|package:)/],
  ['test/lab/', /^(test\/lab\/|package:)/],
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
