import * as z from 'zod';
import type { Path } from '../input/yaml.ts';
import { InputError } from '../model/errors.ts';
import { clip, printable } from '../model/text.ts';

/** A named cluster, user or context. It is validated when used, so that a broken one spoils no other. */
export interface KubeconfigEntry {
  kind: 'cluster' | 'user' | 'context';
  name: string;
  body: unknown;
  /** What its paths are relative to. */
  folder: string;
  /** The absolute path that it was read from, if it was read on this machine. */
  file?: string | undefined;
  /** `file:line` of a key in its body. */
  place(path: Path): string;
}

/** To kubectl, null and the empty string are the same as absent. */
const text = z
  .string()
  .nullish()
  .transform((given) => given || undefined);
const texts = z.array(text.transform((given) => given ?? '')).nullish();
const flag = z
  .stringbool({ truthy: ['true', 'yes', 'on', 'y'], falsy: ['false', 'no', 'off', 'n'] })
  .nullish()
  .transform(Boolean);

const exec = z.object({
  apiVersion: text,
  command: text,
  args: texts,
  env: z.array(z.object({ name: z.string(), value: text })).nullish(),
  installHint: text,
  interactiveMode: text,
  provideClusterInfo: flag,
});

export const CONTEXT = z.object({ cluster: text, user: text });

export const CLUSTER = z.object({
  server: text,
  'tls-server-name': text,
  'insecure-skip-tls-verify': flag,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'proxy-url': text,
  extensions: z.array(z.object({ name: text, extension: z.unknown().optional() })).nullish(),
});

export const USER = z.object({
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': texts,
  'as-user-extra': z.record(z.string(), texts).nullish(),
  'auth-provider': z.object({ name: text, config: z.record(z.string(), text).nullish() }).nullish(),
  exec: exec.nullish(),
});

export type ClusterBody = z.output<typeof CLUSTER>;
export type UserBody = z.output<typeof USER>;
export type ExecBody = z.output<typeof exec>;

export function named(name: string): string {
  return `"${printable(clip(name, 200))}"`;
}

/** Names the entry and the line. The cause must not quote a value. */
export function entryError(entry: KubeconfigEntry, key: string | Path, cause: string): InputError {
  const place = entry.place(typeof key === 'string' ? [key] : key);
  return new InputError(`${place}: ${entry.kind} ${named(entry.name)}: ${cause}`);
}

export function bodyOf<T>(entry: KubeconfigEntry, schema: z.ZodType<T>): T {
  const parsed = schema.safeParse(entry.body ?? {});
  if (parsed.success) return parsed.data;
  const { path = [], ...issue } = parsed.error.issues[0] ?? {};
  const wanted = 'expected' in issue ? String(issue.expected) : '';
  const shape = { string: 'a single value', array: 'a list', object: 'a map', record: 'a map' }[wanted];
  throw entryError(
    entry,
    path,
    `${String(path[0] ?? entry.kind)}${path.length > 1 ? ' has a part that' : ''} must be ${shape ?? 'true or false'}`,
  );
}
