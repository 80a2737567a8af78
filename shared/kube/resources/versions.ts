import * as z from 'zod';
import { digestOf } from '../../input/digest.ts';
import type { Api } from '../api.ts';
import { maybe } from './fields.ts';

/** The apiserver gives an object a new `resourceVersion` with every write, also of its status. */
export const versionFields = { uid: maybe(z.string()), resourceVersion: maybe(z.string()) };

const versionedSchema = z.object({ metadata: maybe(z.object(versionFields)) });

/** What was read of some objects, and a version that changes whenever one of them does. */
export interface Versioned<T> {
  value: T;
  /** Absent if the server does not give one. */
  version: string | undefined;
}

export function versionOf(objects: readonly z.output<typeof versionedSchema>[]): string | undefined {
  const versions = objects.map(({ metadata }) => [metadata?.uid, metadata?.resourceVersion]);
  return versions.flat().every(Boolean) ? digestOf(versions) : undefined;
}

export const onlyMetadataSchema = versionedSchema.extend({ kind: z.literal('PartialObjectMetadata') });

/** Nothing from a server that sends the whole object instead. */
export async function readObjectVersion(api: Api, path: string): Promise<string | undefined> {
  const object = await api.getMetadata(path, maybe(onlyMetadataSchema).catch(undefined));
  return object && versionOf([object]);
}
