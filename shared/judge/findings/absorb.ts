import { groupBy } from '../../model/group.ts';
import type { Severity } from '../../model/rules.ts';
import type { Candidate } from './candidates.ts';
import type { Silencer } from './silences.ts';

const isFiring = (candidate: Candidate): boolean => candidate.open?.finding.state === 'firing';

/** Within one certificate and one owner, each symptom becomes evidence of the candidate that explains it. */
export function absorbSymptoms(candidates: readonly Candidate[], silencerOf: Silencer): Candidate[] {
  const byOwner = groupBy(candidates, ({ description: { area, namespace } }) => JSON.stringify([area, namespace]));
  return [...byOwner.values()].flatMap((owned) => absorbWithinOwner(owned, silencerOf));
}

function absorbWithinOwner(candidates: readonly Candidate[], silencerOf: Silencer): Candidate[] {
  // Where two explain each other, the one that people already know of stays.
  const ranked = candidates.toSorted(
    (a, b) => Number(isFiring(b)) - Number(isFiring(a)) || Number(b.due) - Number(a.due) || a.deadline - b.deadline,
  );
  const explanations = groupBy(
    ranked.flatMap((cause, rank) => cause.explains.map((tag) => ({ tag, cause, rank }))),
    ({ tag }) => tag,
  );
  const isSilenced = ({ description, open, severity }: Candidate): boolean =>
    silencerOf({ ...description, id: open?.finding.id, severity, notifiedAt: open?.notifiedAt }) !== undefined;
  const silenced = new Set(candidates.filter(isSilenced));

  const parents = new Map<Candidate, Candidate>();
  const rootOf = (candidate: Candidate): Candidate => {
    const parent = parents.get(candidate);
    return parent ? rootOf(parent) : candidate;
  };
  for (const symptom of ranked.toReversed()) {
    const fits = ({ cause }: { cause: Candidate }): boolean =>
      mayAbsorb(cause, symptom, silenced.has(cause) && !silenced.has(symptom)) && rootOf(cause) !== symptom;
    const [best] = symptom.symptomOf
      .flatMap((tag) => explanations.get(tag)?.find(fits) ?? [])
      .sort((a, b) => a.rank - b.rank);
    if (best) parents.set(symptom, best.cause);
  }
  const symptoms = groupBy(
    candidates.filter((candidate) => parents.has(candidate)),
    rootOf,
  );
  return candidates.flatMap((cause) => (parents.has(cause) ? [] : withSymptoms(cause, symptoms.get(cause) ?? [])));
}

/** `wouldSilence` says that the cause is silenced and the symptom is not. */
function mayAbsorb(cause: Candidate, symptom: Candidate, wouldSilence: boolean): boolean {
  const { certificate } = symptom.description;
  if (certificate !== undefined && certificate !== cause.description.certificate) return false;
  // A cause that has not fired may never fire. It must not end a finding that is open and so reset its grace, nor hide
  // any while it is unseen.
  const firesNow = cause.due || (symptom.due && !isFiring(symptom) && isAsUrgent(symptom, cause.severity));
  if (!isFiring(cause) && (cause.remembered || (symptom.open && !firesNow))) return false;
  if (!wouldSilence) return true;
  // A silence covers what its alert told of, and not an outage that follows.
  return symptom.severity === 'warning' || cause.absorbed.includes(symptom.key);
}

/** Whether a symptom brings forward the notice of a cause. A warning does not, for a critical one. */
function isAsUrgent({ description, severity }: Candidate, ofCause: Severity): boolean {
  return description.rule !== 'not-observable' && (severity === 'critical' || ofCause === 'warning');
}

const MOST_EVIDENCE = 12;
const MOST_ABSORBED = 200;

/** Absorbing a symptom never delays or softens the notice that the symptom would have sent. */
function withSymptoms(cause: Candidate, symptoms: readonly Candidate[]): Candidate {
  if (symptoms.length === 0) return cause;
  const severity = symptoms.some((each) => isAsUrgent(each, 'critical')) ? 'critical' : cause.severity;
  const urgent = symptoms.filter((each) => isAsUrgent(each, severity));
  const deadlines = urgent.filter(({ remembered }) => !remembered).map(({ deadline }) => deadline);
  return {
    ...cause,
    absorbed: [...new Set([...cause.absorbed, ...symptoms.map(({ key }) => key)])].slice(-MOST_ABSORBED),
    takesOver: [...cause.takesOver, ...symptoms.flatMap(({ open, takesOver }) => takesOver.concat(open ?? []))],
    description: { ...cause.description, evidence: evidenceOf(cause, symptoms) },
    severity,
    deadline: Math.min(cause.deadline, ...deadlines),
    due: cause.due || urgent.some(({ due }) => due),
  };
}

function evidenceOf({ description, remembered, open, absorbed }: Candidate, symptoms: readonly Candidate[]): string[] {
  const lineOf = ({ description: { rule, summary } }: Candidate): string => `Also ${rule}: ${summary}`;
  if (remembered && open) {
    // A finding that is only kept open still has the lines of the symptoms that it absorbed earlier.
    const added = symptoms.filter(({ key }) => !absorbed.includes(key));
    return [...open.finding.evidence, ...added.slice(0, Math.max(0, MOST_EVIDENCE - absorbed.length)).map(lineOf)];
  }
  const unlisted = symptoms.length - MOST_EVIDENCE;
  const more = unlisted > 0 ? [`Also ${unlisted} more of the same cause.`] : [];
  return [...description.evidence, ...symptoms.slice(0, MOST_EVIDENCE).map(lineOf), ...more];
}
