#!/usr/bin/env node
import { CommanderError } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { InputError, messageOf } from '../shared/model/errors.ts';
import { printable } from '../shared/model/text.ts';
import { exchangesFinished } from '../shared/net/must-finish.ts';
import { keepCompiledCode } from './compile-cache.ts';
import { CANNOT_TELL } from './exit-code.ts';
import { buildProgram } from './program.ts';

const WRONG_INPUT = 2;

function fail(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : WRONG_INPUT;
  process.stderr.write(`rotawatch: ${messageOf(error).split('\n').map(printable).join('\n')}\n`);
  return error instanceof InputError ? WRONG_INPUT : CANNOT_TELL;
}

const flushed = (stream: NodeJS.WriteStream) => new Promise((resolve) => stream.write('', resolve));

// A failed write is dealt with where it was made. Without a listener it would also be thrown.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
process.on('uncaughtException', (error) => process.exit(fail(error)));
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
keepCompiledCode();

try {
  await buildProgram({ version: manifest.version }).parseAsync();
} catch (error) {
  process.exitCode = fail(error);
}
await exchangesFinished();
// A name lookup that outlived its cluster's deadline would otherwise keep the process waiting.
await Promise.all([flushed(process.stdout), flushed(process.stderr)]);
process.exit();
