import { clusterNow } from '../../judge/context.ts';
import type { TrackedCertificate } from '../../judge/track/certificates.ts';
import { declaredSource } from '../../model/entry.ts';
import type { IssuedLeaves, LeafHolder } from '../../model/issued-leaves.ts';
import type { ServedChains } from '../../model/observation.ts';
import { formatInstant, type Instant, MINUTE, SECOND } from '../../model/time.ts';
import { issuerOf, keepsItsKey, trustedIn } from './cas.ts';
import { type BundleChange, lastChangeOf } from './readers.ts';
import { type Blocker, blocker, type CaFacts, type Evidence } from './steps.ts';

/** A kubelet takes up to this long to update a mounted Secret. An issuer starts a leaf at most this early. */
const SLACK = 2 * MINUTE;

/**
 * What is known of the CAs that sign short-lived leaves, and of the pods that have those. Few pods are asked. Each of the
 * others blocks a step until it has restarted, or until any leaf that it had before that step has ended.
 */
export function signingEvidence(seen: CaFacts): Evidence[] {
  return seen.facts.certificates.flatMap((tracked) => {
    const { id, issued, trust } = tracked.observation;
    if (!issued) return [];
    const roots = typeof trust === 'object' ? trust : undefined;
    const { old, next } = trustedIn(roots?.value?.certificates ?? [], seen.cas);
    const chains = [tracked.source?.chain ?? [], ...tracked.locations.flatMap(({ seen: held = [] }) => held)];
    if (!old && !next && !chains.some((chain) => issuerOf(chain, seen.cas))) return [];
    const bundle = seen.facts.observation.bundles?.find(({ signingCertificate }) => signingCertificate === id);
    // What the pods get is what is published, which may be a copy of the bundle's source.
    const published = [bundle?.source, ...(bundle?.copies ?? [])].find(
      (each) => each?.location === roots?.value?.location,
    );
    return [
      ...unreadRoots(seen, tracked),
      ...rootEvidence(seen, issued, lastChangeOf(published, seen.cas)),
      ...(keepsItsKey(seen.cas) ? [] : reissueEvidence(seen, tracked, issued)),
    ];
  });
}

function unreadRoots({ facts }: CaFacts, { observation: { name, trust } }: TrackedCertificate): Evidence[] {
  const { failure, probe } = typeof trust === 'object' ? trust : {};
  if (!failure || (probe && facts.coverage.accepted.has(probe))) return [];
  const cause = `The roots that verify its leaves were not read: ${failure.cause}.`;
  const about = { subject: name, replica: null, reason: 'roots-unseen', cause } as const;
  return (['trust', 'drop'] as const).map((step) => ({ kind: 'unsettled', step, ...about }));
}

/** One blocker for each workload, whatever the number of its pods. */
function eachWorkload(holders: readonly LeafHolder[], found: Pick<Blocker, 'reason' | 'cause'>): Blocker[] {
  const keepers = new Map(holders.map(({ keeper }) => [keeper.workload, keeper]));
  return [...keepers].map(([subject, { restart }]) => ({
    subject,
    replica: null,
    ...found,
    restart: restart(),
  }));
}

const startedBefore = ({ keeper: { startedAt } }: LeafHolder, at: Instant): boolean =>
  startedAt !== undefined && startedAt < at;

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
  const blockers = eachWorkload(behind, { reason: 'not-restarted', cause });
  return blockers.map((each) => ({ ...each, kind: 'blocker', step: change.step }));
}

function reissueEvidence(seen: CaFacts, tracked: TrackedCertificate, issued: IssuedLeaves): Evidence[] {
  const { cas, facts } = seen;
  const { life, holders, chains } = issued;
  const issuerAt = ({ probe }: LeafHolder) => issuerOf(chains.get(probe) ?? [], cas);
  const cause = 'It has a leaf of the old CA. It gets a new one when it restarts, or within a day by itself.';
  const ofOld = holders.filter((holder) => issuerAt(holder) === 'old');
  const shown = eachWorkload(ofOld, { reason: 'issued-by-old-ca', cause }).map((each) =>
    blocker({ ...each, reason: 'issued-by-old-ca' }),
  );
  const { served, name } = tracked.observation;
  // While the old CA signs, a restart would not help.
  if (oldCaSigns(seen, tracked, issued)) return [];

  const changedAt = changeTimeOf(seen, tracked, issued);
  const times = served.map((signer) => signsWithNewFrom(seen, tracked, signer, changedAt));
  const isAccepted = ({ answers }: ServedChains): boolean => facts.coverage.accepted.has(answers.probe);
  const unseen = served.filter(
    (signer, index) => times[index] === undefined && !signer.answers.value && !isAccepted(signer),
  );
  const unsettled = (served.length > 0 ? unseen.map((signer) => signer.name) : [null]).map((replica): Evidence => {
    const why = 'Nothing shows which CA it signs with now.';
    const cure = 'Let rotawatch reach it. Or let rotawatch read the Secret, and restart it once that has the new CA.';
    return { kind: 'unsettled', step: 'reissue', subject: name, replica, reason: 'signer-unseen', cause: why, cure };
  });
  const from = Math.max(...times.map((time) => time ?? changedAt ?? 0), 0);
  if (clusterNow(facts) > from + life) return [...shown, ...unsettled];

  const mayHaveOld = ({ roots }: LeafHolder): boolean => typeof roots === 'string' || trustedIn(roots, cas).old;
  const inDoubt = holders.filter(
    (holder) => !chains.has(holder.probe) && startedBefore(holder, from) && mayHaveOld(holder),
  );
  const named = new Set(ofOld.map(({ keeper }) => keeper.workload));
  const doubt = `It started before the new CA signed, and its leaf was not seen. Restart it, or wait until ${formatInstant(from + life)}.`;
  const unnamed = inDoubt.filter(({ keeper }) => !named.has(keeper.workload));
  const blockers = eachWorkload(unnamed, { reason: 'not-restarted', cause: doubt });
  return [...shown, ...unsettled, ...blockers.map((each): Evidence => ({ ...each, kind: 'blocker', step: 'reissue' }))];
}

function oldCaSigns({ cas }: CaFacts, { source, observation }: TrackedCertificate, { chains }: IssuedLeaves): boolean {
  const withOld = observation.served
    .flatMap(({ answers }) => answers.value ?? [])
    .filter(({ chain }) => issuerOf(chain, cas) === 'old');
  if (withOld.some(({ ownLeaf }) => ownLeaf?.renewedBy === undefined)) return true;
  if (source?.chain) return issuerOf(source.chain, cas) === 'old';
  return withOld.length > 0 && ![...chains.values()].some((chain) => issuerOf(chain, cas) === 'next');
}

/** When the source got the new CA, at the latest. */
function changeTimeOf(
  { cas }: CaFacts,
  { observation }: TrackedCertificate,
  { chains }: IssuedLeaves,
): Instant | undefined {
  const source = declaredSource(observation);
  if (source?.chain.value && source.writtenAt !== undefined) return source.writtenAt - SECOND + 1;
  const starts = [...chains.values()].flatMap((chain) => (issuerOf(chain, cas) === 'next' ? chain[0].notBefore : []));
  return starts.length > 0 ? Math.min(...starts) + SLACK : undefined;
}

/** From when on one server has signed with the new CA alone, if that is known. */
function signsWithNewFrom(
  { facts, cas }: CaFacts,
  { source }: TrackedCertificate,
  { key, answers }: ServedChains,
  changedAt: Instant | undefined,
): Instant | undefined {
  const replicas = facts.observation.components.flatMap((component) => component.replicas);
  const startedAt = replicas.find((replica) => replica.key === key)?.container?.startedAt;
  const startedWithIt = changedAt !== undefined && startedAt !== undefined && startedAt >= changedAt;
  const { ownLeaf, chain = [] } = answers.value?.[0] ?? {};
  if (issuerOf(chain, cas) === 'old') return undefined;
  if (!ownLeaf) return startedWithIt && source?.chain ? startedAt : undefined;
  if (startedWithIt || (startedAt !== undefined && ownLeaf.notBefore <= startedAt)) return startedAt;
  return Math.min(ownLeaf.notBefore, changedAt ?? ownLeaf.notBefore) + SLACK;
}
