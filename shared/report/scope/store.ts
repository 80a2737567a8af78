import { StoreError } from '../../model/errors.ts';
import type { SilenceSelector } from '../../model/silence.ts';
import type { ReadStore } from '../fleet.ts';
import { type HistoryOutline, outlineOf, rowNarrower } from './history.ts';
import type { Scope } from './scope.ts';
import { narrowView } from './view.ts';

export interface NarrowedStore extends ReadStore {
  /** Of the whole cluster. It is read once. */
  outline(key: string): Promise<HistoryOutline>;
}

function mayCover({ namespace, area }: SilenceSelector, { namespaces, areas }: Scope): boolean {
  const overlap = (some?: string[], others?: string[]): boolean =>
    !some || !others || some.some((name) => others.includes(name));
  return overlap(namespace, namespaces) && overlap(area, areas);
}

/** A store whose views, history and silences are those of the scope. A state's `memory` stays whole. */
export function narrowStore(store: ReadStore, scope: Scope): NarrowedStore {
  const outlines = new Map<string, Promise<HistoryOutline>>();
  const narrowers = new Map<string, ReturnType<typeof rowNarrower>>();

  function outline(key: string): Promise<HistoryOutline> {
    const reading = outlines.get(key) ?? outlineOf(store.history(key, 0, Number.MAX_SAFE_INTEGER));
    outlines.set(key, reading);
    return reading;
  }

  async function readNarrower(key: string): Promise<ReturnType<typeof rowNarrower>> {
    const stored = await store.load(key, { resultOnly: true });
    if (!stored) throw new StoreError('It is listed, but has no result.');
    return rowNarrower(scope, stored.state.view, await outline(key));
  }

  return {
    outline,
    fleet: (onCorrupt) => store.fleet(onCorrupt),
    silences: async (endingAfter, onCorrupt) =>
      (await store.silences(endingAfter, onCorrupt)).filter((silence) => mayCover(silence, scope)),
    async load(key, options) {
      const stored = await store.load(key, options);
      return stored && { ...stored, state: { ...stored.state, view: narrowView(stored.state.view, scope) } };
    },
    async *history(key, from, to) {
      const narrow = narrowers.get(key) ?? (await readNarrower(key));
      narrowers.set(key, narrow);
      for await (const row of store.history(key, from, to)) yield narrow(row);
    },
  };
}
