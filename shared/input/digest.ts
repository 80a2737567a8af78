import { createHash } from 'node:crypto';

/** Enough to tell whether a value has changed. */
export function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest().toString('base64url', 0, 9);
}
