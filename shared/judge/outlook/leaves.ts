import {
  type Certificate,
  type CertificateRef,
  covers,
  mayBeUsedAs,
  shortFingerprint,
} from '../../model/certificate.ts';
import type { Between, HistoryEvent } from '../../model/history.ts';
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
  const hasKnownRenewer = groups.some(({ observation: { renewer } }) =>
    ['cert-manager', 'provider'].includes(renewer.kind),
  );
  const leaves = (current ? [current] : held).map((ref): [string, LeafMemory] => {
    const leaf = seen.get(ref.sha256);
    const known = { ...before[shortFingerprint(ref)], ...(leaf && purposesOf(leaf)) };
    const change = changes.find(({ from, to }) => to.sha256 === ref.sha256 && from?.sha256 !== ref.sha256);
    const memory =
      change?.from && leaf ? { ...known, ...compared(first, leaf, { ...change, from: change.from }, before) } : known;
    // A renewal by a known renewer says nothing of what happens once that renewer is gone.
    return [shortFingerprint(ref), hasKnownRenewer ? { ...memory, renewal: undefined } : memory];
  });
  return leaves.length > 0 ? Object.fromEntries(leaves) : undefined;
}

function purposesOf({ usages, dnsNames, ipAddresses }: Certificate): Purposes {
  return { usages, names: [...dnsNames, ...ipAddresses] };
}

function compared(
  { basis, observation }: TrackedCertificate,
  leaf: Certificate,
  { from, when }: { from: CertificateRef; when: Between },
  before: Record<string, LeafMemory>,
): Pick<LeafMemory, 'renewal' | 'loss'> {
  const { usages = [], names = [] } = before[shortFingerprint(from)] ?? {};
  const lost = {
    usages: usages.filter((usage) => !mayBeUsedAs(leaf, usage)),
    names: names.filter((name) => !covers(leaf, name)),
  };
  const keepsNoName = names.length > 0 && lost.names.length === names.length;
  // Where a host must have its name, or no source is known, the predecessor was then a placeholder or a mistake.
  const replacesWrongOne = keepsNoName && (observation.mustHaveName || basis !== 'source');
  // A pod that makes its own names its address, which changes.
  const isPodsOwn = basis === 'none' && observation.membership === 'transient';
  const isLoss = lost.usages.length + lost.names.length > 0 && !replacesWrongOne && !isPodsOwn;
  return {
    renewal: keepsNoName ? undefined : seenRenewal(from, leaf, when),
    loss: isLoss ? { ...lost, at: when.latest, from } : undefined,
  };
}
