import type { Certificate } from '../../model/certificate.ts';
import { hasOrigin, type ServerGroup } from '../../model/entry.ts';
import { isServiceCaName } from '../../model/issuer-bundle.ts';
import type { Observation } from '../../model/observation.ts';
import type { RenewerResult } from '../../model/result.ts';
import { isMadeByClientGo } from '../unverified.ts';

/** Who renews an entry. Where its leaves differ in that, as kubelets' can, it is the one that is least to be relied on. */
export function renewerOfEntry(
  observation: Observation,
  groups: readonly [ServerGroup, ...ServerGroup[]],
  leaves: readonly Certificate[],
): RenewerResult {
  const ofLeaves = leaves.map((leaf) => renewerOfLeaf(observation, groups, leaf));
  const [first = renewerOfLeaf(observation, groups, undefined)] = ofLeaves;
  // The source's leaf comes first, and is the one that will be renewed.
  if (groups[0].expected.from === 'source') return first;
  return ofLeaves.find(({ kind }) => kind === 'self-made' || kind === 'unknown') ?? first;
}

/** What a discoverer has read of a renewer comes first. Then the leaf's own names can show who made it. */
export function renewerOfLeaf(
  { profile }: Observation,
  groups: readonly [ServerGroup, ...ServerGroup[]],
  leaf: Certificate | undefined,
): RenewerResult {
  for (const { renewer } of groups) {
    if (renewer.kind === 'cert-manager')
      return { kind: renewer.kind, name: `${renewer.certificate.namespace}/${renewer.certificate.name}` };
  }
  for (const { renewer } of groups)
    if (renewer.kind === 'add-on' || renewer.kind === 'provider') return { kind: renewer.kind, name: renewer.name };

  const [first] = groups;
  const isInSecret = first.expected.from === 'source';
  if (hasOrigin(first, 'process-start') || (leaf && !isInSecret && isMadeByClientGo(leaf)))
    return { kind: 'self-made' };
  if (leaf && hasOrigin(first, 'csr') && leaf.commonName?.startsWith('system:node:')) return { kind: 'kubelet' };
  if (groups.some(({ renewer }) => renewer.kind === 'distribution'))
    return { kind: 'distribution', name: profile === 'generic' || profile === 'none' ? undefined : profile };
  if (leaf && isServiceCaName(leaf.issuer)) return { kind: 'add-on', name: 'service-ca' };
  return { kind: 'unknown' };
}
