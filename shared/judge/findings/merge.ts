import type { Description } from '../../model/finding.ts';
import type { Memory } from '../../model/memory.ts';
import type { RuleId } from '../../model/rules.ts';
import { findingKey } from '../condition.ts';
import type { Candidate } from './candidates.ts';

export interface Merged {
  /** One for each cause. */
  causes: Candidate[];
  /** The keys of those that became evidence. */
  absorbed: Set<string>;
}

/** Folds each symptom into the candidate that explains it. */
export function mergeByCause(
  candidates: readonly Candidate[],
  open: Memory['findings'],
  silenced: (description: Description) => boolean,
): Merged {
  const firing = (candidate: Candidate): boolean => candidate.open?.finding.state === 'firing';
  // Where two explain each other, the one that people already know of stays.
  const ranked = candidates.toSorted(
    (a, b) => Number(firing(b)) - Number(firing(a)) || Number(b.due) - Number(a.due) || a.deadline - b.deadline,
  );
  const explains = (cause: Candidate, symptom: Candidate): boolean => {
    if (!cause.explains.some((tag) => symptom.symptomOf.includes(tag))) return false;
    // One that has not fired may never fire. It must not close a finding that has, nor hide any while it is unseen.
    if (!firing(cause) && (cause.remembered || (firing(symptom) && !cause.due))) return false;
    // A silence covers what the alert told of, and not an outage that follows.
    const muted = silenced(cause.description) && !silenced(symptom.description);
    return !muted || symptom.severity === 'warning' || cause.open?.absorbed?.includes(symptom.key) === true;
  };

  const parents = new Map<Candidate, Candidate>();
  const rootOf = (candidate: Candidate): Candidate => {
    const parent = parents.get(candidate);
    return parent ? rootOf(parent) : candidate;
  };
  for (const symptom of ranked.toReversed()) {
    const cause = ranked.find((other) => explains(other, symptom) && rootOf(other) !== symptom);
    if (cause) parents.set(symptom, cause);
  }

  const causes = candidates
    .filter((candidate) => !parents.has(candidate))
    .map((cause) => candidates.filter((other) => other !== cause && rootOf(other) === cause).reduce(absorb, cause));
  const absorbed = [...parents.keys()].map(({ key }) => key);
  return { causes, absorbed: new Set([...absorbed, ...handedOver(candidates, open)]) };
}

const COMPARISONS: readonly RuleId[] = ['rotation-not-reflected', 'replicas-disagree'];

/** When a Secret comes into use or goes out of it, the same stale replicas pass from one rule to the other, unrepaired. */
function handedOver(candidates: readonly Candidate[], open: Memory['findings']): string[] {
  const compared = candidates.flatMap(({ about, description }) =>
    about && COMPARISONS.includes(description.rule) ? about : [],
  );
  return compared.flatMap((about) => COMPARISONS.map((rule) => findingKey(rule, about))).filter((key) => open[key]);
}

/** Absorbing a symptom never delays or softens the notice that the symptom would have sent. */
function absorb(cause: Candidate, symptom: Candidate): Candidate {
  const { rule, summary } = symptom.description;
  const line = `Also ${rule}: ${summary}`;
  const { evidence } = cause.description;
  const counts = rule !== 'not-observable' && (symptom.severity === 'critical' || cause.severity === 'warning');
  return {
    ...cause,
    absorbed: [...new Set([...(cause.absorbed ?? []), symptom.key])].slice(-MOST_EVIDENCE),
    description: {
      ...cause.description,
      evidence: evidence.includes(line) ? evidence : [...evidence.slice(0, MOST_EVIDENCE), line],
    },
    severity: counts && symptom.severity === 'critical' ? 'critical' : cause.severity,
    deadline: counts && !symptom.remembered ? Math.min(cause.deadline, symptom.deadline) : cause.deadline,
    due: cause.due || (counts && symptom.due),
  };
}

const MOST_EVIDENCE = 12;
