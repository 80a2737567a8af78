import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Config } from '../model/config.ts';
import { InputError } from '../model/errors.ts';
import type { FleetEntry } from '../model/head.ts';
import { printable } from '../model/text.ts';

export interface Configuration {
  config: Config;
  /** From `configFileAt`. Absent when `config` holds the defaults, or came through a pipe. */
  file?: string;
}

/** Whose a cluster's record is, in a state file that several configurations may share, and where that cluster was. */
export interface Owner {
  /** The configuration's `id`. Without one, `file` is its id. A record with neither has no owner. */
  id?: string;
  /** Where the configuration was at its last check. */
  file?: string;
  /** The API's URL or, for a source in AWS, that source. */
  server?: string;
  /** A digest of the kubeconfig's CA. */
  ca?: string;
}

export interface OwnedEntry extends FleetEntry {
  owner?: Owner;
}

export const ownerIdOf = ({ owner }: OwnedEntry): string | undefined => owner?.id ?? owner?.file;

/** The name under which a configuration's receivers are remembered. Pipes without an `id` share one. */
export const configurationIdOf = ({ config, file }: Configuration): string => config.id ?? file ?? 'pipe';

/** The path as given, made absolute with its links kept. Undefined for a pipe, which may hold anything next time. */
export function configFileAt(given: string): string | undefined {
  // The working directory has its links resolved. A shell keeps them in PWD.
  const throughLinks = resolve(process.env.PWD ?? '', given);
  const path = isSameFile(throughLinks, resolve(given)) ? throughLinks : resolve(given);
  const isDescriptor = /^\/(dev\/stdin$|dev\/fd\/|proc\/)/.test(path);
  return !isDescriptor && statSync(given).isFile() ? path : undefined;
}

function isSameFile(a: string | undefined, b: string | undefined): boolean {
  try {
    return a !== undefined && b !== undefined && (a === b || realpathSync(a) === realpathSync(b));
  } catch {
    return false;
  }
}

/** A file in a folder that we may not enter is not gone. */
function isGone(file: string): boolean {
  try {
    statSync(file);
    return false;
  } catch (error) {
    return ['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '');
  }
}

/** A record without an `id` is the file's, so a configuration that gains an `id` keeps its records. */
export function owns({ config, file }: Configuration, { owner }: OwnedEntry): boolean {
  return owner?.id === undefined ? isSameFile(owner?.file, file) : owner.id === config.id;
}

/** A record that no configuration can ask for again. A context's record is found by its key, and is never this. */
export function isOrphaned({ origin, owner }: OwnedEntry): boolean {
  return origin !== 'kubeconfig' && owner?.id === undefined && (owner?.file === undefined || isGone(owner.file));
}

/** The file for which the configuration's `id` is recorded, if that is another file and it still exists. */
export function otherFileWithId({ config, file }: Configuration, entries: readonly OwnedEntry[]): string | undefined {
  const withId = entries.filter(({ owner }) => config.id !== undefined && owner?.id === config.id);
  // A retired record is not written again when its configuration moves.
  const active = withId.filter(({ retiredAt }) => !retiredAt);
  const files = [...new Set((active.length > 0 ? active : withId).flatMap(({ owner }) => owner?.file ?? []))];
  return files.some((each) => isSameFile(each, file)) ? undefined : files.find((each) => !isGone(each));
}

/** Two files with one `id` would retire each other's clusters and send each other's notices. */
export function refuseCopiedId(configuration: Configuration, entries: readonly OwnedEntry[]): void {
  const other = otherFileWithId(configuration, entries);
  if (other === undefined) return;
  throw new InputError(
    `the id ${configuration.config.id} is recorded for ${printable(other)}, which still exists. ` +
      `Give ${printable(configuration.file ?? 'this configuration')} an id of its own or, if it replaces that file, remove that file.`,
  );
}

/** The keys of the stored clusters that have the name of one of this configuration's, but belong to another. */
export function namesakesOf(configuration: Configuration, entries: readonly OwnedEntry[]): Set<string> {
  const own = new Set(entries.filter((entry) => owns(configuration, entry)));
  const stored = new Set([...own].map(({ name }) => name));
  const configured = new Set(configuration.config.clusters.map(({ name }) => name));
  const others = entries.filter((entry) => entry.origin !== 'kubeconfig' && !own.has(entry));
  const namesakes = others.filter(
    (entry) => stored.has(entry.name) || (configured.has(entry.name) && !isOrphaned(entry)),
  );
  return new Set(namesakes.map(({ key }) => key));
}
