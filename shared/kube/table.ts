import * as z from 'zod';
import type { Api } from './api.ts';
import { maybe } from './resources/fields.ts';

const tableSchema = z.object({
  metadata: maybe(z.object({ continue: maybe(z.string()) })),
  columnDefinitions: z.array(z.object({ name: z.string() })),
  rows: z.array(z.object({ cells: z.array(z.unknown()) })),
});

/** One page, since only a reply of over 128 KiB is compressed. */
const MOST_ROWS = 10_000;

/**
 * These columns of a kind's table, which costs a small part of its objects. Columns are no stable interface, so it gives
 * nothing if one is missing, and also if the table is longer than a page.
 */
export async function readTable<Column extends string>(
  api: Api,
  path: string,
  columns: readonly Column[],
): Promise<Record<Column, string>[] | undefined> {
  const { value } = await api.page(`${path}?includeObject=None&limit=${MOST_ROWS}`, tableSchema, 'table');
  const indexes = columns.map((column) => value.columnDefinitions.findIndex(({ name }) => name === column));
  if (indexes.includes(-1) || value.metadata?.continue) return undefined;
  return value.rows.map(({ cells }) => {
    const named = columns.map((column, at) => [column, String(cells[indexes[at] as number])]);
    return Object.fromEntries(named) as Record<Column, string>;
  });
}
