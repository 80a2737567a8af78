import { availableParallelism } from 'node:os';
import { unitTests } from './test/jest/suites.js';

const withPrograms = {
  globalSetup: '<rootDir>/test/jest/set-up.js',
  globalTeardown: '<rootDir>/test/jest/tear-down.js',
};

function suite() {
  if (process.env.ROTAWATCH_UNIT) return { testMatch: unitTests() };
  return { ...withPrograms, testRegex: process.env.ROTAWATCH_LONG ? '\\.long\\.ts$' : '\\.test\\.ts$' };
}

export default {
  ...suite(),
  // The extra one fills the time spent waiting for programs. With more, real handshakes time out on a slow machine.
  maxWorkers: Math.min(availableParallelism() + 1, 8),
  testEnvironment: '<rootDir>/test/jest/fast-globals.js',
  testSequencer: '<rootDir>/test/jest/sequencer.js',
  roots: ['<rootDir>/test'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } }] },
  setupFiles: ['<rootDir>/test/environment.ts'],
  testTimeout: 180_000,
  workerIdleMemoryLimit: '1GB',
};
