import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { parseConfig } from '../../../shared/config/load.ts';
import { parseSpec } from '../../../shared/config/spec.ts';
import { starterConfig } from '../../../shared/config/starter.ts';
import { readYaml } from '../../../shared/input/yaml.ts';
import { FULL } from '../config/samples.ts';
import { FUZZ, outcome } from './fuzz.ts';

test('text, lists and maps come back as they were written, in YAML and in JSON', () => {
  const text = fc.oneof(fc.string(), fc.string({ minLength: 70, maxLength: 90 }));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.stringMatching(/^\w{1,5}$/), tie('value'), { maxKeys: 3 }),
    ),
  }));
  fc.assert(
    fc.property(value, fc.constantFrom(stringify, JSON.stringify), (given, write) => {
      expect(JSON.stringify(readYaml(write({ given }), 'f').value)).toBe(JSON.stringify({ given }));
    }),
    FUZZ,
  );
});

test('a mistyped configuration is either valid for the queue, or refused with lines', () => {
  const typed = fc.oneof(
    fc.string({ maxLength: 3 }),
    fc.constantFrom('\n', ': ', '- ', '[', '{', '*a', '&a ', '<<: ', '~', '? ', '!!set ', '\t', '---\n'),
  );
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(FULL.length), fc.nat(12), typed), { maxLength: 3 }), (edits) => {
      const text = edits.reduce(
        (before, [at, removed, added]) => before.slice(0, at) + added + before.slice(at + removed),
        FULL,
      );
      const result = outcome(() => parseConfig(text, 'f.yaml'));
      if (typeof result === 'string')
        for (const line of result.split('\n')) expect(line).toMatch(/^f\.yaml:(\d+:)? \S/);
      else
        for (const cluster of result.clusters)
          expect(cluster).toMatchObject(parseSpec(JSON.parse(JSON.stringify(cluster))));
    }),
    { ...FUZZ, numRuns: FUZZ.numRuns / 2 },
  );
});

test('any context name survives init as text', () => {
  const name = fc.oneof(fc.string({ unit: 'binary' }), fc.string()).filter((text) => text.trim() !== '');
  fc.assert(
    fc.property(fc.uniqueArray(name, { minLength: 1, maxLength: 3 }), name, (names, problem) => {
      const contexts = [...names.map((each) => ({ name: each, server: each })), { name: problem, server: '', problem }];
      const { clusters } = parseConfig(starterConfig('fleet-1', contexts, undefined), 'f.yaml');
      expect(clusters.map(({ source }) => source.context)).toEqual(names);
    }),
    FUZZ,
  );
});
