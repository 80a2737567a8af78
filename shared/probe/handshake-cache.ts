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

/** A cached certificate has no PEM text. That serves only to find its signer, which is kept in its place. */
export function fromCachedAnswers({ certificates }: HandshakeCache, answers: readonly CachedAnswer[]): Answer[] {
  const restore = (id: string): Certificate => ({ ...certificates[id], pem: '' }) as Certificate;
  return answers.map(({ chain, ...rest }) => ({ ...rest, chain: chain.map(restore) as Chain }));
}

export function cachedSigners(cache: HandshakeCache): Observation['signers'] {
  const certificates = Object.values(cache.certificates);
  return Object.fromEntries(certificates.flatMap(({ sha256, signer }) => (signer ? [[sha256, signer]] : [])));
}

/** The stored form, in a fixed order. */
export function handshakeCacheOf(
  handshakes: ReadonlyMap<string, CachedHandshake>,
  signers: Observation['signers'],
): HandshakeCache {
  const cache: HandshakeCache = { replies: {}, certificates: {} };
  const entries = [...handshakes].filter(([, each]) => each.stored).sort(([a], [b]) => byText(a, b));
  for (const [key, { digest, route, answers, schedule }] of entries) {
    cache.replies[key] = { digest, route, since: schedule?.since, answers: toCachedAnswers(answers) };
    for (const { pem: _, ...facts } of answers.flatMap(({ chain }) => chain))
      cache.certificates[shortFingerprint(facts)] ??= { ...facts, signer: signers[facts.sha256] };
  }
  return cache;
}
