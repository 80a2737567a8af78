import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { CURRENT_STATUS_FORMATS } from '../../../shared/report/current-status-formats.ts';
import { RESULTS } from './findings.ts';

/** A checkout of ocsf/ocsf-schema at v1.2.0. Its makers publish it in no npm, Debian or conda-forge package. */
const CHECKOUT = process.env.ROTAWATCH_OCSF_SCHEMA;

const read = (path) => JSON.parse(readFileSync(join(CHECKOUT, path), 'utf8'));

function merge(base, own) {
  const isObject = (value) => value?.constructor === Object;
  if (!isObject(base) || !isObject(own)) return own ?? base;
  return Object.fromEntries(Object.keys({ ...base, ...own }).map((key) => [key, merge(base[key], own[key])]));
}

/** A class or an object with what it extends and includes. No profile is claimed, so none is included. */
function definitionOf(folder, name) {
  const { attributes: { $include = [], ...attributes } = {}, ...own } = read(
    name === 'base_event' ? 'events/base_event.json' : `${folder}/${name}.json`,
  );
  const included = $include.filter((path) => !path.startsWith('profiles/')).map(read);
  return [own.extends ? definitionOf(folder, own.extends) : {}, ...included, { ...own, attributes }].reduce(merge);
}

function problemsOf(value, { attributes, constraints = {} }, path = '') {
  const dictionary = read('dictionary.json');
  const types = dictionary.types.attributes;
  const problems = Object.keys(attributes)
    .filter((key) => attributes[key].requirement === 'required' && value[key] === undefined)
    .map((key) => `${path}${key} is missing`);
  if (constraints.at_least_one?.every((key) => value[key] === undefined)) problems.push(`${path} lacks a name`);
  for (const [key, given] of Object.entries(value)) {
    const attribute = attributes[key] && merge(dictionary.attributes[key], attributes[key]);
    if (!attribute || attribute['@deprecated'] || Array.isArray(given) !== Boolean(attribute.is_array)) {
      problems.push(`${path}${key} does not belong`);
      continue;
    }
    for (const item of [given].flat()) {
      const type = types[attribute.type];
      const base = type?.type ?? attribute.type;
      if (!type && base !== 'object')
        problems.push(...problemsOf(item, definitionOf('objects', base), `${path}${key}.`));
      const fits =
        base === 'string_t'
          ? typeof item === 'string' && item.length <= (type.max_len ?? types.string_t.max_len)
          : Number.isInteger(item);
      if (type && !fits) problems.push(`${path}${key} is no ${attribute.type}`);
      // The schema's compiler works out the enums of these from the class and the category.
      if (!attribute.enum || key.endsWith('_uid')) continue;
      if (attribute.enum[item]?.caption !== value[attribute.sibling])
        problems.push(`${path}${key} has another caption`);
    }
  }
  return problems;
}

(CHECKOUT ? test : test.skip)('OCSF is valid by the schema, if ROTAWATCH_OCSF_SCHEMA names a checkout of it', () => {
  const definition = definitionOf('events/findings', 'compliance_finding');
  const category = read('categories.json').attributes[definition.category];
  const events = JSON.parse(CURRENT_STATUS_FORMATS.ocsf(RESULTS));
  expect(events.flatMap((event) => problemsOf(event, definition))).toEqual([]);
  expect(events[0]).toMatchObject({
    metadata: read('version.json'),
    category_uid: category.uid,
    category_name: category.caption,
    class_uid: 1000 * category.uid + definition.uid,
    class_name: definition.caption,
  });
  const wrong = { ...events[0], time: 'now', colour: 'red', severity_id: 4, compliance: {} };
  expect(problemsOf(wrong, definition)).toHaveLength(4);
});
