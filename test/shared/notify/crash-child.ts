/** One check and one drain, as the command line makes them. Prints the outcome and the number of steps. */
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { accessOpener } from '../../../shared/access/open.ts';
import { checkCluster } from '../../../shared/check.ts';
import type { ClusterSpec } from '../../../shared/model/cluster.ts';
import type { NotifyConfig } from '../../../shared/model/notify-config.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { openStore, type StoreLocation } from '../../../shared/store/open.ts';

export interface Job {
  spec: ClusterSpec;
  location: StoreLocation;
  notify: Partial<NotifyConfig>;
  /** A step is the start or the end of a call to the store or a channel. */
  kill?: { step: number; afterMs: number };
  /** A URL that is fetched after the state is read, and that answers when the check may go on. */
  barrier?: string;
  /** Moves the drain's clock, past a dead holder's lease. */
  later?: number;
}

const { spec, location, notify, kill, barrier, later = 0 }: Job = JSON.parse(process.argv[2]);

// The signal comes from a thread of its own, so it can land inside a call that blocks this one, such as a COMMIT.
const KILLER = `const { workerData: { trigger, afterMs }, parentPort } = require('node:worker_threads');
  parentPort.postMessage('ready');
  Atomics.wait(trigger, 0, 0);
  Atomics.wait(trigger, 1, 0, afterMs);
  process.kill(process.pid, 'SIGKILL');`;
const trigger = new Int32Array(new SharedArrayBuffer(8));
if (kill) await once(new Worker(KILLER, { eval: true, workerData: { trigger, afterMs: kill.afterMs } }), 'message');

let steps = 0;
function step() {
  if (steps++ !== kill?.step) return;
  Atomics.store(trigger, 0, 1);
  Atomics.notify(trigger, 0);
}

const stepping =
  (call) =>
  async (...values) => {
    step();
    const result = await call(...values);
    step();
    return result;
  };

const opened = await stepping(openStore)(location);
const store = Object.fromEntries(Object.entries(opened).map(([name, call]) => [name, stepping(call)]));
const channels = channelsFor(notify).map((channel) => ({ ...channel, send: stepping(channel.send) }));

const open = accessOpener({ allowLocal: true });
let waited: Promise<unknown> | undefined;
async function load(key: string) {
  const stored = await store.load(key);
  if (barrier) waited ??= fetch(barrier);
  await waited;
  return stored;
}

const { outcome } = await checkCluster(spec, { store: { ...store, load }, openAccess: open });
await drainOutbox(store, channels, { clock: () => Date.now() + later });
await store.close();
// A run with fewer steps than that is killed at its end.
while (kill && steps <= kill.step) step();
console.log(JSON.stringify({ outcome, steps }));
