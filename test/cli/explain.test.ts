import { afterAll, expect, test } from '@jest/globals';
import { asPlainText, readRunbook } from '../../cli/runbook.ts';
import { RULE_IDS } from '../../shared/model/rules.ts';
import { newHome } from './run.ts';

const home = newHome();
afterAll(home.remove);

test('every rule and alarm is plain text that fits a terminal, but for its commands', () => {
  const { sections } = readRunbook();
  expect(sections.map(({ name }) => name)).toEqual(expect.arrayContaining([...RULE_IDS, 'no-check-ran']));
  for (const { markdown } of sections) {
    const text = asPlainText(markdown, 80);
    expect(text).not.toMatch(/```|\]\(|\|---/);
    expect(text.split('\n').filter((line) => line.length > 80 && !markdown.includes(line.trim()))).toEqual([]);
  }
});

test('lists, tables, links and commands keep their meaning', () => {
  const markdown =
    'See [csr-pending](#csr-pending)\nand [this](a.md#b).\n\n| A | B |\n|---|---|\n| x | y \\| z |\n\n1. One\n   more.\n2. Two:\n\n   ```sh\n   run --a-very-long-flag --and-another-one\n   ```';
  expect(asPlainText(markdown, 40).split('\n')).toEqual([
    'See `rotawatch explain csr-pending` and',
    'this (a.md#b).',
    '',
    '  x',
    '    y | z',
    '',
    '1. One more.',
    '2. Two:',
    '',
    '     run --a-very-long-flag --and-another-one',
  ]);
});

test('explain works from any folder, takes the full name of an alarm, and suggests a near name', async () => {
  expect(await home.run(['explain', 'rotawatch-main-no-check-ran'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^no-check-ran\n\nNo cluster was checked/),
  });
  expect((await home.run(['explain', 'rotawatch-main-function-errors-check'])).stdout).toMatch(/^function-errors\n/);
  expect(await home.run(['explain', 'leader_lst'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('did you mean "leader-lost"?'),
  });
});
