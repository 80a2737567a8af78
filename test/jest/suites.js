/** Sorts test files by what they import. It is not TypeScript, because jest's configuration loads it. */
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const TESTS = fileURLToPath(new URL('..', import.meta.url));

/** A unit test does without these. */
const SLOW_IMPORTS = [
  // An installed program, or a bundle or synth that files share.
  /\/lab\/(programs|run-folder)\.ts$/,
  /^(playwright-core|esbuild|aws-cdk-lib)(\/|$)/,
  // A TLS server, with which one check makes dozens of handshakes.
  /^node:(tls|https|http2)$/,
  // A state file, which waits for the disk at each write.
  /\/shared\/store\/(open|sqlite\/store)\.ts$/,
  // Hundreds of random cases.
  /^fast-check$|\/simulation\/|\/edit-timeline\.ts$/,
];

const directImports = new Map();

function importsOf(file) {
  if (!directImports.has(file)) {
    const statements = readFileSync(file, 'utf8').matchAll(
      /^(?:import|export) (?!type )(?:[^;']*? from )?'([^']+)';/gm,
    );
    directImports.set(
      file,
      [...statements].map(([, target]) => (target.startsWith('.') ? join(dirname(file), target) : target)),
    );
  }
  return directImports.get(file);
}

/** The packages and files that a test file imports, by itself or through other files of `test/`. */
export function allImportsOf(file) {
  const reached = new Set([file]);
  for (const each of reached) {
    if (each.startsWith(TESTS) && each.endsWith('.ts')) for (const target of importsOf(each)) reached.add(target);
  }
  return [...reached];
}

export function isUnitTest(file) {
  return !allImportsOf(file).some((target) => SLOW_IMPORTS.some((slow) => slow.test(target)));
}

export function unitTests() {
  return readdirSync(TESTS, { recursive: true })
    .filter((name) => name.endsWith('.test.ts'))
    .map((name) => join(TESTS, name))
    .filter(isUnitTest);
}
