import { register } from 'tsx/esm/api';

/** Makes the folder and the pool that the files of one run share. Jest calls this before it starts its workers. */
export default async function setUp() {
  const loader = register({ namespace: 'pool' });
  const { scratchFolder } = await loader.import('../lab/process.ts', import.meta.url);
  const { startPool } = await loader.import('../lab/pool/server.ts', import.meta.url);
  await loader.unregister();
  const folder = scratchFolder();
  const stopPool = await startPool(folder.path);
  process.env.ROTAWATCH_TEST_RUN = folder.path;
  globalThis.endTestRun = () => stopPool().then(folder.remove);
}
