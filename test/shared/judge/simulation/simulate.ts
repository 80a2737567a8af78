import { RULE_IDS } from '../../../../shared/model/rules.ts';
import { formatDuration } from '../../../../shared/model/time.ts';
import { HEALTHY_EVENTS } from './healthy-events.ts';
import { play, type Timeline } from './timeline.ts';

/** Compares the notices with what really happened. Gives the first thing that is wrong. */
function mistakeIn({ truth, notices, checks }: Timeline): string | undefined {
  const { fault, names, beganAt, mustFireBy, end } = truth;
  const news = notices.filter(({ kind }) => kind !== 'reminder');
  // A finding is announced again when it has more replicas.
  const hasGrown = ({ kind, finding }, before) =>
    kind === 'firing' &&
    before?.kind === 'firing' &&
    before.finding.id === finding.id &&
    before.finding.replicas.length < finding.replicas.length;
  const [firing, resolved, ...more] = news.filter((notice, index) => !hasGrown(notice, news[index - 1]));
  if (!fault) return firing && `a healthy cluster sent ${firing.finding.rule}`;

  if (!firing || firing.at > mustFireBy) return 'it did not fire in time';
  if (firing.finding.rule !== fault.rule) return `${firing.finding.rule} fired instead`;
  // The cluster's clock is known to a few seconds.
  if (firing.at < beganAt + fault.notBefore - 5000) return 'it fired too soon';
  if (names && !firing.finding.replicas.includes(names)) return `it did not name ${names}`;

  if (!resolved) return 'it never closed';
  if (resolved.kind !== 'resolved' || resolved.finding.id !== firing.finding.id)
    return `${resolved.finding.rule} also fired`;
  if (resolved.at < end.at) return 'it closed while the fault went on';
  if (end.as === 'hidden' && !resolved.unrepaired) return 'it was called resolved and was not repaired';
  // A day with no proof either way closes restart-on-rotation, which is then rightly not called repaired.
  const hadNoProof = fault.rule === 'restart-on-rotation' && checks.at(-1) - end.at > 24 * 3_600_000;
  if (end.as === 'repaired' && resolved.unrepaired && !hadNoProof) return 'it was repaired and not called resolved';
  return more[0] && `${more[0].finding.rule} fired after the end`;
}

/** The simulated cluster has no webhooks, and is not on EKS. */
const NOT_SIMULATED = ['webhook-failing', 'ca-change'];

function tally(counts: Record<string, number>, key: string) {
  counts[key] = (counts[key] ?? 0) + 1;
}

/** Plays the timelines with the seeds from `first` on. `play(seed)` gives any of them again. */
export function simulate(first: number, timelines: number) {
  const wrong: { timeline: string; mistake: string; log: string[] }[] = [];
  const fired = Object.fromEntries(RULE_IDS.filter((rule) => !NOT_SIMULATED.includes(rule)).map((rule) => [rule, 0]));
  const healthyEvents = Object.fromEntries(Object.keys(HEALTHY_EVENTS).map((name) => [name, 0]));
  const [intervals, endings] = [{}, {}];
  let checks = 0;
  for (let seed = first; seed < first + timelines; seed++) {
    const timeline = play(seed);
    const mistake = mistakeIn(timeline);
    if (mistake) wrong.push({ timeline: timeline.title, mistake, log: timeline.log });
    for (const { kind, finding } of timeline.notices) if (kind === 'firing') tally(fired, finding.rule);
    for (const name of timeline.events) tally(healthyEvents, name);
    tally(intervals, formatDuration(timeline.interval));
    tally(endings, timeline.truth.end?.as ?? 'healthy');
    checks += timeline.checks.length;
  }
  const neverHappened = Object.entries({ ...fired, ...healthyEvents }).flatMap(([name, count]) => (count ? [] : name));
  const lines = Object.entries({ 'Rules fired': fired, Intervals: intervals, Endings: endings }).map(
    ([title, counts]) =>
      `${title}: ${Object.entries(counts)
        .map((entry) => entry.join(' '))
        .join(', ')}`,
  );
  return { wrong, neverHappened, report: [`${timelines} timelines, ${checks} checks`, ...lines, ''].join('\n') };
}
