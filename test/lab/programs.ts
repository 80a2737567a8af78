import { delimiter, join, resolve } from 'node:path';
import { cached, cacheFolder } from './cache.ts';
import { installPackages, isExecutable, onPath } from './conda.ts';
import { CONDA_PACKAGES, type CondaPackage, type ProgramName, SYSTEM_PROGRAMS } from './packages.ts';

export interface ProgramOptions {
  /** Such as `1.17.5` for Kubernetes or `22` for node. The default is the first that packages.ts lists. */
  version?: string;
  env?: NodeJS.ProcessEnv;
}

/** The path of a program, which is installed into the cache on first use. */
export async function program(name: ProgramName, { version, env = process.env }: ProgramOptions = {}): Promise<string> {
  if (name in SYSTEM_PROGRAMS) return systemProgram(name as keyof typeof SYSTEM_PROGRAMS, env);
  const entry = Object.entries<CondaPackage>(CONDA_PACKAGES).find(([, { programs }]) => programs.includes(name));
  if (!entry) throw new Error(`The lab knows no program named ${name}. Add it to test/lab/packages.ts.`);
  const [key, { versions, specs, unprivileged }] = entry;
  const wanted = version ?? versions[0];

  if (env.ROTAWATCH_LAB_BIN) {
    const places = [resolve(env.ROTAWATCH_LAB_BIN, wanted, name)];
    if (wanted === versions[0]) places.push(resolve(env.ROTAWATCH_LAB_BIN, name));
    const found = places.find(isExecutable);
    if (!found) throw new Error(`ROTAWATCH_LAB_BIN is set, but there is no program at ${places.join(' or ')}.`);
    return found;
  }

  const folder = await cached(cacheFolder(env, unprivileged), `${key}-${wanted}`, (target) =>
    installPackages(specs(wanted), target, env),
  ).catch((error) => {
    throw new Error(
      `Could not install ${name} ${wanted}: ${error.message}\nTo use your own copy, name its folder in ROTAWATCH_LAB_BIN.`,
    );
  });
  const path = join(folder, 'bin', name);
  if (!isExecutable(path)) throw new Error(`${specs(wanted).join(' ')} was installed, but ${path} is missing.`);
  return path;
}

function systemProgram(name: keyof typeof SYSTEM_PROGRAMS, env: NodeJS.ProcessEnv): string {
  const { names, debian } = SYSTEM_PROGRAMS[name];
  // Debian keeps servers in a folder that is not on an ordinary user's PATH.
  const PATH = [env.PATH, '/usr/sbin'].join(delimiter);
  const found = onPath(names, { PATH: env.ROTAWATCH_LAB_BIN }) ?? onPath(names, { PATH });
  if (!found) throw new Error(`${name} is not on PATH or in ROTAWATCH_LAB_BIN. Debian has it in ${debian}.`);
  return found;
}
