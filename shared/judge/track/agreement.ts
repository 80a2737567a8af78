import { type CertificateEntry, type ServerGroup, sharingOf } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import type { CertificateMemory } from '../../model/memory.ts';
import type { CertificateLocation } from './certificate-locations.ts';
import { locationsIn } from './rotations.ts';

const awaitsAgreement = (group: ServerGroup): boolean => sharingOf(group) === 'peers-once-agreed';

/** The last leaf that two replicas were seen with, at once or one after the other. Nothing while each has its own. */
export function agreementOf(
  { servers }: CertificateEntry,
  locations: readonly CertificateLocation[],
  before: CertificateMemory | undefined,
): string | undefined {
  if (!servers.some(awaitsAgreement)) return undefined;
  const isReplica = ({ stage, sampled }: Pick<CertificateLocation, 'stage' | 'sampled'>): boolean =>
    stage === 'replica' && !sampled;
  const replicas = locations.filter(isReplica);
  const holdings = [...replicas, ...(before ? locationsIn(before).filter(isReplica) : [])].flatMap(({ name, held }) =>
    held.map(({ sha256 }) => ({ name, sha256 })),
  );
  const inUse = new Set(replicas.flatMap(({ held }) => held.map(({ sha256 }) => sha256)));
  const shared = [...groupBy(holdings, ({ sha256 }) => sha256)]
    .filter(([sha256, [first, ...others]]) => inUse.has(sha256) && others.some(({ name }) => name !== first.name))
    .map(([sha256]) => sha256);
  const known = before?.agreedOn;
  if (known !== undefined && shared.includes(known)) return known;
  if (shared.length > 0) return shared.sort()[0];

  // An upgrade can end the sharing. Then the workload has only new pods, and each came with a leaf of its own.
  const cameWithItsOwn = ({ changeStamp, held }: CertificateLocation): boolean =>
    changeStamp === undefined && held.every(({ sha256 }) => sha256 !== known);
  const hasSeveral = new Set(replicas.map(({ name }) => name)).size > 1;
  return hasSeveral && replicas.every(cameWithItsOwn) ? undefined : known;
}

/** The rest of the judge knows only `peers` and `none`. */
export function withSharingDecided(entry: CertificateEntry, hasAgreed: boolean): CertificateEntry {
  if (!entry.servers.some(awaitsAgreement)) return entry;
  const sharing = hasAgreed ? 'peers' : 'none';
  const servers = entry.servers.map((group): ServerGroup => {
    if (!awaitsAgreement(group)) return group;
    const { expected } = group;
    return { ...group, expected: expected.from === 'source' ? { ...expected, otherwise: sharing } : { from: sharing } };
  });
  return { ...entry, servers: servers as CertificateEntry['servers'] };
}
