import pLimit from 'p-limit';

/** How many requests a drain has under way to the store. */
export const STORE_REQUESTS = 25;

/** No call is still under way when it fails, so no write outlasts its lease. */
export async function inParallel<T>(items: Iterable<T>, work: (item: T) => Promise<unknown>): Promise<void> {
  const failures: unknown[] = [];
  await pLimit(STORE_REQUESTS).map(items, async (item) => {
    if (failures.length === 0) await work(item).catch((error) => failures.push(error));
  });
  if (failures.length > 0) throw failures[0];
}
