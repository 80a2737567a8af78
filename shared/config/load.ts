import { readBounded } from '../input/file.ts';
import { isRecord } from '../input/record.ts';
import { readYaml } from '../input/yaml.ts';
import type { Config } from '../model/config.ts';
import { buildConfig } from './build.ts';
import { crossCheck } from './cross-check.ts';
import { localFiles } from './local-files.ts';
import { type Problem, problemsOf, refusal } from './problems.ts';
import { configFile, IGNORED_KEY } from './schema.ts';

const MOST_CROSS_CHECKED = 200;

export function loadConfig(path: string): Config {
  return parseConfig(readBounded(path, 'the configuration'), path);
}

/** Throws an InputError with a line `file:line: cause` for each problem. Paths are relative to `path`. */
export function parseConfig(bytes: Uint8Array | string, path: string): Config {
  const file = readYaml(bytes, path);
  const refuse = (cause: string, at: Problem['path'] = []): Error => refusal([{ path: at, cause }], file, path);
  if (file.value === null) throw refuse('the file is empty; "rotawatch init" writes one');
  if (!isRecord(file.value)) throw refuse('the file must be a map with keys such as "clusters:"');
  if (file.value.kind === 'Config' || 'current-context' in file.value) {
    throw refuse("this is a kubeconfig, not rotawatch's configuration; give it with --kubeconfig");
  }

  const value = Object.fromEntries(Object.entries(file.value).filter(([key]) => !IGNORED_KEY.test(key)));
  const files = localFiles(path);
  const problems: Problem[] = [];
  for (const problem of crossCheck(value, files, file.lineOf)) {
    if (problems.push(problem) >= MOST_CROSS_CHECKED) break;
  }
  const parsed = configFile.safeParse(value, { reportInput: true });
  if (!parsed.success) throw refusal([...problemsOf(parsed.error.issues), ...problems], file, path);
  if (problems.length > 0) throw refusal(problems, file, path);

  const config = buildConfig(parsed.data, files);
  const ids = config.discover.map(({ id }) => id);
  const again = ids.findIndex((id, index) => ids.indexOf(id) < index);
  if (again < 0) return config;
  throw refuse('an earlier item of discover finds the same clusters', ['discover', again]);
}

/** What applies without a file. */
export function defaultConfig(): Config {
  return buildConfig({}, localFiles('.'));
}
