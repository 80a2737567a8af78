import * as z from 'zod';
import { parseDuration } from '../input/duration.ts';
import { suggestion } from '../input/nearest.ts';
import { InputError } from '../model/errors.ts';
import { clip, printable } from '../model/text.ts';
import { type Duration, formatDuration } from '../model/time.ts';

/*
 * The kinds of value in rotawatch.yaml. Every scalar arrives as the text that was written. What an editor
 * should accept in its place is given beside each parser, as JSON Schema.
 */

export function quoted(text: string): string {
  return `"${printable(clip(text, 60))}"`;
}

export function refuse(cause: string): never {
  throw new InputError(cause);
}

export function scalar<T>(json: Record<string, unknown>, parse: (text: string) => T): z.ZodType<T, string> {
  return z
    .string()
    .meta(json)
    .transform((text, context) => {
      try {
        return parse(text);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        context.issues.push({ code: 'custom', message: error.message, input: text });
        return z.NEVER;
      }
    });
}

const ANY_SCALAR = { type: ['string', 'number', 'boolean'] };

export function text(longest = 2048): z.ZodType<string, string> {
  return scalar(ANY_SCALAR, (given) => {
    if (given.trim() === '') refuse('it is empty');
    return given.length > longest ? refuse(`it is longer than ${longest} characters`) : given;
  });
}

export function matching(pattern: RegExp, expected: string): z.ZodType<string, string> {
  return scalar({ pattern: pattern.source }, (given) =>
    given.length <= 2048 && pattern.test(given) ? given : refuse(`${quoted(given)} is not ${expected}`),
  );
}

export function choice<const T extends string>(values: readonly T[]): z.ZodType<T, string> {
  return scalar({ enum: [...values] }, (given) => {
    const found = values.find((value) => value === given.toLowerCase());
    return found ?? refuse(`${quoted(given)} is not known; ${suggestion(given, values, 'choices')}`);
  });
}

export const flag = scalar(
  { id: 'flag', type: ['boolean', 'string'], enum: [true, false, 'on', 'off', 'yes', 'no'] },
  (given) => {
    if (/^(true|yes|on)$/i.test(given)) return true;
    return /^(false|no|off)$/i.test(given) ? false : refuse(`${quoted(given)} is not true or false (on or off)`);
  },
);

export function count(minimum: number, maximum: number): z.ZodType<number, string> {
  return scalar({ type: 'integer', minimum, maximum }, (given) =>
    /^\d+$/.test(given) && Number(given) >= minimum && Number(given) <= maximum
      ? Number(given)
      : refuse(`${quoted(given)} is not a whole number from ${minimum} to ${maximum}`),
  );
}

export function duration(least: Duration = 0, most: Duration = Number.POSITIVE_INFINITY): z.ZodType<Duration, string> {
  return scalar({ pattern: '^[0-9.]+ *[A-Za-z]', examples: ['90s', '10m', '1h30m'] }, (given) => {
    const length = parseDuration(given);
    if (length < least) refuse(`it must be at least ${formatDuration(least)}`);
    return length > most ? refuse(`it must be at most ${formatDuration(most)}`) : length;
  });
}

export const share = scalar({ type: ['string', 'number'], pattern: '%$', maximum: 1, examples: ['85%'] }, (given) => {
  const [, amount, percent] = /^(\d*\.\d+|\d+) ?(%?)$/.exec(clip(given, 20)) ?? [];
  const value = Number(percent ? `${amount}e-2` : amount);
  const valid = value > 0 && (percent ? value <= 1 : value < 1);
  return valid ? value : refuse(`${quoted(given)} is not a share of a lifetime, such as 85%`);
});

/** A map with these keys and no others. The message of an unknown key carries the known ones to problems.ts. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape).join(' ');
  return z.strictObject(shape, { error: ({ code }) => (code === 'unrecognized_keys' ? known : undefined) });
}

/** A list, or its only item. */
export function some<T>(item: z.ZodType<T>, most = 1000): z.ZodType<T[]> {
  const list = z.array(item).min(1, 'the list is empty').max(most, `more than the limit of ${most} items`);
  return z.union([list, item.transform((only) => [only])]);
}

/** A list that may be left empty, as it is when all its items are commented out. */
export function list<T>(item: z.ZodType<T>, most = 1000): z.ZodOptional<z.ZodType<T[]>> {
  const items = z.array(item).max(most, `more than the limit of ${most} items`);
  return z.union([items, item.transform((only) => [only]), z.null().transform((): T[] => [])]).optional();
}

function pairs(key: RegExp, expected: string): z.ZodType<Record<string, string>> {
  const value = scalar(ANY_SCALAR, (given) =>
    given.length > 256 ? refuse('it is longer than 256 characters') : given,
  );
  return z
    .record(z.string().regex(key, expected), value)
    .refine((map) => Object.keys(map).length <= 50, 'more than the limit of 50 keys');
}

export const labels = pairs(
  /^[^\s=,]{1,128}$/,
  'the name of a label has up to 128 characters, and no space, = or comma',
);
export const tags = pairs(/^.{1,128}$/, 'the name of a tag has 1 to 128 characters');
