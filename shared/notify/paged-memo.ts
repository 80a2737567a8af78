import type { OutboxStore } from '../store/delivery.ts';
import { inParallel } from './in-parallel.ts';

const PAGE_ITEMS = 100;

/** The first page says how many there are. */
interface StoredPage<T> {
  pages?: number;
  items: [string, T][];
}

/** A map that is kept in memos of bounded size, so that the cost of a change does not grow with the map. */
export interface PagedMemo<T> {
  get(key: string): T | undefined;
  values(): T[];
  set(key: string, value: T): void;
  delete(key: string): void;
  /** Writes the pages that changed. */
  save(): Promise<void>;
}

/** An item never moves to another page, so a crash between two writes loses no item that was saved before. */
export async function openPagedMemo<T>(store: OutboxStore, name: string): Promise<PagedMemo<T>> {
  const read = (index: number) => store.memo<StoredPage<T>>(`${name}/${index}`);
  const first = await read(0);
  let storedCount = first?.pages ?? 1;
  const pages = Array.from({ length: storedCount }, () => new Map<string, T>());
  await inParallel(pages.keys(), async (index) => {
    pages[index] = new Map((index === 0 ? first : await read(index))?.items);
  });
  const pageOf = new Map(pages.flatMap((page, index) => [...page.keys()].map((key) => [key, index])));
  const changed = new Set<number>();
  /** No page before this one has room. */
  let firstWithRoom = 0;
  let saving = Promise.resolve();

  function pageWithRoom(): number {
    while (pages[firstWithRoom]?.size === PAGE_ITEMS) firstWithRoom++;
    pages[firstWithRoom] ??= new Map();
    return firstWithRoom;
  }

  async function write(): Promise<void> {
    const count = Math.max(1, pages.findLastIndex(({ size }) => size > 0) + 1);
    if (count !== storedCount) changed.add(0);
    const indexes = [...changed];
    changed.clear();
    const put = (index: number) =>
      store.putMemo(`${name}/${index}`, { ...(index === 0 && { pages: count }), items: [...(pages[index] ?? [])] });
    // The count is written last, so that it never brings an outdated page back into use.
    await inParallel(
      indexes.filter((index) => index > 0),
      put,
    );
    if (indexes.includes(0)) await put(0);
    storedCount = count;
  }

  return {
    get: (key) => pages[pageOf.get(key) ?? -1]?.get(key),
    values: () => pages.flatMap((page) => [...page.values()]),

    set(key, value) {
      const index = pageOf.get(key) ?? pageWithRoom();
      if (JSON.stringify(pages[index]?.get(key)) === JSON.stringify(value)) return;
      pages[index]?.set(key, value);
      pageOf.set(key, index);
      changed.add(index);
    },

    delete(key) {
      const index = pageOf.get(key);
      if (index === undefined) return;
      pages[index]?.delete(key);
      pageOf.delete(key);
      changed.add(index);
      firstWithRoom = Math.min(firstWithRoom, index);
    },

    save() {
      saving = saving.then(write);
      return saving;
    },
  };
}
