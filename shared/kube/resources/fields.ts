import * as z from 'zod';
import { clip } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';

/** Kubernetes leaves a field out or sends null as it pleases. */
export function maybe<T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> {
  return schema.nullish().transform((value) => value ?? undefined);
}

/** Clipped, so that a cluster cannot fill its state with one field. */
export const text = z.string().transform((value) => clip(value.slice(0, 1024), 320));

const YEAR_10000 = Date.UTC(10_000, 0);

export const instant: z.ZodType<Instant | undefined> = maybe(z.string()).transform((value) => {
  const parsed = Date.parse(value ?? '');
  return parsed > 0 && parsed < YEAR_10000 ? parsed : undefined;
});

/** The end of a condition's message is its cause, so more of it is kept than of other text. */
const message = z.string().transform((value) => value.slice(0, 1000));

export const statusConditions = maybe(
  z.array(
    z.object({ type: text, status: text, reason: maybe(text), message: maybe(message), lastTransitionTime: instant }),
  ),
);

export const strings = maybe(z.record(z.string(), z.string()));

const OBJECT_NAME = /^[a-z0-9]([\w.:-]{0,318}[a-z0-9])?$/i;

/** The name of an object, fit for a path. */
export const objectName = z.string().regex(OBJECT_NAME);

export function isObjectName(name: string): boolean {
  return OBJECT_NAME.test(name);
}

/** Nothing if it is no such name. */
export function asObjectName(name: string | undefined): string | undefined {
  return name !== undefined && isObjectName(name) ? name : undefined;
}

export const namespaceName = z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/);

/** Whether an object has taken itself out of every area. */
export function isIgnored({ annotations }: { annotations?: Record<string, string> }): boolean {
  return annotations?.['rotawatch.io/ignore'] === 'true';
}

export const managedFields = maybe(
  z.array(
    z.object({ operation: maybe(z.string()), time: instant, fieldsV1: maybe(z.record(z.string(), z.unknown())) }),
  ),
);

/** From this release on, an entry's time follows an Update by the same manager. It always followed an Apply. */
const TRUTHFUL_FROM = 25;

/** Each step is a field's name, or the item of a list that has this `name`. */
export type FieldPath = readonly (string | { name: string })[];

function hasField(owned: unknown, [step, ...rest]: FieldPath): boolean {
  if (step === undefined) return true;
  const key = typeof step === 'string' ? `f:${step}` : `k:${JSON.stringify(step)}`;
  return Object.hasOwn(Object(owned), key) && hasField(Object(owned)[key], rest);
}

/** The latest moment at which one of the fields was written, where the cluster records that truthfully. */
export function writeTime(
  entries: z.output<typeof managedFields>,
  fields: readonly FieldPath[],
  minor: number,
): Instant | undefined {
  const owners = (entries ?? []).filter(({ fieldsV1 }) => fields.some((path) => hasField(fieldsV1, path)));
  if (
    owners.length === 0 ||
    owners.some(({ operation, time }) => !time || (operation !== 'Apply' && minor < TRUTHFUL_FROM))
  )
    return undefined;
  // The time is cut to the second, and grace must not start before the write.
  return Math.max(...owners.map(({ time = 0 }) => time)) + 999;
}

/** As Go's programs read a flag, a variable or an annotation. */
export function isTrue(value: string | undefined): boolean {
  return /^(true|t|1)$/i.test(value ?? '');
}
