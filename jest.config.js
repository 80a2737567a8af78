import { availableParallelism } from 'node:os';
import { unitTests } from './test/jest/suites.js';

const cores = availableParallelism();

/** Files that start programs spend about half of their time waiting for them, so there are two workers to a core. */
const withPrograms = {
  maxWorkers: Math.min(2 * cores, 8),
  globalSetup: '<rootDir>/test/jest/set-up.js',
  globalTeardown: '<rootDir>/test/jest/tear-down.js',
};

function suite() {
  if (process.env.ROTAWATCH_UNIT) return { testMatch: unitTests(), maxWorkers: Math.min(cores + 1, 8) };
  return { ...withPrograms, testRegex: process.env.ROTAWATCH_LONG ? '\\.long\\.ts$' : '\\.test\\.ts$' };
}

export default {
  ...suite(),
  testEnvironment: '<rootDir>/test/jest/fast-globals.js',
  testSequencer: '<rootDir>/test/jest/sequencer.js',
  roots: ['<rootDir>/test'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } }] },
  setupFiles: ['<rootDir>/test/environment.ts'],
  testTimeout: 180_000,
  workerIdleMemoryLimit: '1GB',
};
