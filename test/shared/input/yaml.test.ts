import { expect, test } from '@jest/globals';
import { readYaml } from '../../../shared/input/yaml.ts';

test.each([
  ['UTF-16 without a byte order mark', Buffer.from('a: b\n', 'utf16le'), /^f:1: .*UTF-16 with a byte order mark$/],
  [
    'big-endian UTF-16 without one',
    Buffer.from('a: b\n', 'utf16le').swap16(),
    /^f:1: .*UTF-16 with a byte order mark$/,
  ],
  ['a value in Latin-1', Buffer.from('a: b\nc: Zürich\n', 'latin1'), /^f:2: a character here is not UTF-8/],
  ['a map as a key', 'a: b\n{c: d}: e', /^f:2: a key must be text/],
  ['text after <<', 'a: b\n<<: c', /^f:2: << takes a map/],
])('refuses %s', (_, bytes, cause) => expect(() => readYaml(bytes, 'f')).toThrow(cause));

test.each([
  ['a comment in Latin-1', Buffer.from('# Zürich\na: b\n', 'latin1'), { a: 'b' }],
  [
    'scalars as they were written',
    'a: [012, no, 1e3, ~, "~"]\nnull:',
    { a: ['012', 'no', '1e3', null, '~'], null: null },
  ],
  ['own keys before merged ones', 'a: 1\n<<: [{a: 2, b: 2}, {b: 3, c: 3}]', { a: '1', b: '2', c: '3' }],
  ['an anchor that is set again', '- &a [&b 1]\n- &b 2\n- *a\n- *b', [['1'], '2', ['1'], '2']],
  ['a merge as yq writes it, and its tag elsewhere', '!!merge <<: {a: 1}\n!!merge b: !!merge c', { a: '1', b: 'c' }],
  ['an alias as a key', 'a: &k b\n*k : c', { a: 'b', b: 'c' }],
])('reads %s', (_, bytes, value) => expect(readYaml(bytes, 'f').value).toEqual(value));

test('a line is that of the key or item, through aliases and merges, or else of the nearest above', () => {
  const { lineOf } = readYaml('# note\nbase: &base\n  a: 1\nlist:\n  - x\n  - <<: *base\n    b: 2\n', 'f');
  const paths = [[], ['list'], ['list', 0], ['list', 1, 'a'], ['list', 1, 'b'], ['list', 1, 'absent'], ['list', 9]];
  expect(paths.map(lineOf)).toEqual([2, 4, 5, 3, 7, 6, 4]);
});
