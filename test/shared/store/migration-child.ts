/** Makes the first commit to a store of an earlier format. It kills itself before the SQL statement with the given number. */
import Sqlite from 'libsql';
import { openStore } from '../../../shared/store/open.ts';
import { largeChange, stateOnly } from './large-cluster.ts';
import { cluster } from './samples.ts';

const [location, version, fatal] = process.argv.slice(2).map((word) => JSON.parse(word));
const { exec } = Sqlite.prototype;
let statements = 0;
Sqlite.prototype.exec = function (sql) {
  if (!/^PRAGMA (busy_timeout|synchronous)/.test(sql) && ++statements === fatal) process.kill(process.pid, 'SIGKILL');
  return exec.call(this, sql);
};

const store = await openStore(location);
await store.commit(stateOnly(largeChange(cluster('stuck'), version, { replicas: 700 })));
console.log('committed');
await store.close();
