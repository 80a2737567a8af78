import type { Memory } from '../../model/memory.ts';
import type { RuleId } from '../../model/rules.ts';
import { findingKey } from '../condition.ts';
import type { Candidate } from './candidates.ts';
import type { Silencer } from './silences.ts';

export interface Merged {
  /** One for each cause. */
  causes: Candidate[];
  /** The keys of those that became evidence. */
  absorbed: Set<string>;
}

const isFiring = (candidate: Candidate): boolean => candidate.open?.finding.state === 'firing';

/** Folds each symptom into the candidate that explains it. */
export function mergeByCause(candidates: readonly Candidate[], open: Memory['findings'], silencerOf: Silencer): Merged {
  // Where two explain each other, the one that people already know of stays.
  const ranked = candidates.toSorted(
    (a, b) => Number(isFiring(b)) - Number(isFiring(a)) || Number(b.due) - Number(a.due) || a.deadline - b.deadline,
  );
  const rank = new Map(ranked.map((candidate, index) => [candidate, index]));
  const explainers = new Map<string, Candidate[]>();
  for (const candidate of ranked) for (const tag of candidate.explains) append(explainers, tag, candidate);
  const silenced = new Set(candidates.filter(({ description }) => silencerOf(description) !== undefined));

  const parents = new Map<Candidate, Candidate>();
  const rootOf = (candidate: Candidate): Candidate => {
    let root = candidate;
    for (let parent = parents.get(root); parent; parent = parents.get(root)) root = parent;
    return root;
  };
  for (const symptom of ranked.toReversed()) {
    const fits = (cause: Candidate): boolean =>
      mayAbsorb(cause, symptom, silenced.has(cause) && !silenced.has(symptom)) && rootOf(cause) !== symptom;
    const [best] = symptom.symptomOf
      .flatMap((tag) => explainers.get(tag)?.find(fits) ?? [])
      .sort((a, b) => (rank.get(a) ?? 0) - (rank.get(b) ?? 0));
    if (best) parents.set(symptom, best);
  }

  const symptoms = new Map<Candidate, Candidate[]>();
  for (const candidate of candidates) if (parents.has(candidate)) append(symptoms, rootOf(candidate), candidate);
  const causes = candidates
    .filter((candidate) => !parents.has(candidate))
    .map((cause) => withSymptoms(cause, symptoms.get(cause) ?? []));
  const absorbed = [...parents.keys()].map(({ key }) => key);
  return { causes, absorbed: new Set([...absorbed, ...handedOver(candidates, open)]) };
}

function append<K>(groups: Map<K, Candidate[]>, key: K, candidate: Candidate): void {
  const group = groups.get(key);
  if (group) group.push(candidate);
  else groups.set(key, [candidate]);
}

/** `wouldSilence` says that the cause is silenced and the symptom is not. */
function mayAbsorb(cause: Candidate, symptom: Candidate, wouldSilence: boolean): boolean {
  // A cause that has not fired may never fire. It must not close a firing finding, nor hide any while it is unseen.
  if (!isFiring(cause) && (cause.remembered || (isFiring(symptom) && !cause.due))) return false;
  if (!wouldSilence) return true;
  // One team's silence must not hide another team's finding.
  const [own, other] = [cause.description.namespace, symptom.description.namespace];
  if (other !== undefined && other !== own) return false;
  // A silence covers what its alert told of, and not an outage that follows.
  return symptom.severity === 'warning' || cause.open?.absorbed?.includes(symptom.key) === true;
}

const COMPARISONS: readonly RuleId[] = ['rotation-not-reflected', 'replicas-disagree'];

/** When a Secret comes into use or goes out of it, the same stale replicas pass from one rule to the other, unrepaired. */
function handedOver(candidates: readonly Candidate[], open: Memory['findings']): string[] {
  const compared = candidates.flatMap(({ about, description }) =>
    about && COMPARISONS.includes(description.rule) ? about : [],
  );
  return compared.flatMap((about) => COMPARISONS.map((rule) => findingKey(rule, about))).filter((key) => open[key]);
}

const MOST_EVIDENCE = 12;
const MOST_ABSORBED = 200;

/** Absorbing a symptom never delays or softens the notice that the symptom would have sent. */
function withSymptoms(cause: Candidate, symptoms: readonly Candidate[]): Candidate {
  if (symptoms.length === 0) return cause;
  const faults = symptoms.filter(({ description }) => description.rule !== 'not-observable');
  const severity = faults.some((each) => each.severity === 'critical') ? 'critical' : cause.severity;
  // A warning does not bring forward the notice of a critical finding.
  const urgent = faults.filter((each) => each.severity === severity);
  const deadlines = urgent.filter(({ remembered }) => !remembered).map(({ deadline }) => deadline);

  const own = cause.description.evidence;
  const lines = new Set(symptoms.map(({ description: { rule, summary } }) => `Also ${rule}: ${summary}`));
  const added = [...lines].filter((line) => !own.includes(line));
  const more = added.length > MOST_EVIDENCE ? [`Also ${added.length - MOST_EVIDENCE} more of the same cause.`] : [];
  // A finding that is only kept open has the lines of its last check already.
  const isFull = cause.remembered && own.length > MOST_EVIDENCE;
  const evidence = isFull ? own : [...own, ...added.slice(0, MOST_EVIDENCE), ...more];
  return {
    ...cause,
    absorbed: [...new Set([...(cause.absorbed ?? []), ...symptoms.map(({ key }) => key)])].slice(-MOST_ABSORBED),
    description: { ...cause.description, evidence },
    severity,
    deadline: Math.min(cause.deadline, ...deadlines),
    due: cause.due || urgent.some(({ due }) => due),
  };
}
