import type { Certificate } from '../../model/certificate.ts';
import { declaredSource, hasOrigin, type ServerGroup } from '../../model/entry.ts';
import { isServiceCaName } from '../../model/issuer-bundle.ts';
import type { Observation } from '../../model/observation.ts';
import type { RenewerResult } from '../../model/result.ts';
import { isIssuedByAddOn } from '../overdue.ts';
import { isMadeByClientGo } from '../unverified.ts';

/** Programs that make a CA for themselves, and renew it and its leaves. `part` is in that CA's name. */
const OWN_ISSUERS = [
  { name: "cert-manager's webhook", part: 'CN=cert-manager-webhook-ca' },
  { name: "Vault's injector", part: 'CN=Agent Inject CA' },
  { name: 'Knative', part: 'O=knative.dev' },
];

const hasPart = (name: string, part: string): boolean => name.split(', ').includes(part);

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
  const life = leaf ? leaf.notAfter - leaf.notBefore : 0;
  const isOfPublicCa = leaf?.hasCtTimestamps === true;
  for (const { renewer } of groups)
    if (renewer.kind === 'provider' || (renewer.kind === 'add-on' && !isOfPublicCa && isIssuedByAddOn(renewer, life)))
      return { kind: renewer.kind, name: renewer.name };

  const [first] = groups;
  const isInSecret = first.expected.from === 'source';
  if (hasOrigin(first, 'process-start') || (leaf && !isInSecret && isMadeByClientGo(leaf)))
    return { kind: 'self-made' };
  if (leaf && hasOrigin(first, 'csr') && leaf.commonName?.startsWith('system:node:')) return { kind: 'kubelet' };
  if (groups.some(({ renewer }) => renewer.kind === 'distribution'))
    return { kind: 'distribution', name: profile === 'generic' || profile === 'none' ? undefined : profile };
  const issuer = leaf?.issuer ?? '';
  // Only ACM puts one of Amazon's certificates on a balancer. Where AWS was read, it has said whether it renews this one.
  const isAcms = first.arrival === 'provider' && !declaredSource(first)?.chain.value && hasPart(issuer, 'O=Amazon');
  if (isAcms) return { kind: 'provider', name: 'ACM' };
  const name = isServiceCaName(issuer) ? 'service-ca' : OWN_ISSUERS.find(({ part }) => hasPart(issuer, part))?.name;
  return name ? { kind: 'add-on', name } : { kind: 'unknown' };
}
