import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { buildProgram } from '../cli/program.ts';
import { INCIDENTS } from '../demo/incidents.ts';
import { parseConfig } from '../shared/config/load.ts';
import { RULE_IDS } from '../shared/model/rules.ts';

const pages = [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => join('docs', name)),
];
const read = (page: string) => readFileSync(page, 'utf8');
const { scripts } = JSON.parse(read('package.json'));

const blocks = (page: string, language: string) =>
  [...read(page).matchAll(new RegExp(`^( *)\`\`\`${language}\\n(.*?)^ *\`\`\``, 'gms'))].map(([, indent, text]) =>
    text.replace(new RegExp(`^${indent}`, 'gm'), ''),
  );
const shellLines = (page: string) => blocks(page, 'sh').flatMap((text) => text.replaceAll('\\\n', ' ').split('\n'));
const anchors = (page: string) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

/** The arguments of a command as a shell splits them, up to a pipe, a redirection or a comment. */
function argumentsOf(line: string) {
  const [, rest] =
    /(?:^\s*|\| |npx )(?:rotawatch|npm start (?:-s )?--) ((?:'[^']*'|"[^"]*"|[^|>#&;])*)/.exec(line) ?? [];
  return rest && execFileSync('xargs', ['printf', '%s\\n'], { input: rest, encoding: 'utf8' }).trimEnd().split('\n');
}

describe.each(pages)('%s', (page) => {
  test('its rotawatch commands parse, and its npm scripts exist', async () => {
    for (const args of shellLines(page).map(argumentsOf).filter(Boolean)) {
      await expect(buildProgram({ parseOnly: true }).parseAsync(args, { from: 'user' })).resolves.toBeDefined();
    }
    const commands = buildProgram().commands.map((command) => command.name());
    const inline = [...read(page).matchAll(/`rotawatch ([a-z-]+)[ `]/g)].map(([, name]) => name);
    expect(inline.filter((name) => !name.startsWith('-') && !commands.includes(name))).toEqual([]);
    expect([...read(page).matchAll(/npm run ([\w:]+)/g)].filter(([, name]) => !scripts[name])).toEqual([]);
  });

  test('its configurations load', () => {
    const problems = blocks(page, 'yaml').flatMap((text) => {
      const whole = /^(clusters|discover):/m.test(text)
        ? text
        : `${text}\nclusters: [{ name: prod${/^accounts:/m.test(text) ? ', secretsManager: prod' : ''} }]\n`;
      try {
        parseConfig(Buffer.from(whole), resolve('rotawatch.yaml'));
        return [];
      } catch (error) {
        return [error.message];
      }
    });
    expect(problems).toEqual([]);
  });

  test('its links lead somewhere', () => {
    const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(target) || (anchor && !anchors(target).includes(anchor));
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });
});

test('the docs show commands, and a wrong one would be noticed', async () => {
  expect(pages.flatMap(shellLines).filter(argumentsOf).length).toBeGreaterThan(20);
  const quiet = buildProgram({ parseOnly: true });
  for (const command of quiet.commands) command.configureOutput({ outputError: () => {} });
  await expect(
    quiet.parseAsync(argumentsOf("rotawatch check --grace '10 parsecs' | cat"), { from: 'user' }),
  ).rejects.toThrow('parsecs');
});

test('every rule has a section in the runbook and a row in the table of distributions', () => {
  expect(anchors('docs/runbook.md')).toEqual(expect.arrayContaining(RULE_IDS));
  expect(RULE_IDS.filter((rule) => !read('docs/distributions.md').includes(`| \`${rule}\` |`))).toEqual([]);
});

test("every flag is in its command's section of the manual, or among the common flags", () => {
  const [common, ...sections] = read('docs/commands.md').split(/^## /m);
  const missing = buildProgram().commands.flatMap((command) => {
    const text = common + sections.find((section) => section.startsWith(`${command.name()}\n`));
    const flags = [command, ...command.commands].flatMap(({ options }) => options.map(({ long }) => long));
    return flags
      .filter((flag) => !new RegExp(`${flag}(?![\\w-])`).test(text))
      .map((flag) => `${command.name()} ${flag}`);
  });
  expect(missing).toEqual([]);
});

test("every incident of the demo is in the README's table", () => {
  expect(Object.keys(INCIDENTS).filter((letter) => !read('README.md').includes(`| \`${letter}\` |`))).toEqual([]);
});

test('every command is in the manual', () => {
  expect(anchors('docs/commands.md')).toEqual(
    expect.arrayContaining(buildProgram().commands.map((command) => command.name())),
  );
});
