import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { type Lab, startLab } from './lab/index.ts';
import { launch, run, scratchFolder } from './lab/process.ts';
import { program } from './lab/programs.ts';

const INSTALL = ['npm', 'install', '--no-audit', '--no-fund', '--prefer-offline'];
const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const scratch = scratchFolder();
let lab: Lab;
let tarball: string;

beforeAll(async () => {
  [lab, tarball] = await Promise.all([startLab({ apiservers: 1, schedulers: 1 }), pack()]);
});
afterAll(() => Promise.all([lab?.stop(), scratch.remove()]));

async function pack() {
  if (!existsSync('dist/types')) throw new Error('Run npm run build first, as npm test does.');
  // Packing in the checkout would build again, under the feet of the other tests.
  const { scripts: _, ...withoutScripts } = manifest;
  const cwd = join(scratch.path, 'packed');
  for (const path of [...manifest.files, 'README.md']) cpSync(path, join(cwd, path), { recursive: true });
  writeFileSync(join(cwd, 'package.json'), JSON.stringify(withoutScripts));
  return join(cwd, (await run(['npm', 'pack', '--silent'], { cwd })).trim());
}

async function projectWith(name: string, dependency: string) {
  const cwd = join(scratch.path, name);
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module", "private": true }');
  await run([...INSTALL, dependency], { cwd });
  return cwd;
}

async function checkWith(cwd: string, node = process.execPath) {
  const argv = [
    node,
    'node_modules/.bin/rotawatch',
    'check',
    '--kubeconfig',
    lab.kubeconfig,
    '--state',
    'state.db',
    '--format',
    'json',
  ];
  const { code, stdout, stderr } = await launch(argv, { cwd }).exited;
  return { code, stderr, status: JSON.parse(stdout).clusters[0].status };
}

const HEALTHY = { code: 0, stderr: '', status: 'compliant' };
const examplesIn = (page: string) =>
  [...readFileSync(page, 'utf8').matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code);

test("npm pack's tarball checks a cluster on every Node, needs no CDK, and has a library and a construct with types", async () => {
  const cwd = await projectWith('tarball', tarball);

  expect(existsSync(join(cwd, 'node_modules/aws-cdk-lib'))).toBe(false);
  // The AWS SDK is bundled, so no later release of it, which would need a later Node, can be installed.
  const installed = Object.keys(JSON.parse(readFileSync(join(cwd, 'package-lock.json'), 'utf8')).packages);
  expect(installed.filter((path) => /@aws|@smithy/.test(path))).toEqual([]);
  for (const node of [
    process.execPath,
    await program('node', { version: '22' }),
    await program('node', { version: '24' }),
  ]) {
    expect(await checkWith(cwd, node)).toEqual(HEALTHY);
  }

  expect(await run([process.execPath, 'node_modules/.bin/rotawatch', 'explain', 'leader-lost'], { cwd })).toMatch(
    /lease/i,
  );

  mkdirSync(join(cwd, 'node_modules/@types'), { recursive: true });
  for (const name of ['aws-cdk-lib', 'constructs', '@types/node'].filter(
    (each) => !existsSync(join(cwd, 'node_modules', each)),
  )) {
    symlinkSync(resolve('node_modules', name), join(cwd, 'node_modules', name));
  }
  const library = examplesIn('docs/architecture.md').at(-1);
  const [construct] = examplesIn('docs/deploying.md');
  writeFileSync(
    join(cwd, 'library.ts'),
    `${library.replace("context: 'prod'", `path: '${lab.kubeconfig}'`)}\n// @ts-expect-error\nexport const wrong: number = result.status;\n`,
  );
  writeFileSync(join(cwd, 'construct.ts'), construct);
  const accounts = [{ name: 'main', id: '111122223333', region: 'us-east-1' }];
  writeFileSync(
    join(cwd, 'rotawatch.yaml'),
    JSON.stringify({ accounts, clusters: [{ name: 'prod', secretsManager: 'prod' }] }),
  );
  const strict = ['--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node'];
  await run([process.execPath, resolve('node_modules/typescript/bin/tsc'), ...strict, 'library.ts', 'construct.ts'], {
    cwd,
  });
  expect(await run([process.execPath, 'library.js'], { cwd })).toBe('compliant\n');
  await run([process.execPath, 'construct.js'], { cwd, env: { ...process.env, CDK_OUTDIR: 'out' } });
  expect(readdirSync(join(cwd, 'out')).filter((name) => name.endsWith('.template.json'))).toHaveLength(1);
}, 400_000);

test('in an empty folder with the package and the CDK, init --aws is enough for cdk synth', async () => {
  const cwd = join(scratch.path, 'deploy');
  mkdirSync(cwd);
  const locked = JSON.parse(readFileSync('package-lock.json', 'utf8')).packages;
  const cdk = ['aws-cdk', 'aws-cdk-lib', 'constructs'].map(
    (name) => `${name}@${locked[`node_modules/${name}`].version}`,
  );
  await run([...INSTALL, '--prefix', '.', tarball, ...cdk], { cwd });

  const npx = (...args: string[]) => run(['npx', '--no', '--', ...args], { cwd });
  expect(await npx('rotawatch', 'init', '--aws', '--kubeconfig', lab.kubeconfig)).not.toContain('npm install');
  await npx('cdk', 'synth', '--quiet', '--no-notices', '--no-lookups');
  const template = readFileSync(join(cwd, 'cdk.out/rotawatch-main.template.json'), 'utf8');
  expect(template).toContain('arn:aws:ssm:us-east-1:111122223333:parameter/rotawatch/');
  const assets = readdirSync(join(cwd, 'cdk.out')).filter((name) => name.startsWith('asset.'));
  expect(assets.filter((name) => existsSync(join(cwd, 'cdk.out', name, 'index.mjs')))).toHaveLength(4);
}, 400_000);

test('the package has every file that its pages link to', async () => {
  const files = (await run(['tar', '-tzf', tarball]))
    .trim()
    .split('\n')
    .map((path) => path.replace(/^package\//, ''));
  const links = files
    .filter((path) => path.endsWith('.md'))
    .flatMap((page) =>
      [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, path]) => ({
        page,
        target: join(dirname(page), path).replace(/\/$/, ''),
      })),
    );
  expect(links.length).toBeGreaterThan(20);
  const isPacked = (target: string) => files.some((path) => path === target || path.startsWith(`${target}/`));
  expect(links.filter(({ target }) => !isPacked(target))).toEqual([]);
});

test('installed from a git URL, it builds itself and checks a cluster', async () => {
  const repository = join(scratch.path, 'repository');
  const tracked = (await run(['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'])).split('\0');
  for (const path of tracked.filter((each) => existsSync(each))) cpSync(path, join(repository, path));
  const git = (...args: string[]) =>
    run(['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd: repository });
  await git('init');
  await git('add', '.');
  await git('commit', '--no-gpg-sign', '-m', 'The work tree');

  const cwd = await projectWith('git', `git+file://${repository}`);
  expect(await checkWith(cwd)).toEqual(HEALTHY);
  const { exports } = manifest;
  const entries = [exports['.'], exports['./infra']].flatMap(Object.values);
  expect(
    [...entries, 'dist/functions/check/index.mjs'].filter(
      (path) => !existsSync(join(cwd, 'node_modules/rotawatch', path)),
    ),
  ).toEqual([]);
}, 400_000);
