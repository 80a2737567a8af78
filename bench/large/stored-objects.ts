import { once } from 'node:events';
import { Agent, get } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { chunk } from 'es-toolkit/array/chunk';
import pLimit from 'p-limit';
import type { Json } from '../../test/lab/api.ts';
import { callEtcd } from '../../test/lab/etcd.ts';
import type { Lab } from '../../test/lab/index.ts';
import { corePath } from '../../test/lab/objects.ts';
import { LOOPBACK } from '../../test/lab/ports.ts';
import { ensure } from '../measure.ts';

/** etcd takes at most 1.5 MB in a request. */
const OBJECTS_IN_TRANSACTION = 50;
const TRANSACTIONS_AT_ONCE = 4;

/** Writes to etcd. Validating large objects and tracking their fields would take an apiserver many minutes. */
async function put({ etcdUrl }: Lab, values: [key: string, value: string | Buffer][]): Promise<void> {
  const success = values.map(([key, value]) => ({
    request_put: { key: btoa(`/registry/${key}`), value: Buffer.from(value).toString('base64') },
  }));
  await callEtcd(etcdUrl, 'txn', { success });
}

export function storeDefinition(lab: Lab, definition: Json): Promise<void> {
  const key = `apiextensions.k8s.io/customresourcedefinitions/${definition.metadata.name}`;
  return put(lab, [[key, JSON.stringify(definition)]]);
}

export function storePods(lab: Lab, pods: readonly Json[]): Promise<void> {
  return storeObjects(lab, pods, ({ metadata }) => ({
    key: `pods/${metadata.namespace}/${metadata.name}`,
    path: corePath('pods', metadata),
  }));
}

export function storeNodes(lab: Lab, nodes: readonly Json[]): Promise<void> {
  return storeObjects(lab, nodes, ({ metadata: { name } }) => ({
    key: `minions/${name}`,
    path: `/api/v1/nodes/${name}`,
  }));
}

/** An apiserver also reads JSON from etcd, but slowly. So each object is stored again, in the apiserver's own encoding. */
async function storeObjects(
  lab: Lab,
  objects: readonly Json[],
  placeOf: (object: Json) => { key: string; path: string },
): Promise<void> {
  const { port, admin } = lab.apiserver(0);
  const agent = new Agent({
    keepAlive: true,
    maxSockets: 8,
    cert: admin.cert,
    key: admin.key,
    rejectUnauthorized: false,
  });
  async function encoded(object: Json): Promise<[string, Buffer]> {
    const headers = { accept: 'application/vnd.kubernetes.protobuf' };
    const { key, path } = placeOf(object);
    const [reply] = await once(get({ host: LOOPBACK, port, path, headers, agent }), 'response');
    const content = await buffer(reply);
    ensure(reply.statusCode === 200, `${path} answered ${reply.statusCode}: ${content}`);
    return [key, content];
  }
  await pLimit(TRANSACTIONS_AT_ONCE).map(chunk(objects, OBJECTS_IN_TRANSACTION), async (batch) => {
    await put(
      lab,
      batch.map((object) => [placeOf(object).key, JSON.stringify(object)]),
    );
    await put(lab, await Promise.all(batch.map(encoded)));
  });
  agent.destroy();
}
