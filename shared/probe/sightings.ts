import type { Area } from '../model/area.ts';
import { type Certificate, type Chain, shortFingerprint } from '../model/certificate.ts';
import type { Answer, Observation, RouteName } from '../model/observation.ts';
import type { KeptAnswer, KeptSightings } from '../model/observer-memory.ts';
import type { ProbeId } from '../model/probe.ts';
import { byText } from '../model/text.ts';
import type { Turn } from '../model/turn.ts';

/** What one replica of an area answered for one certificate. */
export interface Sighting {
  area: Area;
  /** The certificate's id. */
  certificate: string;
  /** A finding rests on it if it rests on all of these. */
  probes: ProbeId[];
  /** Of all that the cluster shows which could change the answers. */
  digest: string;
  route: RouteName;
  answers: Answer[];
  /** It comes from an earlier check. */
  recalled: boolean;
  /** The next check may recall it. */
  kept: boolean;
  /** Absent while it is asked in every check. */
  turn?: Turn;
  /** The turn that it had while it gave other answers. */
  formerTurn?: Turn;
}

export function keptAnswers(answers: readonly Answer[]): KeptAnswer[] {
  return answers.map(({ chain, ...rest }) => ({ ...rest, chain: chain.map(shortFingerprint) }));
}

/** A recalled certificate has no PEM text. That serves only to find its signer, which is kept in its place. */
export function recalledAnswers({ certificates }: KeptSightings, answers: readonly KeptAnswer[]): Answer[] {
  const recall = (id: string): Certificate => ({ ...certificates[id], pem: '' }) as Certificate;
  return answers.map(({ chain, ...rest }) => ({ ...rest, chain: chain.map(recall) as Chain }));
}

export function keptSigners(kept: KeptSightings | undefined): Observation['signers'] {
  const certificates = Object.values(kept?.certificates ?? {});
  return Object.fromEntries(certificates.flatMap(({ sha256, signer }) => (signer ? [[sha256, signer]] : [])));
}

/** The stored form, in a fixed order. Nothing where no area takes turns. */
export function keptSightings(
  sightings: ReadonlyMap<string, Sighting>,
  signers: Observation['signers'],
): KeptSightings | undefined {
  const kept: KeptSightings = { replies: {}, certificates: {} };
  const entries = [...sightings].filter(([, each]) => each.kept).sort(([a], [b]) => byText(a, b));
  for (const [key, { digest, route, answers, turn }] of entries) {
    kept.replies[key] = { digest, route, since: turn?.since, answers: keptAnswers(answers) };
    for (const { pem: _, ...facts } of answers.flatMap(({ chain }) => chain))
      kept.certificates[shortFingerprint(facts)] ??= { ...facts, signer: signers[facts.sha256] };
  }
  return entries.length > 0 ? kept : undefined;
}
