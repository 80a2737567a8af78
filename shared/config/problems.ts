import type { z } from 'zod';
import { suggestion } from '../input/nearest.ts';
import type { Path, YamlFile } from '../input/yaml.ts';
import { InputError } from '../model/errors.ts';
import { clip, printable } from '../model/text.ts';
import { quoted } from './values.ts';

export interface Problem {
  path: Path;
  cause: string;
}

const MOST_SHOWN = 50;
const MOST_SUGGESTED = 200;
const SHAPES: Record<string, string> = {
  string: 'a single value',
  array: 'a list',
  object: 'a map of keys and values',
  record: 'a map of keys and values',
};

/** Needs issues that were made with `reportInput`. */
export function problemsOf(issues: readonly z.core.$ZodIssue[], above: Path = []): Problem[] {
  return issues.flatMap((issue, index): Problem[] => {
    const path = [...above, ...issue.path];
    if (issue.code === 'unrecognized_keys') {
      return issue.keys.slice(0, MOST_SHOWN + 1).map((key) => {
        const hint = index < MOST_SUGGESTED ? `; ${suggestion(key, issue.message.split(' '), 'keys here')}` : '';
        return { path: [...path, key], cause: `unknown key ${quoted(key)}${hint}` };
      });
    }
    if (issue.code === 'invalid_union') {
      const meant = issue.errors.find((branch) => shapesWanted(branch).length === 0);
      if (meant) return problemsOf(meant, path);
      return [wrongShape(path, issue.input, issue.errors.flatMap(shapesWanted))];
    }
    if (issue.code === 'invalid_type') return [wrongShape(path, issue.input, [issue.expected])];
    const message = issue.code === 'invalid_key' ? issue.issues[0]?.message : issue.message;
    return [{ path, cause: `${keyOf(path)}: ${message}` }];
  });
}

/** Empty if the value has the shape that this branch of a union takes. */
function shapesWanted([issue]: z.core.$ZodIssue[]): string[] {
  if (!issue || issue.path.length > 0) return [];
  if (issue.code === 'invalid_type') return [issue.expected];
  const branches = issue.code === 'invalid_union' ? issue.errors.map(shapesWanted) : [];
  return branches.every((shapes) => shapes.length > 0) ? branches.flat() : [];
}

function wrongShape(path: Path, input: unknown, wanted: string[]): Problem {
  const subject = typeof path.at(-1) === 'number' ? `an item of ${keyOf(path)}` : keyOf(path);
  if (input === undefined) return { path, cause: `the key "${subject}" is missing` };
  if (input === null) return { path, cause: `${subject} has no value` };
  const shapes = new Set(wanted.flatMap((shape) => SHAPES[shape] ?? []));
  const hint = Array.isArray(input) && wanted.includes('string') ? '; a value that starts with [ needs quotes' : '';
  return { path, cause: `${subject} must be ${[...shapes].join(' or ')}${hint}` };
}

function keyOf(path: Path): string {
  return printable(clip(path.findLast((step) => typeof step === 'string') ?? 'the file', 60));
}

/** One line each, in the order of the file. A mistake in an anchor is told once, however often it is used. */
export function refusal(problems: Problem[], file: YamlFile, name: string): InputError {
  const placed = problems
    .map(({ path, cause }) => ({ line: file.lineOf(path), cause }))
    .sort((a, b) => a.line - b.line);
  const lines = [...new Set(placed.map(({ line, cause }) => `${printable(name)}:${line}: ${cause}`))];
  const more = lines.length > MOST_SHOWN ? [`${printable(name)}: there are more errors after these`] : [];
  return new InputError([...lines.slice(0, MOST_SHOWN), ...more].join('\n'));
}
