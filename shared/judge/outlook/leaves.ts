import { type Certificate, covers, mayBeUsedAs, shortFingerprint } from '../../model/certificate.ts';
import type { HistoryEvent } from '../../model/history.ts';
import { type EntryOutlook, type LeafMemory, type Purposes, seenRenewal } from '../../model/outlook.ts';
import type { TrackedCertificate, TrackedEntry } from '../track/certificates.ts';

type Change = Extract<HistoryEvent, { type: 'rotation' | 'renewal' }>;

/** Remembers what each of an entry's leaves is for, and compares a new one with its predecessor. */
export function rememberLeaves(
  groups: TrackedEntry['groups'],
  changes: readonly Change[],
  before: Record<string, LeafMemory> = {},
): EntryOutlook['leaves'] {
  const [first] = groups;
  const { expected } = first.observation;
  const isNeverCompared = expected.from === 'per-replica' && ['csr', 'process-start'].includes(expected.origin);
  if (isNeverCompared) return undefined;

  const { current } = first.memory;
  const held = groups.flatMap(({ locations }) => locations.flatMap((location) => location.held));
  const chains = groups.flatMap(({ source, locations }) => [source?.chain, ...locations.flatMap(({ seen }) => seen)]);
  const seen = new Map(chains.flatMap((chain) => (chain ? [[chain[0].sha256, chain[0]]] : [])));
  const leaves = (current ? [current] : held).map((ref): [string, LeafMemory] => {
    const leaf = seen.get(ref.sha256);
    const known = { ...before[shortFingerprint(ref)], ...(leaf && purposesOf(leaf)) };
    const change = changes.find(({ from, to }) => to.sha256 === ref.sha256 && from?.sha256 !== ref.sha256);
    if (!change?.from) return [shortFingerprint(ref), known];
    const { from, to, when } = change;
    const lacking = leaf && lackedBy(first, leaf, before[shortFingerprint(from)] ?? {});
    const loss = lacking && { ...lacking, at: when.latest, from };
    return [shortFingerprint(ref), { ...known, renewal: seenRenewal(from, to, when), loss }];
  });
  return leaves.length > 0 ? Object.fromEntries(leaves) : undefined;
}

function purposesOf({ usages, dnsNames, ipAddresses }: Certificate): Purposes {
  return { usages, names: [...dnsNames, ...ipAddresses] };
}

function lackedBy(
  { basis, observation }: TrackedCertificate,
  leaf: Certificate,
  { usages = [], names = [] }: Partial<Purposes>,
): Required<Purposes> | undefined {
  const lostNames = names.filter((name) => !covers(leaf, name));
  const lost = { usages: usages.filter((usage) => !mayBeUsedAs(leaf, usage)), names: lostNames };
  // With no source, a leaf for other names altogether is no renewal: a controller's placeholder may have been there.
  const isUnrelated = basis !== 'source' && names.length > 0 && lostNames.length === names.length;
  // A pod that makes its own names its address, which changes.
  const isPodsOwn = basis === 'none' && observation.membership === 'transient';
  return lost.usages.length + lostNames.length > 0 && !isUnrelated && !isPodsOwn ? lost : undefined;
}
