import { sumBy } from 'es-toolkit/math/sumBy';
import type { Certificate } from '../../model/certificate.ts';
import { groupBy } from '../../model/group.ts';
import type { Remedy } from '../../model/remedy.ts';
import { counted, listed } from '../../model/text.ts';
import { blocks, type Cell, grid, painted, type Screen, type Tone } from '../../report/terminal/screen.ts';
import { instructions, paragraph } from '../../report/terminal/width.ts';
import { blockerKey, type CaProgress, type GateStatus, type StepProgress, stepsUpTo } from './progress.ts';
import type { Blocker, Step } from './steps.ts';

const GOALS: Record<Step, string> = {
  trust: 'Trust the new CA everywhere',
  reissue: 'Reissue every leaf',
  drop: 'Drop the old CA',
};
const TONES: Record<GateStatus, Tone> = { clear: 'good', blocked: 'bad', unknown: 'unsure' };
const MOST_BLOCKERS = 20;

const nameOf = ({ subject, replica }: Blocker): string =>
  replica === null ? subject : replica.includes(subject) ? replica : `${replica} (${subject})`;
const causeAndCure = ({ cause, cure }: Blocker): string => (cure ? `${cause} ${cure}` : cause);
const caName = ({ subject, sha256 }: Pick<Certificate, 'subject' | 'sha256'>): string =>
  `${subject} (SHA-256 ${sha256.slice(0, 8)})`;

function stateOf({ status, blockers }: StepProgress): string {
  return status === 'blocked' ? counted(blockers.length, 'blocker') : status === 'clear' ? 'done' : 'unknown';
}

/** A sentence that several share is said once, after the last of their commands. */
function restartsOf(blockers: readonly Blocker[]): Remedy {
  const steps = blockers.flatMap(({ restart = [] }) => restart);
  return steps.filter((step, index) => steps.lastIndexOf(step) === index);
}

/** Those with one cause share its sentence. */
function blockerLines(blockers: readonly Blocker[], mark: string, screen: Screen): string[] {
  const byCause = groupBy(blockers, causeAndCure);
  const item = (text: string): string[] => paragraph(`     ${mark} `, text, screen.width);
  const shown = [...byCause].slice(0, MOST_BLOCKERS);
  const more = blockers.length - sumBy(shown, ([, group]) => Math.min(group.length, MOST_BLOCKERS));
  return [
    ...shown.flatMap(([cause, group]) => [
      ...group.slice(0, MOST_BLOCKERS).map(nameOf).flatMap(item),
      ...painted(screen, 'faint', '         ', cause),
      ...instructions('         ', restartsOf(group.slice(0, MOST_BLOCKERS)), screen.width),
    ]),
    ...(more > 0 ? item(`${more} more, which --format json lists`) : []),
  ];
}

function verdictOf({ status, steps }: CaProgress, gate: Step): string {
  const blocked = stepsUpTo(steps, gate).find(({ blockers }) => blockers.length > 0);
  if (blocked) return `BLOCKED at the step ${blocked.step}`;
  return status === 'clear' ? `NO BLOCKER SEEN up to the step ${gate}` : 'UNKNOWN';
}

function stepRow(progress: StepProgress, index: number): Cell[] {
  const { step, status } = progress;
  return [`${index + 1}. ${step.padEnd(7)}`, GOALS[step].padEnd(27), { text: stateOf(progress), tone: TONES[status] }];
}

function clusterLines(progress: CaProgress, gate: Step, screen: Screen): string[] {
  const { name, status, old, steps, seen, proven, unknown, warnings } = progress;
  const text = (lead: string, words: string): string[] => paragraph(lead, words, screen.width);
  const counts = [
    counted(seen.replicas, 'replica'),
    counted(seen.bundles, 'bundle'),
    counted(seen.certificates, 'certificate'),
  ];
  return [
    ...painted(screen, TONES[status], '', `${name}: ${verdictOf(progress, gate)}`),
    ...old.slice(0, MOST_BLOCKERS).flatMap((ca) => text('  Old CA: ', caName(ca))),
    ...text('  Seen: ', `${listed(counts)} that have to do with these CAs.`),
    ...(proven.length > 0 ? text('  Proven: ', `${listed(proven)} accepted a client certificate of the new CA.`) : []),
    ...steps.flatMap((step, index) => [
      ...grid([stepRow(step, index)], screen, '  '),
      ...blockerLines(step.blockers, '-', screen),
      ...blockerLines(step.unsettled, '?', screen),
    ]),
    ...unknown
      .slice(0, MOST_BLOCKERS)
      .flatMap(({ subject, cause, cure = '' }) => text('  Unknown: ', `${subject}: ${cause}. ${cure}`.trim())),
    ...warnings.flatMap((warning) => text('  Warning: ', warning)),
  ];
}

export function caLines(all: readonly CaProgress[], next: Certificate, gate: Step, screen: Screen): string[] {
  const texts = all.flatMap(({ name, notSeen }) => [...new Set(notSeen)].map((text) => ({ name, text })));
  const notSeen = [...groupBy(texts, ({ text }) => text)].map(([text, group]) => {
    const where = group.map(({ name }) => name);
    return where.length === all.length
      ? text
      : `${text} (${where.length > 3 ? counted(where.length, 'cluster') : listed(where)})`;
  });
  const count = (status: GateStatus): number => all.filter((progress) => progress.status === status).length;
  const tally = `${counted(all.length, 'cluster')}: ${count('clear')} with no blocker seen, ${count('blocked')} blocked, ${count('unknown')} unknown.`;
  return blocks(
    paragraph('New CA: ', caName(next), screen.width),
    ...all.map((progress) => clusterLines(progress, gate, screen)),
    notSeen.length > 0
      ? ['What rotawatch cannot see:', ...notSeen.flatMap((text) => paragraph('  - ', text, screen.width))]
      : [],
    all.length > 1 ? [tally] : [],
  );
}

/** What a wait tells of one poll: the blockers that came and went. */
export function changeLines(now: CaProgress, before: CaProgress | undefined, gate: Step): string[] {
  const lines = stepsUpTo(now.steps, gate).flatMap((step, index) => {
    const earlier = before?.steps[index];
    const only = (these: StepProgress | undefined, others: StepProgress | undefined): Blocker[] => {
      const known = new Set([...(others?.blockers ?? []), ...(others?.unsettled ?? [])].map(blockerKey));
      return [...(these?.blockers ?? []), ...(these?.unsettled ?? [])].filter((each) => !known.has(blockerKey(each)));
    };
    // A blocker that has only gone out of sight has not cleared.
    const gone = now.unknown.length > 0 ? [] : only(earlier, step);
    const changes = [
      ...gone.slice(0, MOST_BLOCKERS).map((blocker) => `no longer: ${nameOf(blocker)}: ${blocker.cause}`),
      ...only(step, earlier)
        .slice(0, MOST_BLOCKERS)
        .map((blocker) => `waiting for ${nameOf(blocker)}: ${causeAndCure(blocker)}`),
    ];
    const state = earlier && stateOf(earlier) === stateOf(step) ? [] : [stateOf(step)];
    return [...changes, ...state].map((line) => `${step.step}: ${line}`);
  });
  const wasUnknown = new Set(before?.unknown.map(({ subject }) => subject));
  const newlyUnknown = now.unknown.filter(({ subject }) => !wasUnknown.has(subject));
  return [...lines, ...newlyUnknown.map(({ subject, cause }) => `cannot see ${subject}: ${cause}`)].map(
    (line) => `${now.name}: ${line}`,
  );
}
