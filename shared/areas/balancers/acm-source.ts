import type { ChosenSource } from '../../discover/workload.ts';
import type { Certificate, Chain } from '../../model/certificate.ts';
import { fromSource, type OtherSource } from '../../model/entry.ts';
import type { AcmCertificate } from '../../model/load-balancer.ts';
import type { ProbeId } from '../../model/probe.ts';
import type { ProviderRenewer, Renewer } from '../../model/renewer.ts';
import { byText, someOf } from '../../model/text.ts';
import { DAY } from '../../model/time.ts';
import { renewRemedy } from './remedies.ts';

export type Candidates = readonly [AcmCertificate, ...AcmCertificate[]];

function longestFirst(a: AcmCertificate, b: AcmCertificate): number {
  return b.chain[0].notAfter - a.chain[0].notAfter || byText(a.arn, b.arn);
}

/** The one that a balancer's addresses serve. If they differ, the one that lasts longest. */
export function servedOf(candidates: Candidates, served: readonly Certificate[]): AcmCertificate | undefined {
  return candidates.toSorted(longestFirst).find(({ chain }) => served.some(({ sha256 }) => sha256 === chain[0].sha256));
}

/**
 * Of the certificates that cover a name, follows the one that the balancer has chosen, and else the unrevoked one that
 * lasts longest. `others` are the further sources that are right for it.
 */
export function chooseSource(
  candidates: Candidates,
  servedArn: string | undefined,
  { probe, others }: { probe: ProbeId; others: readonly OtherSource[] },
): ChosenSource {
  const rankOf = ({ arn, status }: AcmCertificate): number => (arn === servedArn ? 0 : status === 'REVOKED' ? 2 : 1);
  const [chosen = candidates[0], ...rest] = candidates.toSorted((a, b) => rankOf(a) - rankOf(b) || longestFirst(a, b));
  const { arn, type, chain, changedAt } = chosen;
  // AWS changes which cross-signed roots it sends above its own intermediate, with no new leaf.
  const value = type === 'public' ? (chain.slice(0, 2) as Chain) : chain;
  const name = arn.slice(arn.lastIndexOf('/') + 1);
  const rivals = rest.map(({ chain: [leaf] }): OtherSource => ({ kind: 'read', leaf }));
  return {
    expected: fromSource({ location: arn, name, chain: { probe, value }, writtenAt: changedAt }),
    binding: { kind: 'declared', otherSources: [...rivals, ...others] },
    renewer: renewerOf(chosen),
    remedies: { renew: renewRemedy(chosen) },
  };
}

/** ACM documents its schedule for its usual lifetimes, of which these are just short. */
const SCHEDULES = {
  public: { leastLife: 190 * DAY, leftAtRenewal: 45 * DAY },
  private: { leastLife: 360 * DAY, leftAtRenewal: 60 * DAY },
};

function renewerOf(certificate: AcmCertificate): Renewer {
  const { type, chain } = certificate;
  if (type === 'imported') return { kind: 'unknown' };
  const { leastLife, leftAtRenewal } = SCHEDULES[type];
  const hasUsualLife = chain[0].notAfter - chain[0].notBefore >= leastLife;
  return { kind: 'provider', name: 'ACM', ...(hasUsualLife && { leftAtRenewal }), obstacle: obstacleOf(certificate) };
}

function obstacleOf({ renewal, changedAt = 0 }: AcmCertificate): ProviderRenewer['obstacle'] {
  if (!renewal) return undefined;
  const { status, reason, updatedAt: since, unvalidated } = renewal;
  const isOfFormerLeaf = since !== undefined && since < changedAt;
  if (isOfFormerLeaf) return undefined;
  const names = someOf(unvalidated.map(({ name }) => name));
  const why = reason ? ` (${reason})` : '';
  if (status === 'FAILED') return { state: 'failed', since, says: `ACM has failed to renew it${why}` };
  if (status !== 'PENDING_VALIDATION') return undefined;
  return {
    state: 'waiting',
    since,
    says: `its renewal by ACM waits for the validation of ${names || 'its names'}${why}`,
  };
}
