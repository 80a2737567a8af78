import { SAME_END } from '../../judge/trust/ca-needs.ts';
import type { Risk } from '../../model/forecast.ts';
import type { EndingLeaf, Hazard, HazardOf } from '../../model/outlook.ts';
import { clip, listed, someOf } from '../../model/text.ts';
import { DAY, type Duration, formatDay, formatDuration, type Instant } from '../../model/time.ts';

/** What a forecast is asked. */
export interface Question {
  now: Instant;
  within: Duration;
  /** Public certificates are taken to last at most this long. */
  lifetime?: Duration;
}

export const USUAL_PERIOD: Duration = 90 * DAY;

/** `checkedAt` is the time of the check that the hazards are from. What had ended by then is a finding. */
type Asked = Question & { checkedAt: Instant };
type Dated = Pick<Risk, 'at' | 'summary' | 'ca'> & { evidence?: string[] };

/** Nothing if it does not fall in the period. */
export function riskOf(hazard: Hazard, asked: Asked): Risk | undefined {
  const { risk, certificate, component, area, namespace, evidence, cure } = hazard;
  const found = dated(hazard, asked);
  return (
    found && {
      risk,
      certificate,
      component,
      area,
      namespace,
      ...found,
      evidence: [...(found.evidence ?? []), ...evidence],
      cure,
    }
  );
}

function dated(hazard: Hazard, asked: Asked): Dated | undefined {
  switch (hazard.risk) {
    case 'no-known-renewer':
      return unrenewed(hazard, asked);
    case 'restart-only':
      return notReloaded(hazard, asked);
    case 'ca-ends-first':
      return caEnds(hazard, asked);
    case 'usage-lost':
      return usageLost(hazard, asked);
    case 'ca-change':
      return hazard.at <= asked.now + asked.within
        ? { at: hazard.at, summary: hazard.summary, ca: hazard.successor }
        : undefined;
  }
}

function endOf({ notBefore, notAfter, isPublic }: EndingLeaf, { lifetime = Infinity }: Question): Instant {
  return isPublic ? Math.min(notAfter, notBefore + lifetime) : notAfter;
}

function endsInPeriod(leaf: EndingLeaf, asked: Asked): boolean {
  return leaf.notAfter > asked.checkedAt && endOf(leaf, asked) <= asked.now + asked.within;
}

/** Such as `ends on 2030-01-31`. */
function endWords(leaf: EndingLeaf, asked: Question): string {
  const end = endOf(leaf, asked);
  const isPast = end < asked.now;
  if (end === leaf.notAfter) return `${isPast ? 'ended' : 'ends'} on ${formatDay(end)}`;
  return `would ${isPast ? 'have ended' : 'end'} on ${formatDay(end)} with a lifetime of ${formatDuration(end - leaf.notBefore)}`;
}

function heldText({ serial, heldBy, notAfter }: EndingLeaf): string {
  return `${serial ? `The serial ${serial}` : 'The first'} is valid until ${formatDay(notAfter)}, in ${heldBy}.`;
}

/** Programs renew the usual public certificates of 90 days. A slower pace may be a person's. */
const SLOWEST_AUTOMATIC_PACE = 90 * DAY;
const MOST_LEAVES_SHOWN = 3;

function unrenewed({ certificate, leaves, more = 0 }: HazardOf<'no-known-renewer'>, asked: Asked): Dated | undefined {
  const { lifetime = Infinity } = asked;
  const ending = leaves
    .filter((leaf) => endsInPeriod(leaf, asked))
    .filter(({ renewal }) => !renewal || renewal.age > Math.max(lifetime, SLOWEST_AUTOMATIC_PACE))
    .sort((a, b) => endOf(a, asked) - endOf(b, asked));
  const [first] = ending;
  if (!first) return undefined;
  const others = ending.slice(MOST_LEAVES_SHOWN).map(({ heldBy }) => heldBy);
  const mayBeMore = more > 0 && ending.length === leaves.length;
  return {
    at: endOf(first, asked),
    summary: `${certificate} ${endWords(first, asked)}, and nothing is known to renew it${first.renewal ? ' that often' : ''}.`,
    evidence: [
      ...ending.slice(0, MOST_LEAVES_SHOWN).map(heldText),
      ...(others.length > 0 ? [`Those in ${listed(others)} also end within the period.`] : []),
      ...(mayBeMore ? [`Up to ${more} more do: rotawatch inventory lists every one.`] : []),
      ...(first.renewal ? [`Its predecessor was replaced at the age of ${formatDuration(first.renewal.age)}.`] : []),
    ],
  };
}

function notReloaded({ certificate, component, leaf }: HazardOf<'restart-only'>, asked: Asked): Dated | undefined {
  if (!endsInPeriod(leaf, asked)) return undefined;
  return {
    at: endOf(leaf, asked),
    summary: `${component} takes up ${certificate} only in new pods, and what its pods hold ${endWords(leaf, asked)}.`,
    evidence: [heldText(leaf)],
  };
}

function caEnds({ certificate, leaf, ca }: HazardOf<'ca-ends-first'>, asked: Asked): Dated | undefined {
  const endsFirst = leaf !== undefined && ca.notAfter <= endOf(leaf, asked) - SAME_END;
  if (ca.notAfter <= asked.checkedAt || !(endsFirst || ca.notAfter <= asked.now + asked.within)) return undefined;
  const ends = `${ca.notAfter < asked.now ? 'ended' : 'ends'} on ${formatDay(ca.notAfter)}`;
  return {
    at: ca.notAfter,
    ca: ca.sha256,
    summary: `${certificate} needs the CA "${clip(ca.subject, 200)}", which ${ends}${endsFirst ? ', before the certificate does' : ''}.`,
    evidence: leaf && [heldText(leaf)],
  };
}

/** Whatever needed a name or a usage has failed by then, or has done without. */
const LOSS_IS_TOLD_FOR = 90 * DAY;

function usageLost({ certificate, loss, isOldInUse }: HazardOf<'usage-lost'>, { now }: Asked): Dated | undefined {
  const { at, usages, names } = loss;
  if (!isOldInUse && now - at > LOSS_IS_TOLD_FOR) return undefined;
  const lost = [
    ...usages.map((usage) => `the usage ${usage} auth`),
    ...(names.length > 0
      ? [`the ${names.length > 1 ? 'names' : 'name'} ${someOf(names.map((name) => clip(name, 253)))}`]
      : []),
  ];
  return { at, summary: `The renewal of ${certificate} on ${formatDay(at)} dropped ${listed(lost)}.` };
}
