import { uniq } from 'es-toolkit/array/uniq';
import { counted } from '../../model/text.ts';
import type { Entry, Message } from '../channel.ts';
import { clipBytes, clusterKeysOf, commonLabelPairs, isStorm, isUniform, plain } from './wording.ts';

/** SNS wants fewer than 100 characters. Counting bytes is safe however it counts them. */
const SUBJECT_BYTES = 99;
const LEAST_DETAIL_BYTES = 24;

export function subjectLine(text: string): string {
  return clipBytes(plain(text).trim(), SUBJECT_BYTES) || 'rotawatch';
}

/** What needs attention first: new before reminded before resolved, within that critical before warning. */
export function byUrgency(a: Entry, b: Entry): number {
  const rank = ({ notice: { kind, finding } }: Entry): number =>
    (kind === 'resolved' ? 4 : 0) + (finding.severity === 'critical' ? 0 : 2) + (kind === 'reminder' ? 1 : 0);
  return rank(a) - rank(b);
}

export function statusWord({ notice: { kind, finding, unrepaired } }: Entry): string {
  if (kind === 'resolved') return unrepaired ? 'closed' : 'resolved';
  return kind === 'reminder' ? `still ${finding.severity}` : finding.severity;
}

/** Such as `[critical] prod: rotation-not-reflected for api-cert (111122223333 us-east-1)`. */
export function subjectOf(message: Message): string {
  const [first = message[0]] = message.toSorted(byUrgency);
  const { rule, certificate, component } = first.notice.finding;
  const storm = isStorm(message);
  const clusters = clusterKeysOf(message).length;
  const who = storm ? counted(clusters, 'cluster') : clipBytes(plain(first.cluster.name), 44);
  const more = message.length > 1 && !(storm && isUniform(message)) ? ` and ${message.length - 1} more` : '';
  const start = `[${statusWord(first)}] ${who}: ${rule}`;

  const team = commonLabelPairs(message).join(', ');
  const about = certificate ?? component;
  const detail = plain(storm ? team && ` for ${team}` : about && ` for ${about}`);
  const places = uniq(message.map(({ cluster }) => [cluster.account, cluster.region].filter(Boolean).join(' ')));
  const place = places.length === 1 && places[0] ? plain(` (${places[0]})`) : '';

  const whole = storm ? more + detail : detail + more;
  // Without a name, the alerts of two workloads would have one subject.
  const room = SUBJECT_BYTES - Buffer.byteLength(start + more + place);
  const clipped = !storm && room >= LEAST_DETAIL_BYTES ? clipBytes(detail, room) : '';
  const candidates = [start + whole + place, start + clipped + more + place, start + whole];
  return subjectLine(candidates.find((text) => Buffer.byteLength(text) <= SUBJECT_BYTES) ?? start + more);
}
