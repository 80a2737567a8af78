import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { buildProgram } from '../../cli/program.ts';
import { bundle, newHome } from './run.ts';

const home = newHome();
afterAll(home.remove);

const everyCommand = (command) => [command, ...command.commands.flatMap(everyCommand)];

function parse(...args) {
  const program = buildProgram({ parseOnly: true });
  for (const command of everyCommand(program)) command.configureOutput({ writeErr() {} });
  return program.parseAsync(args, { from: 'user' });
}

test('every help fits 80 columns, and its examples parse', async () => {
  let help = '';
  for (const command of everyCommand(buildProgram())) {
    command
      .configureOutput({
        getOutHelpWidth: () => 80,
        writeOut: (text) => {
          help += text;
        },
      })
      .outputHelp();
  }
  expect(help.split('\n').filter((line) => line.length > 80)).toEqual([]);
  const examples = [...help.matchAll(/^ {2}rotawatch (.*)$/gm)];
  expect(examples.length).toBeGreaterThan(15);
  for (const [, example] of examples) await parse(...example.match(/'[^']*'|\S+/g));
});

test('the help says first what any cluster gets, and lists every command under a job', () => {
  const help = buildProgram().helpInformation().replace(/\s+/g, ' ');
  expect(help).toMatch(/ingress.*EKS.*control plane/);
  expect(help).toMatch(/See what is wrong: check .* Plan and audit: inventory .* forecast .* Set up: init /);
  expect(help).not.toContain('Commands:');
});

test.each([
  [['chek'], 'Did you mean check?'],
  [['check', '--grace', '10'], 'ambiguous without a unit'],
  [['check', '--timeout', '0s'], 'at least 1ms'],
  [['check', '--every', '30d'], 'at most 7d'],
  [['check', '--concurrency', '0'], 'whole number'],
  [['check', '--fail-on', 'error'], 'Allowed choices'],
  [['check', '--fail-on', 'critical', '--every', '5m'], 'cannot be used with'],
  [['check', '--format', 'html'], 'Allowed choices'],
  [['check', '--context', ''], 'It is empty'],
  [['check', '--context', 'a', '--all-contexts'], 'cannot be used with'],
  [['check', '--label', 'team'], 'key=value'],
  [['check', 'prod'], 'too many arguments'],
  [['check', '--listen', ':9478'], 'HOST:PORT'],
  [['check', '--listen', '9478'], 'HOST:PORT'],
  [['check', '--listen', 'localhost:65536'], 'HOST:PORT'],
  [['report', '--since', '2030-02-30'], 'Write a date'],
  [['report', '--since', '2030-02-03T10:00'], 'with its zone'],
  [['silence', 'add', '--rule', 'stale', '--for', '1h', '--reason', 'x'], 'rotation-not-reflected'],
])('%j is refused', async (args, cause) => {
  await expect(parse(...args)).rejects.toThrow(cause);
});

test('a wrong argument exits 2 in one line, and --version exits 0', async () => {
  expect(await home.run(['check', '--nope\x1b[2J'])).toEqual({
    code: 2,
    stdout: '',
    stderr: "rotawatch: unknown option '--nope\\x1b[2J'\n",
  });
  expect(await home.run(['--version'])).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\d+\.\d+\.\d+/) });
});

test('before a command is chosen, no package but commander is loaded', async () => {
  const sourceOf = (path) => {
    const source = readFileSync(path, 'utf8');
    const imports = [...source.matchAll(/^(?:import|\} from).*"(\.\/.*)";$/gm)];
    return source + imports.map(([, name]) => sourceOf(join(dirname(path), name))).join('');
  };
  const packages = sourceOf(await bundle()).match(/(?<=^\/\/ .*node_modules\/)[^/]+/gm);
  expect(new Set(packages)).toEqual(new Set(['commander']));
});

test.each([
  ['check -o json', 'json', undefined],
  ['status -o prometheus', 'prometheus', undefined],
  ['silence list -o json', 'json', undefined],
  ['wait -ojson', 'json', undefined],
  ['rbac -o yaml', 'yaml', undefined],
  ['check -o ./json', 'table', './json'],
  ['check --format table -o json', 'table', 'json'],
  ['report -o Q1.HTML', 'html', 'Q1.HTML'],
  ['report --format csv -o report.html', 'csv', 'report.html'],
  ['check -o out/results.xml', 'junit', 'out/results.xml'],
  ['check -o rotawatch.prom', 'prometheus', 'rotawatch.prom'],
  ['doctor -o a.ocsf.json', 'json', 'a.ocsf.json'],
  ['history -o events.log', 'table', 'events.log'],
])('%s has the format %s and the file %s', async (line, format, output) => {
  const args = line.split(' ');
  let command = await parse(...args);
  for (const arg of args) command = command.commands.find((each) => each.name() === arg) ?? command;
  expect([command.opts().format, command.opts().output]).toEqual([format, output]);
});

test.each(['check -o yaml', 'history -o html', 'rbac -o json'])('%s is refused, and writes no file', async (line) => {
  await expect(parse(...line.split(' '))).rejects.toThrow(/has no format \w+, only .* write \.\//);
});
