import type * as z from 'zod';

/** Replies are kept whole, since their readers want different fields. A control plane's are a small part of this. */
const MOST_KEPT_BYTES = 8 * 1024 * 1024;

export interface JsonReply {
  value: unknown;
  bytes: number;
}

/**
 * Makes one request for a path, however many ask for it. They all get its reply or its failure. Once too much is kept,
 * a reply is shared only by those who wait for it.
 */
export function sharedObjects(read: (path: string) => Promise<JsonReply>): (path: string) => Promise<JsonReply> {
  const replies = new Map<string, Promise<JsonReply>>();
  let keptBytes = 0;
  const readAndKeep = async (path: string): Promise<JsonReply> => {
    const reply = await read(path);
    if (keptBytes + reply.bytes > MOST_KEPT_BYTES) replies.delete(path);
    else keptBytes += reply.bytes;
    return reply;
  };
  return (path) => {
    const reply = replies.get(path) ?? readAndKeep(path);
    replies.set(path, reply);
    return reply;
  };
}

type List = <T>(path: string, item: z.ZodType<T>) => Promise<T[]>;

/** The same for lists. One can be long, so only what its schema names is kept, and only readers with that schema share it. */
export function sharedLists(read: List): List {
  const bySchema = new Map<z.ZodType, Map<string, Promise<unknown[]>>>();
  return async <T>(path: string, item: z.ZodType<T>): Promise<T[]> => {
    const lists = bySchema.get(item) ?? new Map<string, Promise<unknown[]>>();
    const list = lists.get(path) ?? read(path, item);
    bySchema.set(item, lists.set(path, list));
    return [...(await list)] as T[];
  };
}
