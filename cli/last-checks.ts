import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { OpenAccess } from '../shared/access/access.ts';
import { claimRecords } from '../shared/fleet/claims.ts';
import type { Configuration } from '../shared/fleet/owner.ts';
import type { ClusterSpec } from '../shared/model/cluster.ts';
import { InputError, messageOf } from '../shared/model/errors.ts';
import { printable } from '../shared/model/text.ts';
import { defaultStateFile, openStore } from '../shared/store/open.ts';
import type { ClusterSnapshot } from '../shared/store/store.ts';
import { say } from './output.ts';

/** For each cluster, in order, the record by which its next check would judge it. It writes nothing. */
export async function lastChecks(
  clusters: readonly ClusterSpec[],
  { config, file }: Configuration,
  { state, openAccess }: { state?: string; openAccess: OpenAccess },
): Promise<(ClusterSnapshot | undefined)[]> {
  const path = state ? resolve(state) : (config.state ?? defaultStateFile());
  if (!state && !existsSync(path)) return [];
  try {
    const store = await openStore({ file: path }, { readOnly: true });
    try {
      const claimant = { config, file, openAccess, store, isTrial: true };
      const claims = await claimRecords(clusters, await store.fleet(), claimant);
      return await Promise.all(claims.map(({ spec, use }) => (use === 'restart' ? undefined : store.load(spec.key))));
    } finally {
      await store.close();
    }
  } catch (error) {
    if (state) throw new InputError(messageOf(error));
    // It may be a service's, which only its user can read.
    say(`What earlier checks saw is left out, since ${printable(path)} cannot be read: ${messageOf(error)}`);
    return [];
  }
}
