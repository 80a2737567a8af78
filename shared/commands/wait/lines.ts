import { CLEAN_CHECKS } from '../../judge/track/locations.ts';
import { groupBy } from '../../model/group.ts';
import { counted, listed, printable } from '../../model/text.ts';
import { type Duration, formatDuration } from '../../model/time.ts';
import { NARROWING_WORDS } from '../../report/narrowing.ts';
import { describeScope, type Scope } from '../../report/scope/scope.ts';
import { paint, painted, type Screen, type Tone } from '../../report/terminal/screen.ts';
import { pad, paragraph, startOf } from '../../report/terminal/width.ts';
import type { LocationProgress } from './locations.ts';
import type { RotationProgress } from './progress.ts';

const TONES: Record<LocationProgress['state'], Tone> = {
  current: 'good',
  stale: 'bad',
  unseen: 'unsure',
  confirming: 'wait',
};

const isCurrent = ({ state }: LocationProgress): boolean => state === 'current';
const currentCount = (holders: readonly LocationProgress[]): string =>
  `${holders.filter(isCurrent).length} of ${holders.length}`;
const who = ({ stage, name }: LocationProgress): string => (stage === 'copy' ? `the copy ${name}` : name);

function stateText({ state, stage, serials, clean, cause, shownBy }: LocationProgress): string {
  if (shownBy) return `has its own leaf from before the change, and gets another by ${shownBy} or when it restarts`;
  if (state === 'unseen') return `cannot be seen${cause ? `: ${cause}` : ''}`;
  if (state === 'confirming') return `gave ${clean} of ${CLEAN_CHECKS} clean samples`;
  const verb = stage === 'copy' ? 'holds' : 'serves';
  return state === 'stale' ? `still ${verb} ${listed(serials)}` : `now ${verb} ${listed(serials)}`;
}

/** A line for each thing that changed. At first sight, for each that is not as it should be. */
export function changeLines(now: RotationProgress, before: RotationProgress | undefined): string[] {
  const line = (location: LocationProgress): string =>
    `${location.certificate}: ${who(location)} ${stateText(location)}`;
  const said = new Set([...(before?.holders.map(line) ?? []), ...(before?.obstacles ?? [])]);
  const lines = [
    ...(before || !now.holders.length ? [] : [`${currentCount(now.holders)} copies and replicas are current`]),
    ...now.holders.filter((location) => before?.holders.length || !isCurrent(location)).map(line),
    ...(now.hopeless ? [] : now.obstacles),
  ];
  return lines.filter((each) => !said.has(each)).map((each) => printable(`${now.name}: ${each}`));
}

/** The picture on a terminal. `moving` names the certificates that were ever behind. No line wraps. */
export function boardLines(
  { name, holders, obstacles }: RotationProgress,
  moving: Set<string>,
  screen: Screen,
): string[] {
  const cut = (text: string, tone?: Tone): string => paint(screen, tone, startOf(printable(text), screen.width - 1));
  const shown = groupBy(
    holders.filter(({ certificate }) => moving.has(certificate)),
    ({ certificate }) => certificate,
  );
  return [
    cut(`${name}: ${currentCount(holders)} current`, 'strong'),
    ...obstacles.map((obstacle) => cut(`  ${obstacle}`, 'unsure')),
    ...[...shown].flatMap(([certificate, group]) => [
      cut(`  ${certificate}  [${group.map((each) => (isCurrent(each) ? '#' : '-')).join('')}] ${currentCount(group)}`),
      ...group.map((location) => {
        const detail =
          location.state === 'confirming' ? stateText(location) : (location.cause ?? location.serials.join(' '));
        return cut(
          `    ${pad(location.state, 11)}${pad(location.stage === 'copy' ? 'the copy' : location.name, 36)}  ${detail}`,
          TONES[location.state],
        );
      }),
    ]),
  ];
}

export function outcomeLines(
  clusters: readonly RotationProgress[],
  took: Duration,
  screen: Screen,
  scope?: Scope,
): string[] {
  const { width } = screen;
  const lines = clusters
    .toSorted((a, b) => Number(b.done) - Number(a.done))
    .flatMap(({ name, done, holders, obstacles, hopeless, notes, skipped }) => {
      if (skipped) return paragraph('', `${name}: SKIPPED. It has nothing there that is checked.`, width);
      const behind = holders.filter((location) => !isCurrent(location));
      const certificates = counted(new Set(holders.map(({ certificate }) => certificate)).size, 'certificate');
      const title = done
        ? `${name}: DONE. Every copy and replica of ${certificates} is current.`
        : `${name}: NOT DONE.${holders.length && !hopeless ? ` ${currentCount(holders)} copies and replicas are current.` : ''}`;
      return [
        ...painted(screen, done ? 'good' : 'bad', '', title),
        ...obstacles.flatMap((obstacle) => paragraph('  ', obstacle, width)),
        ...[...groupBy(hopeless ? [] : behind, ({ certificate }) => certificate)].flatMap(([certificate, group]) => [
          ...paragraph('  ', certificate, width),
          ...group.flatMap((location) => paragraph('    - ', `${who(location)} ${stateText(location)}`, width)),
        ]),
        ...(hopeless ? [] : notes).flatMap((note) => paragraph('  ', note, width)),
      ];
    });
  const has = (state: LocationProgress['state']): boolean =>
    clusters.some(({ holders, hopeless }) => !hopeless && holders.some((location) => location.state === state));
  const next = [
    `Waited ${formatDuration(took)}.`,
    (has('stale') || clusters.some(({ unusable }) => unusable)) && 'rotawatch check gives the remedy.',
    has('unseen') && 'rotawatch doctor says how to reach a replica, and --certificate NAME waits for less.',
  ];
  const narrowed = scope ? paragraph(`${NARROWING_WORDS.scope}: `, describeScope(scope), width) : [];
  return [...narrowed, ...lines, ...paragraph('', next.filter(Boolean).join(' '), width)];
}
