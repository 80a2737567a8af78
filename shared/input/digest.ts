import { hash } from 'node:crypto';

/** Enough to tell whether a value has changed. */
export function digestOf(value: unknown): string {
  return hash('sha256', JSON.stringify(value), 'base64url').slice(0, 12);
}
