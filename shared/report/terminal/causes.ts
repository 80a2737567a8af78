import { groupBy } from '../../model/group.ts';
import type { Remedy } from '../../model/remedy.ts';
import type { Blindspot } from '../../model/result.ts';
import { distinct, listed, someOf, withCount } from '../../model/text.ts';
import { areaOf } from '../areas.ts';
import { addGapCounts, causeWords, countGaps, cureOf, gapCountTexts, groupByCause, unitOf } from '../gap-causes.ts';
import { moreLine } from './certificates.ts';
import type { Screen } from './screen.ts';
import { instructions, paragraph } from './width.ts';

export interface Gap extends Omit<Blindspot, 'cure' | 'rules'> {
  cure?: string | Remedy;
  /** Present where several are shown together. */
  cluster?: string;
}

export interface CauseOptions<T> {
  /** How many causes are shown, and how many sentences for one whose gaps have no words in common. */
  most: { causes: number; sentences: number };
  /** A sentence for each gap that has a reason of its own. */
  verbose?: boolean;
  /** The flag or the command that shows what is left out. The default is `--verbose`. */
  moreIn?: string;
  /** What else to say beneath the sentence about these gaps. */
  notesOn?(gaps: readonly T[]): string[];
}

const MOST_NAMES = 2;

export const isOfServer = (gap: Gap): boolean => ['pods', 'replicas', 'metrics'].includes(unitOf(gap));

export function countTexts(gaps: readonly Gap[]): string[] {
  return gapCountTexts(addGapCounts([...groupBy(gaps, ({ cluster }) => cluster).values()].map(countGaps)));
}

const subjectsOf = (gaps: readonly Gap[]): string[] => [...new Set(gaps.map(({ subject }) => subject))];

/** Each is of another component, as far as there are several. Those of the control plane are all named already. */
function examplesText(gaps: readonly Gap[]): string {
  const servers = gaps.filter((gap) => isOfServer(gap) && areaOf(gap) !== 'control-plane');
  const firsts = [...groupBy(servers, ({ component }) => component).values()].map(([first]) => first);
  const names = [...new Set([...firsts, ...servers].map(({ pod, subject }) => pod ?? subject))];
  return names.length ? `, such as ${listed(names.slice(0, MOST_NAMES))}` : '';
}

/** `35 pods and 20 certificates (webhooks), such as a and b`. A few are named, and so is what has no unit. */
function extentText(gaps: readonly Gap[]): string {
  const isFew = subjectsOf(gaps).length <= MOST_NAMES && gaps.filter(isOfServer).length <= 1;
  const parts = groupBy(gaps, (gap) => (isFew || unitOf(gap) === 'other' ? 'named' : 'counted'));
  const counted = parts.get('counted') ?? [];
  const places = distinct(counted.map((gap) => (areaOf(gap) === 'control-plane' && gap.component) || areaOf(gap)));
  const counts = counted.length ? [`${listed(countTexts(counted))} (${places.join(', ')})`] : [];
  const clusters = distinct(gaps.flatMap(({ cluster }) => cluster ?? []));
  const where = clusters.length ? ` in ${someOf(clusters, MOST_NAMES)}` : examplesText(counted);
  return listed([...counts, ...withCount(subjectsOf(parts.get('named') ?? []), MOST_NAMES)]) + where;
}

/** What the gaps of one cause have in common. Each server's reason has its address, so one of them stands for all. */
function commonWords(gaps: readonly [Gap, ...Gap[]]): string | undefined {
  const [first] = gaps;
  const isSaidByCause = gaps.every(({ cause }) => cause === first.cause);
  if (isSaidByCause && first.accepted === undefined && first.grantedBy === undefined) return first.cause;
  return causeWords(first) ?? (isOfServer(first) ? `for the first, ${first.cause}` : undefined);
}

/** The gaps of one cause as one item, if there are words for them all. */
export function asOneGap<T extends Gap>(gaps: readonly [T, ...T[]]): T | undefined {
  const cause = commonWords(gaps);
  return cause === undefined ? undefined : { ...gaps[0], subject: extentText(gaps), cause };
}

function sentencesOf<T extends Gap>(gaps: [T, ...T[]], options: CauseOptions<T>): [string, T[]][] {
  const { most, verbose, moreIn = '--verbose' } = options;
  const reasons = [...groupBy(gaps, ({ cause }) => cause)];
  if (verbose) return reasons.map(([cause, own]) => [`${listed(subjectsOf(own))}: ${cause}`, own]);
  const one = asOneGap(gaps);
  if (one) return [[`${one.subject}: ${one.cause}`, gaps]];
  const shown = reasons.length > most.sentences + 1 ? reasons.slice(0, most.sentences) : reasons;
  const rest = reasons.slice(shown.length).flatMap(([, own]) => own);
  if (rest.length) shown.push([`see ${moreIn}`, rest as [T, ...T[]]]);
  return shown.map(([cause, own]) => [`${extentText(own)}: ${cause}`, own]);
}

/** One sentence for each cause, and each cure once, beneath the causes that it cures. */
export function causeLines<T extends Gap>(gaps: readonly T[], { width }: Screen, options: CauseOptions<T>): string[] {
  const { most, moreIn, notesOn } = options;
  const groups = groupByCause(gaps);
  const byCure = groupBy(groups.slice(0, most.causes), (group) => JSON.stringify(cureOf(group)));
  const lines = [...byCure.values()].flatMap((cured) => {
    const cure = cureOf<Gap['cure']>(cured[0]) ?? [];
    return [
      ...cured
        .flatMap((group) => sentencesOf(group, options))
        .flatMap(([sentence, own]) => [
          ...paragraph('    - ', sentence, width),
          ...(notesOn?.(own) ?? []).flatMap((note) => paragraph('      ', note, width)),
        ]),
      ...instructions('      Fix: ', typeof cure === 'string' ? [cure] : cure, width),
    ];
  });
  return [...lines, ...moreLine(groups.length - most.causes, 'cause', '    - ', moreIn)];
}
