import { acceptanceOfCertificate, acceptancesInForce } from '../../judge/accept.ts';
import { clusterNow } from '../../judge/context.ts';
import type { TrackedCertificate } from '../../judge/track/certificates.ts';
import type { IssuedLeaves, LeafHolder } from '../../model/issued-leaves.ts';
import { trustedCas, trustReading } from '../../model/issuer-bundle.ts';
import { formatInstant, type Instant } from '../../model/time.ts';
import { issuerOf, keepsItsKey, trustedIn } from './cas.ts';
import { type BundleChange, lastChangeOf } from './readers.ts';
import { newCaSigning, startsOfSigners } from './signers.ts';
import type { Blocker, CaFacts, Evidence, Step } from './steps.ts';

/**
 * What is known of the CAs that sign short-lived leaves, and of the pods that have those. A pod whose leaf was not seen
 * blocks a step until it has restarted, or until any leaf that it had before that step has ended.
 */
export function signingEvidence(seen: CaFacts): Evidence[] {
  return seen.facts.certificates.flatMap((tracked) => {
    const { issued, trust } = tracked.observation;
    if (!issued) return [];
    const { old, next } = trustedIn(trustedCas(trust) ?? [], seen.cas);
    const chains = [tracked.source?.chain ?? [], ...tracked.locations.flatMap(({ seen: held = [] }) => held)];
    if (!old && !next && !chains.some((chain) => issuerOf(chain, seen.cas))) return [];
    const leaves = withLongestLife(seen, issued);
    return [
      ...unreadRoots(seen, tracked),
      ...rootEvidence(seen, leaves, handedOutSince(seen, tracked)),
      ...(keepsItsKey(seen.cas) ? [] : reissueEvidence(seen, tracked, leaves)),
    ];
  });
}

/** A pod can ask for a longer life than the usual one. */
function withLongestLife({ cas }: CaFacts, issued: IssuedLeaves): IssuedLeaves {
  const genuine = [...issued.chains.values()].filter((chain) => issuerOf(chain, cas));
  return { ...issued, life: Math.max(issued.life, ...genuine.map(([leaf]) => leaf.notAfter - leaf.notBefore)) };
}

function unreadRoots({ facts }: CaFacts, { observation: { name, trust } }: TrackedCertificate): Evidence[] {
  const { failure, probe } = trustReading(trust) ?? {};
  if (!failure || (probe && facts.coverage.accepted.has(probe))) return [];
  const cause = `The roots that verify its leaves were not read: ${failure.cause}.`;
  const about = { subject: name, replica: null, reason: 'roots-unseen', cause } as const;
  return (['trust', 'drop'] as const).map((step) => ({ kind: 'unsettled', step, ...about }));
}

/** One blocker for each workload, whatever the number of its pods. */
function eachWorkload(
  holders: readonly LeafHolder[],
  step: Step,
  found: Pick<Blocker, 'reason' | 'cause'>,
): Evidence[] {
  const keepers = new Map(holders.map(({ keeper }) => [keeper.workload, keeper]));
  return [...keepers].map(([subject, { restart }]) => {
    return { kind: 'blocker', step, subject, replica: null, ...found, restart: restart() };
  });
}

const startedBefore = ({ keeper: { startedAt } }: LeafHolder, at: Instant): boolean =>
  startedAt !== undefined && startedAt < at;

/** Since when every server has handed out the published roots. One that reads them at start has since it started. */
function handedOutSince(seen: CaFacts, tracked: TrackedCertificate): BundleChange | undefined {
  const { id, trust } = tracked.observation;
  const { source, copies = [] } = seen.facts.observation.bundles?.find((each) => each.signingCertificate === id) ?? {};
  const location = trustReading(trust)?.value?.location;
  const change = lastChangeOf(
    [source, ...copies].find((each) => each?.location === location),
    seen.cas,
  );
  if (!change || !copies.some(({ readAt }) => readAt !== undefined)) return change;
  const lastStart = Math.max(0, ...startsOfSigners(seen, tracked).values());
  return lastStart > change.at ? { ...change, at: lastStart, what: 'the last server that signs was started' } : change;
}

/** For the pods that get the roots with each leaf. */
function rootEvidence(
  seen: CaFacts,
  { life, holders, chains }: IssuedLeaves,
  change: BundleChange | undefined,
): Evidence[] {
  if (!change || clusterNow(seen.facts) > change.at + life) return [];
  const behind = holders.filter((holder) => {
    const [leaf] = chains.get(holder.probe) ?? [];
    return holder.roots === 'with-leaf' && startedBefore(holder, change.at) && !(leaf && leaf.notBefore >= change.at);
  });
  const cause = `It gets the roots with each leaf, and may have had none since ${change.what}. Restart it, or wait until ${formatInstant(change.at + life)}.`;
  return eachWorkload(behind, change.step, { reason: 'not-restarted', cause });
}

function reissueEvidence(seen: CaFacts, tracked: TrackedCertificate, issued: IssuedLeaves): Evidence[] {
  const { cas, facts } = seen;
  const { life, holders, chains } = issued;
  const signing = newCaSigning(seen, tracked, issued);
  // While the old CA signs, a restart would not help.
  if (!signing) return [];

  const isAccepted = acceptanceOfCertificate(acceptancesInForce(facts), tracked) !== undefined;
  const unsettled = (isAccepted ? [] : signing.unseen).map((replica): Evidence => {
    const about = { subject: tracked.observation.name, replica, reason: 'signer-unseen' } as const;
    const cure =
      replica === null
        ? 'Let rotawatch reach some pods that have its leaves, or put it under accept.'
        : 'Let rotawatch reach it. Or let rotawatch read the Secret, and restart it once that has the new CA.';
    return { kind: 'unsettled', step: 'reissue', ...about, cause: 'Nothing shows which CA it signs with now.', cure };
  });
  const ofOld = holders.filter(({ probe }) => issuerOf(chains.get(probe) ?? [], cas) === 'old');
  const cause = 'It has a leaf of the old CA. It gets a new one when it restarts, or by itself before that leaf ends.';
  const shown = [...unsettled, ...eachWorkload(ofOld, 'reissue', { reason: 'issued-by-old-ca', cause })];
  const endsAt = signing.from + life;
  if (clusterNow(facts) > endsAt) return shown;

  const named = new Set(ofOld.map(({ keeper }) => keeper.workload));
  const mayHaveOld = ({ roots }: LeafHolder): boolean => typeof roots === 'string' || trustedIn(roots, cas).old;
  const inDoubt = holders.filter(
    (holder) =>
      !chains.has(holder.probe) &&
      !named.has(holder.keeper.workload) &&
      startedBefore(holder, signing.from) &&
      mayHaveOld(holder),
  );
  const doubt = `It may have started before the new CA signed, and its leaf was not seen. Restart it, or keep one ca --wait running until ${formatInstant(endsAt)}.`;
  return [...shown, ...eachWorkload(inDoubt, 'reissue', { reason: 'not-restarted', cause: doubt })];
}
