import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { accessOpener } from '../../../shared/access/open.ts';
import { checkCluster } from '../../../shared/check.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { openStore } from '../../../shared/store/open.ts';
import { FORMAT_VERSION } from '../../../shared/store/store.ts';
import { type Moto, startMoto } from '../../lab/moto.ts';
import { scratchFolder } from '../../lab/process.ts';
import { createTopic, subscribe } from '../notify/topic.ts';
import { restoreDatabase, restoreTable } from './restore.ts';
import { collect } from './samples.ts';
import { type SmallCluster, startSmallCluster } from './small-cluster.ts';

const scratch = scratchFolder();
let moto: Moto;
let cluster: SmallCluster;
beforeAll(async () => {
  [moto, cluster] = await Promise.all([startMoto(), startSmallCluster(scratch.path)]);
  Object.assign(process.env, moto.env);
});
afterAll(() => Promise.all([moto.stop(), cluster.stop(), scratch.remove()]));

describe.each(Array.from({ length: FORMAT_VERSION }, (_, index) => index + 1))('format %d', (format) => {
  test.each([
    ['database', async () => restoreDatabase(format, scratch.path)],
    ['table export', () => restoreTable(format, moto)],
  ])('the %s opens, and its finding goes on to resolve under the same id', async (_, restore) => {
    const store = await openStore(await restore());
    expect((await store.fleet()).map(({ name }) => name)).toEqual(['healthy', 'stuck']);
    expect(await store.silences(0)).toMatchObject([{ id: 's1', clusters: ['healthy'] }]);
    expect((await store.load('healthy'))?.head).toMatchObject({ version: 2, status: 'compliant' });
    const before = await store.load('stuck');
    expect((await store.loadSummary('stuck'))?.view.findings).toEqual(before?.state.view.findings);
    const history = await collect(store.history('stuck', 0, Infinity));
    expect(history.flatMap(({ events }) => events)).toContainEqual(expect.objectContaining({ change: 'firing' }));

    const sns = await createTopic(moto);
    const heard = await subscribe(moto, sns);
    await checkCluster(cluster.spec('stuck'), { store, openAccess: accessOpener({ allowLocal: true }) });
    await drainOutbox(store, channelsFor({ sns }));
    const findingId = before?.state.view.findings[0].id;
    expect((await heard()).map(({ attributes }) => attributes)).toMatchObject([
      { kind: 'firing', findingId },
      { kind: 'resolved', findingId },
    ]);
    await store.close();
  });
});
