import type { Certificate } from '../../model/certificate.ts';
import { type CertificateEntry, hasOrigin } from '../../model/entry.ts';
import type { Observation } from '../../model/observation.ts';
import { renewerOfLeaf } from '../track/renewers.ts';

/** What happens to a leaf, and to its CAs, if nobody acts. */
export type Renewal =
  | { by: 'known'; renewsCas: boolean }
  /** Something may renew it that rotawatch does not know. */
  | { by: 'unknown' }
  | { by: 'nobody'; why: string };

export function renewalOf(observation: Observation, { servers }: CertificateEntry, leaf: Certificate): Renewal {
  const { kind } = renewerOfLeaf(observation, servers, leaf);
  const renews = observation.lifetimes?.renews;
  const byDistribution: Renewal = { by: 'known', renewsCas: renews === 'leaves-and-cas' };
  if (kind === 'kubelet') return byDistribution;
  if (hasOrigin(servers[0], 'csr'))
    return { by: 'nobody', why: 'The kubelet did not get it by a CSR, and so does not ask for a new one.' };
  switch (kind) {
    case 'self-made':
      return { by: 'nobody', why: 'The process made it for itself, and makes no new one while it runs.' };
    case 'distribution':
      return renews ? byDistribution : { by: 'unknown' };
    case 'cert-manager':
      return servers.some(({ renewer }) => renewer.kind === 'cert-manager' && renewer.renewalIsOff)
        ? { by: 'nobody', why: 'Its Certificate has the renewal policy Disabled.' }
        : { by: 'known', renewsCas: false };
    case 'add-on':
    case 'provider':
      return { by: 'known', renewsCas: kind === 'add-on' };
    case 'unknown':
      return { by: 'unknown' };
  }
}
