import type { TrackedCertificate } from '../../judge/track/certificates.ts';
import { declaredSource } from '../../model/entry.ts';
import type { IssuedLeaves } from '../../model/issued-leaves.ts';
import type { ServedChains } from '../../model/observation.ts';
import { type Instant, MINUTE, SECOND } from '../../model/time.ts';
import { issuerOf } from './cas.ts';
import type { CaFacts } from './steps.ts';

/** A kubelet takes up to this long to update a mounted Secret. An issuer starts a leaf at most this early. */
const SLACK = 2 * MINUTE;

export interface NewCaSigning {
  /** No leaf of the old CA is known to have been made after this. */
  from: Instant;
  /** The servers of which nothing shows what they sign with. Null stands for all, where none is known. */
  unseen: (string | null)[];
}

/** By replica key. */
export function startsOfSigners({ facts }: CaFacts, { observation }: TrackedCertificate): Map<string, Instant> {
  const { replicas = [] } = facts.observation.components.find(({ name }) => name === observation.component) ?? {};
  return new Map(replicas.flatMap(({ key, container }) => (container?.startedAt ? [[key, container.startedAt]] : [])));
}

/** Since when the servers of a signing certificate have used the new CA. Nothing while the old one is seen to sign. */
export function newCaSigning(
  seen: CaFacts,
  tracked: TrackedCertificate,
  issued: IssuedLeaves,
): NewCaSigning | undefined {
  const { id, served } = tracked.observation;
  if (oldCaSigns(seen, tracked, issued)) return void seen.newCaSignsFrom?.delete(id);
  const changedAt = changeTimeOf(seen, tracked, issued);
  const starts = startsOfSigners(seen, tracked);
  const times = served.map((signer) => signsWithNewFrom(seen, tracked, signer, starts.get(signer.key), changedAt));
  const unanswered = served.filter(({ answers }, index) => times[index] === undefined && !answers.value);
  const unseen = served.length > 0 ? unanswered.map(({ name }) => name) : [null];

  // Leaves are renewed, so what they show of the change moves on. An earlier poll knew better.
  const from = Math.min(
    Math.max(0, ...times.map((time) => time ?? changedAt ?? 0)),
    seen.newCaSignsFrom?.get(id) ?? Infinity,
  );
  if (times.length > 0 && !times.includes(undefined)) seen.newCaSignsFrom?.set(id, from);
  return { from, unseen };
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
  { cas }: CaFacts,
  { source }: TrackedCertificate,
  { answers }: ServedChains,
  startedAt: Instant | undefined,
  changedAt: Instant | undefined,
): Instant | undefined {
  const startedWithIt = changedAt !== undefined && startedAt !== undefined && startedAt >= changedAt;
  const { ownLeaf, chain = [] } = answers.value?.[0] ?? {};
  if (issuerOf(chain, cas) === 'old') return undefined;
  if (!ownLeaf) return startedWithIt && issuerOf(source?.chain ?? [], cas) === 'next' ? startedAt : undefined;
  if (startedWithIt || (startedAt !== undefined && ownLeaf.notBefore <= startedAt)) return startedAt;
  return Math.min(ownLeaf.notBefore, changedAt ?? ownLeaf.notBefore) + SLACK;
}
