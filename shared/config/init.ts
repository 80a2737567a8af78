import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { accessFromKubeconfig } from '../access/kubeconfig.ts';
import { type Kubeconfig, kubeconfigPaths, loadKubeconfig } from '../access/kubeconfig-file.ts';
import { fileFailure, readBounded, replaceFile } from '../input/file.ts';
import { isRecord } from '../input/record.ts';
import { readYaml } from '../input/yaml.ts';
import { InputError } from '../model/errors.ts';
import { printable } from '../model/text.ts';
import { jsonSchemaText, SCHEMA_FILE } from './json-schema.ts';
import { CONFIG_ID } from './schema.ts';
import { type StarterContext, starterConfig } from './starter.ts';

export const DEFAULT_FILE = 'rotawatch.yaml';

export interface InitOptions {
  kubeconfig?: string;
  output?: string;
  force?: boolean;
}

/** Writes rotawatch.yaml and its schema from the user's contexts. It contacts no cluster and runs no plugin. */
export async function writeStarter(options: InitOptions): Promise<{ output: string; contexts: StarterContext[] }> {
  const { kubeconfig: given, output = DEFAULT_FILE } = options;
  const contexts = contextsOf(given);
  const path = given && pathFrom(dirname(resolve(output)), given);
  await writeConfigFile(options, starterConfig(idFor(output), contexts, path));
  return { output, contexts };
}

/** A file that is replaced keeps its id, and so its records. */
export function idFor(output: string): string {
  try {
    const isFile = existsSync(output) && statSync(output).isFile();
    const value = isFile && readYaml(readBounded(output, 'the configuration'), output).value;
    if (isRecord(value) && typeof value.id === 'string' && CONFIG_ID.test(value.id)) return value.id;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  return `fleet-${randomBytes(4).toString('hex')}`;
}

/** The contexts of a kubeconfig, of which at least one can be checked. */
export function contextsOf(path: string | undefined): StarterContext[] {
  const kubeconfig = loadKubeconfig(path);
  if (kubeconfig.contexts.length === 0) throw new InputError(`${kubeconfig.name}: it has no contexts`);
  const contexts = kubeconfig.contexts.map((context) => ({ ...context, problem: problemOf(kubeconfig, context.name) }));
  if (contexts.every(({ problem }) => problem)) {
    throw new InputError(
      ['no context can be checked:', ...contexts.slice(0, 20).map(({ problem }) => problem)].join('\n'),
    );
  }
  return contexts;
}

/** Writes a configuration, and the schema beside it. A file is replaced only with `force`, and a kubeconfig never. */
export async function writeConfigFile(options: InitOptions, text: string): Promise<void> {
  const { kubeconfig, output = DEFAULT_FILE, force } = options;
  const shown = printable(output);
  if (basename(output) === SCHEMA_FILE) throw new InputError(`${shown} is where the schema goes; name another file`);
  if (existsSync(output)) {
    if (!statSync(output).isFile()) throw new InputError(`${shown} is a folder or a device; name a file with --output`);
    if (kubeconfigPaths(kubeconfig).some((path) => existsSync(path) && realpathSync(path) === realpathSync(output))) {
      throw new InputError(`${shown} is the kubeconfig; name another file with --output`);
    }
    if (!force) {
      throw new InputError(
        `${shown} exists; add to it with --add, replace it with --force, or name another with --output`,
      );
    }
  }
  const folder = dirname(resolve(output));
  try {
    mkdirSync(folder, { recursive: true });
    await replaceFile(output, text);
    await replaceFile(join(folder, SCHEMA_FILE), jsonSchemaText());
  } catch (error) {
    refuseToWrite(output, error);
  }
}

function problemOf(kubeconfig: Kubeconfig, context: string): string | undefined {
  if (context.trim() === '') return 'a context has no name';
  try {
    accessFromKubeconfig(kubeconfig, context);
    return undefined;
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
}

/** Relative where the two files can move together. */
export function pathFrom(folder: string, file: string): string {
  const path = relative(folder, resolve(file));
  return /^(\.\.|~)/.test(path) || isAbsolute(path) ? resolve(file) : path;
}

export function refuseToWrite(name: string, error: unknown): never {
  throw new InputError(`cannot write ${printable(name)}: ${fileFailure(error)}`);
}
