import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { Ajv } from 'ajv';
import { parse } from 'yaml';
import { jsonSchemaText, SCHEMA_FILE } from '../../../shared/config/json-schema.ts';
import { parseConfig } from '../../../shared/config/load.ts';
import { starterConfig } from '../../../shared/config/starter.ts';
import { LIMITS } from '../../../shared/model/limits.ts';
import { RULE_DEFAULTS } from '../../../shared/model/rules.ts';
import { formatDuration } from '../../../shared/model/time.ts';
import { FULL, SMALL } from './samples.ts';

const schema = JSON.parse(jsonSchemaText());
const validate = new Ajv({ strictTypes: false }).compile(schema);
const manual = readFileSync('docs/configuration.md', 'utf8');

function properties(node): [string, { description?: string; $ref?: string; allOf?: unknown }][] {
  if (typeof node !== 'object' || node === null) return [];
  return [...Object.entries<object>(node.properties ?? {}), ...Object.values(node).flatMap(properties)];
}

test('the committed schema is current (npm run schema)', () => {
  expect(readFileSync(SCHEMA_FILE, 'utf8')).toBe(jsonSchemaText());
});

test('editors accept the examples', () => {
  const examples = (existsSync('examples') ? readdirSync('examples') : []).filter((name) =>
    /^(?!prometheus).*\.yaml$/.test(name),
  );
  const blocks = [...manual.matchAll(/```yaml\n(.*?)```/gs)].map(([, block]) => block);
  const starter = starterConfig('fleet-1', [{ name: 'a', server: 'https://a' }], 'k');
  const uncommented = starter.replace(/^(?:( {2})# (?= {2})|# (?= {2}|[a-z]+:))/gm, '$1');
  for (const text of [
    SMALL,
    FULL,
    starter,
    uncommented,
    ...blocks,
    ...examples.map((name) => readFileSync(`examples/${name}`, 'utf8')),
  ]) {
    expect(parseConfig(text, 'examples/x.yaml').defaults).toBeDefined();
    expect(validate(parse(text, { merge: true })) || validate.errors).toBe(true);
  }
});

test.each(['graze: 1m', 'grace: 10', 'profile: x', 'clusters: [{}]', 'rules: {leader-lost: {count: 1}}'])(
  'editors mark %s',
  (text) => {
    expect(validate(parse(text))).toBe(false);
  },
);

test('every key has a description, and is in the manual', () => {
  const all = properties(schema);
  expect(all.length).toBeGreaterThan(100);
  const undescribed = all.filter(([key, { description }]) => !description && !schema.definitions[key]?.description);
  expect(undescribed.map(([key]) => key)).toEqual([]);
  expect(all.map(([key]) => key).filter((key) => !manual.includes(`\`${key}\``))).toEqual([]);
});

test("the manual's limits are the program's", () => {
  const rows = [...manual.matchAll(/^\| `(\w+)` \| ([\d,]+)( [KM]iB)? \|/gm)];
  const size = { ' KiB': 2 ** 10, ' MiB': 2 ** 20 };
  expect(
    Object.fromEntries(
      rows.map(([, name, amount, unit]) => [name, Number(amount.replaceAll(',', '')) * (size[unit] ?? 1)]),
    ),
  ).toEqual(LIMITS);
});

test("the manual's rules have the program's defaults", () => {
  const shown = (key, value) =>
    key === 'lifeUsed' ? `${value * 100}%` : /^(count|checks)$/.test(key) ? value : formatDuration(value);
  for (const [id, { severity, ...thresholds }] of Object.entries(RULE_DEFAULTS)) {
    const cells = Object.entries(thresholds).map(([key, value]) => `\`${key}\` ${shown(key, value)}`);
    expect(manual).toContain(`| \`${id}\` | ${severity} | ${cells.join(', ') || 'none'} |`);
  }
});
