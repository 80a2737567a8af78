import type { FindingResult, Status } from './result.ts';

export function statusOf(findings: readonly FindingResult[], unknown: boolean): Status {
  if (findings.some(({ state, rule }) => state === 'firing' && rule !== 'not-observable')) return 'violation';
  if (unknown) return 'unknown';
  return findings.length > 0 ? 'pending' : 'compliant';
}
