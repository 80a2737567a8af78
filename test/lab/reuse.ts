import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Api, Json } from './api.ts';
import { callEtcd } from './etcd.ts';
import { SHARED_FILES } from './flags.ts';
import type { Settings } from './options.ts';
import type { Replica } from './replica.ts';
import type { Rotation } from './rotation.ts';
import type { Site } from './site.ts';
import { until } from './wait.ts';

interface Baseline {
  /** Etcd's keys and values, in base64. */
  objects: Record<string, string>;
  groups: string;
  /** The files whose change would show in the next lab. */
  trustFiles: string;
  files: string[];
}

const BASELINE = 'baseline.json';
/** Beyond this it is quicker to start another apiserver. */
const MOST_OBJECTS = 3000;
const OPERATIONS_IN_TRANSACTION = 128;

/**
 * A lone apiserver is mostly a place for objects, so test files share it. Stories about a control plane depend on
 * when its processes started and on what they have counted, so any other lab is new.
 */
export function poolKind(settings: Settings): string | undefined {
  const { apiservers, schedulers, controllerManagers, audit, release, layout, keyType, namedHosts } = settings;
  const isLone = apiservers === 1 && schedulers + controllerManagers === 0;
  // 1.17.5 would take a minute to serve the next lab's certificates.
  if (!isLone || audit || release === '1.17.5') return undefined;
  return JSON.stringify(['lab', layout === 'kubeadm', keyType, namedHosts]);
}

/** Makes a pooled lab's apiserver as good as new, and has it go back to the pool when the lab stops. */
export async function shareApiserver(site: Site, apiserver: Replica, rotation: Rotation): Promise<void> {
  if (site.lease.reused) {
    // Once more, for a request that was on its way while the last lab stopped.
    await restoreBaseline(site, apiserver);
    for (const [name, certificate] of apiserver.installed) await rotation.verbs.install(apiserver, name, certificate);
  } else {
    await saveBaseline(site, apiserver);
  }
  site.onStop(() => returnToPool(site, apiserver));
}

/** Records a new apiserver's state, before the lab adds anything. */
async function saveBaseline(site: Site, apiserver: Replica): Promise<void> {
  const madeAfterReady = [
    'default/services/kubernetes',
    'kube-system/configmaps/extension-apiserver-authentication',
    'kube-public',
    'kube-node-lease',
  ];
  for (const path of madeAfterReady) await until(`${path} exists`, () => site.api('GET', `/api/v1/namespaces/${path}`));
  const baseline: Baseline = {
    objects: await readObjects(site.etcdUrl),
    groups: await groupsOf(site.api),
    trustFiles: trustFilesOf(site, apiserver),
    files: [...readdirSync(site.folder), BASELINE],
  };
  writeFileSync(join(site.folder, BASELINE), JSON.stringify(baseline));
}

/** Empties a lab's apiserver and leaves it to the next test file, unless the lab did something that would last. */
async function returnToPool(site: Site, apiserver: Replica): Promise<void> {
  const isFirstProcess = apiserver.answering && apiserver.restartCount === 0 && apiserver.revision === 1;
  apiserver.detach();
  if (!isFirstProcess || trustFilesOf(site, apiserver) !== readBaseline(site).trustFiles) return;
  const { count } = await callEtcd(site.etcdUrl, 'range', { ...REGISTRY, count_only: true });
  if (Number(count) > MOST_OBJECTS) return;
  await restoreBaseline(site, apiserver);
  await site.lease.end('keep');
}

/** Undoes every change to the objects and the folder. It writes to etcd, so no finalizer or webhook is in the way. */
async function restoreBaseline(site: Site, apiserver: Replica): Promise<void> {
  const baseline = readBaseline(site);
  const objects = await readObjects(site.etcdUrl);
  const added = Object.keys(objects).filter((key) => !(key in baseline.objects));
  const changed = Object.entries(baseline.objects).filter(([key, value]) => objects[key] !== value);
  const operations = [
    ...added.map((key) => ({ request_delete_range: { key } })),
    ...changed.map(([key, value]) => ({ request_put: { key, value } })),
  ];
  while (operations.length > 0) {
    await callEtcd(site.etcdUrl, 'txn', { success: operations.splice(0, OPERATIONS_IN_TRANSACTION) });
  }
  for (const name of readdirSync(site.folder)) {
    if (!baseline.files.includes(name)) rmSync(join(site.folder, name), { recursive: true });
  }
  const hasForgotten = async () => (await groupsOf(apiserver.api)) === baseline.groups;
  await until('the apiserver serves only its own groups', hasForgotten);
}

function readBaseline({ folder }: Site): Baseline {
  return JSON.parse(readFileSync(join(folder, BASELINE), 'utf8'));
}

function trustFilesOf({ folder }: Site, apiserver: Replica): string {
  const files = [apiserver.clientCaFile, join(folder, SHARED_FILES.frontProxyClient)];
  return files.map((file) => readFileSync(file, 'utf8')).join('');
}

async function groupsOf(api: Api): Promise<string> {
  const { groups } = await api('GET', '/apis');
  return groups.map(({ name }: Json) => name).join();
}

const REGISTRY = { key: btoa('/registry/'), range_end: btoa('/registry0') };

async function readObjects(etcdUrl: string): Promise<Record<string, string>> {
  const { kvs } = await callEtcd(etcdUrl, 'range', REGISTRY);
  return Object.fromEntries(kvs.map(({ key, value }: Json) => [key, value]));
}
