import { readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';

/** Which configuration file something belongs to. Both paths are absolute. */
export interface ConfigFile {
  /** With the links among its folders resolved. */
  path: string;
  /** The path through a link such as `current`, which stays the same when each release has a new folder. */
  link?: string;
}

/** Undefined for standard input or a pipe, which may hold another configuration each time. */
export function configFileAt(given: string): ConfigFile | undefined {
  const path = join(realpathSync(dirname(given)), basename(given));
  if (!statSync(path).isFile() || path.startsWith('/dev/')) return undefined;
  const link = isAbsolute(given) ? resolve(given) : resolve(workingFolder(), given);
  return link !== path && realPathOf(dirname(link)) === dirname(path) ? { path, link } : { path };
}

/** A shell says in PWD how it reached the folder. systemd does not, so a link to it is looked for close by. */
function workingFolder(): string {
  const real = process.cwd();
  const { PWD = '' } = process.env;
  if (isAbsolute(PWD) && PWD !== real && realPathOf(PWD) === real) return PWD;
  const nearby = [dirname(real), dirname(dirname(real))].flatMap(linksIn);
  return nearby.find((link) => realPathOf(link) === real) ?? real;
}

function linksIn(folder: string): string[] {
  try {
    const links = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isSymbolicLink());
    return links.map(({ name }) => join(folder, name));
  } catch {
    return [];
  }
}

function realPathOf(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}

const pathsOf = ({ path, link }: ConfigFile): string[] => (link ? [link, path] : [path]);

/** Running a file once by its real path must not lose the link by which it is known, while that leads to it. */
export function withEarlierLink(file: ConfigFile, earlier: ConfigFile | undefined): ConfigFile {
  const link = file.link ?? earlier?.link;
  return link && (file.link || realPathOf(dirname(link)) === dirname(file.path)) ? { ...file, link } : file;
}

/** The path that leads to the file in later releases too. */
export const lastingPath = ({ path, link }: ConfigFile): string => link ?? path;

export function isSameFile(a: ConfigFile | undefined, b: ConfigFile | undefined): boolean {
  return a !== undefined && b !== undefined && pathsOf(a).some((path) => pathsOf(b).includes(path));
}

/** Where the file is today, or undefined if it is gone. One in a folder that we may not enter is not gone. */
export function presentPath(file: ConfigFile): string | undefined {
  return pathsOf(file).find((path) => {
    try {
      return statSync(path, { throwIfNoEntry: false }) !== undefined;
    } catch {
      return true;
    }
  });
}

/** Whether `earlier`, of which no link is known, has this file's place in a folder beside the one that the link names. */
export function mayBeEarlierRelease(earlier: ConfigFile, { path, link }: ConfigFile): boolean {
  if (!link || earlier.link) return false;
  for (let [real, linked] = [dirname(path), dirname(link)]; real !== dirname(real); ) {
    if (basename(real) !== basename(linked)) {
      const [, ...rest] = relative(dirname(real), earlier.path).split(/[/\\]/);
      return join(...rest) === relative(real, path);
    }
    [real, linked] = [dirname(real), dirname(linked)];
  }
  return false;
}
