import type { Blindspot } from '../../model/result.ts';
import { listed, someOf } from '../../model/text.ts';
import { areaOf } from '../areas.ts';
import { type BriefStatus, type CurrentStatus, titleOf } from '../current-status.ts';
import { causeWords, groupByCause, isNeverSeen } from '../gap-causes.ts';
import { narrowingTexts } from '../narrowing.ts';
import { asOneGap, causeLines, countTexts, type Gap, isOfServer } from './causes.ts';
import { blindspotLines } from './findings.ts';
import { paint, type Screen } from './screen.ts';
import { paragraph } from './width.ts';

/** Without --verbose. */
const MOST = { causes: 8, sentences: 3, names: 2, unknown: 8 };

/** Whether a gap is part of what an unknown item says was never seen. */
function isPartOf(whole: Blindspot, gap: Blindspot): boolean {
  const hasOwnCause = gap.accepted !== undefined || gap.grantedBy !== undefined || gap.kind === 'absent';
  const isInside =
    areaOf(whole) === areaOf(gap) && (whole.component === undefined || whole.component === gap.component);
  return isNeverSeen(whole) && isInside && !hasOwnCause;
}

function titledCauseLines(title: string, gaps: readonly Gap[], screen: Screen, moreIn?: string): string[] {
  return gaps.length ? [paint(screen, 'faint', `  ${title}`), ...causeLines(gaps, screen, { most: MOST, moreIn })] : [];
}

/** Many servers that one cause hides are one item. */
function withServersCounted(unknown: readonly Blindspot[]): Blindspot[] {
  const many = groupByCause(unknown.filter(isOfServer)).filter((group) => group.length > MOST.names);
  const counted = new Set(many.flat());
  return [...unknown.filter((item) => !counted.has(item)), ...many.flatMap((group) => asOneGap(group) ?? group)];
}

/** An area or a component that was never seen is one item, which counts its gaps. */
export function unknownLines(
  { unknown, notCovered }: CurrentStatus,
  screen: Screen,
  verbose: boolean,
  moreIn?: string,
): string[] {
  const withCounts = (verbose ? unknown : withServersCounted(unknown)).map((item) => {
    const counts = isNeverSeen(item) ? countTexts(notCovered.filter((gap) => isPartOf(item, gap))) : [];
    return counts.length ? { ...item, subject: `${item.subject} (${listed(counts)})` } : item;
  });
  return blindspotLines('Unknown', 'unsure', withCounts, screen, { most: verbose ? Infinity : MOST.unknown, moreIn });
}

export function notCoveredLines(
  { unknown, notCovered }: CurrentStatus,
  screen: Screen,
  verbose: boolean,
  moreIn?: string,
): string[] {
  if (verbose) {
    const each = notCovered.map((gap) =>
      gap.accepted === undefined ? gap : { ...gap, cause: `${gap.cause}; ${causeWords(gap)}`, cure: undefined },
    );
    return blindspotLines('Not covered', 'faint', each, screen);
  }
  const neverSeen = unknown.filter(isNeverSeen);
  const rest = notCovered.filter((gap) => !neverSeen.some((item) => isPartOf(item, gap)));
  return titledCauseLines('Not covered', rest, screen, moreIn);
}

/** The certificates at the edge whose CA is not known. They are covered in all else. */
export function trustNotJudgedLines({ certificates }: CurrentStatus, screen: Screen, verbose: boolean): string[] {
  const names = certificates.flatMap(({ name, trustNotJudged }) => (trustNotJudged ? name : []));
  if (names.length === 0) return [];
  const text = `${someOf(names, verbose ? Infinity : MOST.names)}. To have it judged, name the CA under extraCas.`;
  return paragraph('  Trust is not judged: ', text, screen.width);
}

/** Each cause once, for all the clusters that have it. */
export function fleetNotCoveredLines(
  title: string,
  clusters: readonly BriefStatus[],
  screen: Screen,
  namesClusters = true,
): string[] {
  const gaps = clusters.flatMap((one) =>
    one.notCovered.map((gap) => ({ ...gap, cluster: namesClusters ? titleOf(one) : undefined })),
  );
  return titledCauseLines(title, gaps, screen);
}

export function narrowingLines(clusters: readonly BriefStatus[], screen: Screen, verbose = false, indent = '') {
  return narrowingTexts(clusters, verbose ? Infinity : undefined).flatMap((text) =>
    paragraph(indent, text, screen.width - 2).map((line, index) => (index ? `  ${line}` : line)),
  );
}
