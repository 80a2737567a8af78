import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { FUNCTIONS } from '../shared/aws/names.ts';

const REQUIRE =
  "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);";

/** What the functions, the command line and the library are all bundled with. */
export const BUNDLE_OPTIONS = {
  absWorkingDir: fileURLToPath(new URL('..', import.meta.url)),
  bundle: true,
  minify: true,
  platform: 'node' as const,
  format: 'esm' as const,
  // The SDK's ES modules shed the commands that are never sent.
  mainFields: ['module', 'main'],
  alias: {
    'node-fetch': './shared/access/no-node-fetch.ts',
    http: './infra/node-http.cjs',
    'node:http': './infra/node-http.cjs',
  },
  banner: { js: REQUIRE },
  logLevel: 'error' as const,
};

/** Writes `<outdir>/<function>/index.mjs`, with the chunks that it loads on demand beside it. Needs a checkout. */
export function bundleFunctions(outdir: string): void {
  // Not an import, since the installed package has no esbuild and never gets here.
  const esbuild: typeof import('esbuild') = createRequire(import.meta.url)('esbuild');
  for (const name of FUNCTIONS) {
    rmSync(join(outdir, name), { recursive: true, force: true });
    esbuild.buildSync({
      ...BUNDLE_OPTIONS,
      entryPoints: { index: `functions/${name}.ts` },
      outdir: resolve(outdir, name),
      outExtension: { '.js': '.mjs' },
      splitting: true,
      target: 'node24',
      external: ['libsql'],
    });
  }
}

let fresh: string | undefined;

/** The folder of bundles: in a checkout built anew by each process, and in the package those that it came with. */
export function bundlesFolder(): string {
  if (!import.meta.url.endsWith('.ts')) return fileURLToPath(new URL('functions', import.meta.url));
  if (fresh === undefined) {
    const folder = mkdtempSync(join(tmpdir(), 'rotawatch-bundles-'));
    process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
    bundleFunctions(folder);
    fresh = folder;
  }
  return fresh;
}
