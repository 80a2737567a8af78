import { memoize } from 'es-toolkit/function/memoize';
import type { Area } from '../model/area.ts';
import { type Certificate, type Chain, shortFingerprint } from '../model/certificate.ts';
import type { Answer, Observation, RouteName } from '../model/observation.ts';
import type { CachedAnswer, HandshakeCache } from '../model/observer-memory.ts';
import type { ProbeId } from '../model/probe.ts';
import type { ProbeSchedule } from '../model/probe-schedule.ts';
import { byText } from '../model/text.ts';

/** What one replica of an area answered for one certificate. */
export interface CachedHandshake {
  area: Area;
  /** The replica's probe, and the certificate's if it has its own. */
  probes: ProbeId[];
  /** Of all that the cluster shows which could change the answers. */
  digest: string;
  route: RouteName;
  answers: Answer[];
  fromEarlierCheck: boolean;
  /** It is stored for the next check. */
  stored: boolean;
  /** Absent while it is asked in every check. */
  schedule?: ProbeSchedule;
  /** The schedule that it had until this check asked it. */
  previousSchedule?: ProbeSchedule;
}

/** Whether whatever depends on these probes depends on the handshake. */
export function isAmong(probes: ReadonlySet<ProbeId>, handshake: Pick<CachedHandshake, 'probes'>): boolean {
  return handshake.probes.every((probe) => probes.has(probe));
}

export function toCachedAnswers(answers: readonly Answer[]): CachedAnswer[] {
  return answers.map(({ chain, negotiated: _, ...rest }) => ({ ...rest, chain: chain.map(shortFingerprint) }));
}

/**
 * Gives the function that restores cached answers. It restores a certificate once, however many replicas serve it.
 * A cached certificate has no PEM text. That serves only to find its signer, which is kept in its place.
 */
export function answerRestorer({ certificates }: HandshakeCache): (answers: readonly CachedAnswer[]) => Answer[] {
  const restore = memoize((id: string) => ({ ...certificates[id], pem: '' }) as Certificate);
  return (answers) => answers.map((answer) => ({ ...answer, chain: answer.chain.map(restore) as Chain }));
}

export function cachedSigners(cache: HandshakeCache): Observation['signers'] {
  const signers: Observation['signers'] = {};
  for (const { sha256, signer } of Object.values(cache.certificates)) if (signer) signers[sha256] = signer;
  return signers;
}

/** The stored form, in a fixed order. What was restored from `before` is taken from there, and is not copied back. */
export function handshakeCacheOf(
  handshakes: ReadonlyMap<string, CachedHandshake>,
  signers: Observation['signers'],
  before: HandshakeCache,
): HandshakeCache {
  const storedForm = (certificate: Certificate, id: string): HandshakeCache['certificates'][string] => {
    const [kept, signer] = [before.certificates[id], signers[certificate.sha256]];
    if (kept && !certificate.pem && kept.signer === signer) return kept;
    const { pem: _, ...facts } = certificate;
    return { ...facts, signer };
  };
  const cache: HandshakeCache = { replies: {}, certificates: {} };
  const entries = [...handshakes].filter(([, each]) => each.stored).sort(([a], [b]) => byText(a, b));
  for (const [key, { digest, route, answers, schedule, fromEarlierCheck }] of entries) {
    const [kept, since] = [fromEarlierCheck ? before.replies[key] : undefined, schedule?.since];
    const isSame = kept !== undefined && kept.since === since;
    cache.replies[key] = isSame ? kept : { digest, route, since, answers: kept?.answers ?? toCachedAnswers(answers) };
    for (const { chain } of answers) {
      for (const certificate of chain) {
        const id = shortFingerprint(certificate);
        cache.certificates[id] ??= storedForm(certificate, id);
      }
    }
  }
  return cache;
}
