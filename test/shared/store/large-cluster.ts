import type { ClusterIdentity } from '../../../shared/model/cluster.ts';
import type { Commit } from '../../../shared/store/store.ts';
import { change, hash, notice, T0 } from './samples.ts';

const facts = (seed: string) => ({
  serial: hash(`serial ${seed}`).slice(0, 32),
  sha256: hash(seed),
  notBefore: new Date(T0).toISOString(),
  notAfter: new Date(T0 + Number.parseInt(hash(seed).slice(0, 8), 16)).toISOString(),
});

/**
 * The first check of a made-up cluster, in which every replica has a certificate of its own: an event for each replica,
 * and a notice for each 300 of them. `renewed` tells which certificates differ from the usual ones, and how.
 */
export function largeChange(
  identity: ClusterIdentity,
  version: number,
  { certificates = 1, replicas = 3000, renewed = (_replica: number): string => '' } = {},
): Required<Commit> {
  const groups = Array.from({ length: certificates }, (_, certificate) =>
    Array.from({ length: replicas }, (_, index) => {
      const replica = `ip-10-${certificate}-${index}.ec2.internal`;
      return { replica, ...facts(replica + renewed(index)), stale: false };
    }),
  );
  const served = groups.flat();
  const notices = Array.from({ length: Math.ceil(served.length / 300) }, (_, index) => {
    const listed = served.slice(index * 300, (index + 1) * 300);
    const seen = listed.map(({ replica, serial, sha256 }) => ({ holder: replica, serial, sha256, stale: true }));
    return notice(`n${version}-${index}`, { replicas: listed.map(({ replica }) => replica), seen });
  });
  const commit = change(identity, version, notices);
  const view = groups.map((group, index) => ({ name: `c${index}`, component: 'kubelet', served: group }));
  const remembered = groups.map((group, index) => [
    `c${index}`,
    { holders: Object.fromEntries(group.map(({ replica, ...held }) => [replica, { held: [held] }])) },
  ]);
  const events = served.map(({ replica, ...to }) => ({ type: 'held', holder: replica, from: [], to: [to] }));
  Object.assign(commit.state.view, { certificates: view });
  Object.assign(commit.state, { memory: { certificates: Object.fromEntries(remembered) } });
  Object.assign(commit.history, { events });
  return commit;
}

/** The same commit with nothing but its head and state. */
export const stateOnly = ({ key, head, state }: Commit): Commit => ({ key, head, state });

/** Compares large values far faster than `toEqual`, and prints less when they differ. */
export const digest = (value: unknown) => hash(JSON.stringify(value));
