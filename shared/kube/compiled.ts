import * as z from 'zod';

/** A small cluster's few objects would not repay the compiling. */
const MOST_USES_UNCOMPILED = 200;

const known = new WeakMap<z.ZodType, { uses: number; compiled?: z.ZodType }>();

/** The schema with which to parse one more object. Compiled, it saves most of the time and the garbage of a long list. */
export function compiledIfFrequent<T>(schema: z.ZodType<T>): z.ZodType<T> {
  const own = known.get(schema) ?? { uses: 0 };
  if (own.uses++ === 0) known.set(schema, own);
  if (own.uses <= MOST_USES_UNCOMPILED) return schema;
  own.compiled ??= z.compile(schema);
  return own.compiled as z.ZodType<T>;
}
