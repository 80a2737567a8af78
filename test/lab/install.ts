/** Fetches the lab's programs ahead of time, so that no test spends its timeout on a download. */
import { progress } from './cache.ts';
import { CONDA_PACKAGES, type CondaPackage, type ProgramName } from './packages.ts';
import { program } from './programs.ts';

const all = Object.entries<CondaPackage>(CONDA_PACKAGES).flatMap(([key, { programs, versions }]) =>
  versions.map((version) => ({ id: `${key}-${version}`, key, name: programs[0] as ProgramName, version })),
);

try {
  const wanted = process.argv.slice(2).flatMap((word) => {
    const matches = all.filter(({ id, key }) => word === id || word === key);
    if (matches.length === 0) throw new Error(`${word} is not one of ${all.map(({ id }) => id).join(', ')}`);
    return matches;
  });
  for (const { name, version } of wanted.length > 0 ? wanted : all) await program(name, { version });
} catch (error) {
  progress((error as Error).message);
  process.exitCode = 1;
}
