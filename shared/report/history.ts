import type { Ownership } from '../model/area.ts';
import type { HistoryEvent, HistoryRow } from '../model/history.ts';
import { counted, listed } from '../model/text.ts';
import { formatDuration, formatInstant, type Instant } from '../model/time.ts';
import type { CertificateId, EventOf, Period, Rotation } from './audit/audit.ts';
import { reflectedRotation, startedRotation } from './audit/rotations.ts';
import { atMost, CAUSE_WORDS, lengthText, timeText, tookText, VERDICT_WORDS } from './audit/words.ts';
import type { Listed } from './fleet.ts';
import { trustText } from './trust-line.ts';

/** One line of a cluster's timeline. */
export interface HistoryLine extends Partial<Ownership> {
  /** The check that saw it. */
  at: Instant;
  /** One word. */
  event: string;
  component?: string;
  certificate?: string;
  holder?: string;
  serial?: string;
  text: string;
}

type UntimedLine = Omit<HistoryLine, 'at'>;

const serials = (versions: CertificateId[]): string => listed(versions.map(({ serial }) => serial));

function heldLine(event: EventOf<'held'>, at: Instant, rotation?: Rotation): UntimedLine {
  const { certificate, component, holder, from, to } = event;
  const about = { component, certificate, holder, serial: to.map(({ serial }) => serial).join(' ') };
  if (!to.length) return { ...about, event: 'gone', text: `${certificate}: ${holder} is no longer there` };
  if (rotation && to.length === 1 && to[0]?.sha256 === rotation.to.sha256) {
    const after = rotation.startKnown ? ` within ${atMost(at - rotation.when.earliest)}` : '';
    return { ...about, event: 'taken-up', text: `${certificate}: ${serials(to)}${after} on ${holder}` };
  }
  const before = from.length ? `, after ${serials(from)}` : '';
  return { ...about, event: 'holds', text: `${certificate}: ${holder} has ${serials(to)}${before}` };
}

function lineOf(event: HistoryEvent, row: HistoryRow, open: Map<string, Rotation>): UntimedLine | undefined {
  switch (event.type) {
    case 'rotation': {
      const { certificate, component, from, to, when, grace } = event;
      const about = { component, certificate, serial: to.serial };
      if (!from && !event.underWay) {
        const text = `${certificate}: first seen, as ${to.serial}`;
        return row.previousCheckAt === undefined ? undefined : { ...about, event: 'new', text };
      }
      const rotation = startedRotation(event, row);
      open.set(certificate, rotation);
      const [earliest, latest] = [when.earliest, when.latest].map((at) =>
        timeText(at).replace(timeText(row.at).slice(0, 11), ''),
      );
      const known = when.latest - when.earliest > 1000 ? `between ${earliest} and ${latest}` : `at ${latest}`;
      const time = rotation.startKnown ? known : 'before this check';
      const text = `${certificate}: ${from ? `${from.serial} was replaced by` : 'replaced by'} ${to.serial} ${time}, with a grace of ${formatDuration(grace)}`;
      return { ...about, event: 'rotation', text };
    }
    case 'held': {
      const rotation = open.get(event.certificate);
      if (event.stage === 'replica' && event.to.length) rotation?.takenUp.push({ holder: event.holder, by: row.at });
      return row.previousCheckAt === undefined && !rotation ? undefined : heldLine(event, row.at, rotation);
    }
    case 'reflected': {
      const { certificate, component } = event;
      const rotation = open.get(certificate);
      open.delete(certificate);
      const done = rotation && reflectedRotation(rotation, event);
      const onlyCopies = rotation && !rotation.takenUp.length ? ' (no replica was seen to change)' : '';
      const verdict = done ? ` after ${tookText(done.took)}: ${VERDICT_WORDS[done.verdict]}` : '';
      return {
        component,
        certificate,
        serial: done?.to.serial,
        event: 'reflected',
        text: `${certificate}: everywhere${verdict}${onlyCopies}`,
      };
    }
    case 'merged': {
      const { certificate, component, from } = event;
      const rotation = open.get(from);
      open.delete(from);
      if (rotation && !open.has(certificate)) open.set(certificate, rotation);
      return {
        component,
        certificate,
        event: 'merged',
        text: `${certificate}: ${from} has the same source, and is part of it`,
      };
    }
    case 'renewal': {
      const { certificate, component, replica: holder, from, to } = event;
      const text = `${certificate}: ${holder} renewed ${from.serial} to ${to.serial}`;
      return { component, certificate, holder, serial: to.serial, event: 'renewal', text };
    }
    case 'trust':
      return { component: event.component, holder: event.holder, event: 'trust', text: trustText(event) };
    case 'restart': {
      const { component, replica: holder, count, cause, detail } = event;
      const times = count > 1 ? `${count} times, last at` : 'at';
      const text = `${holder} restarted ${times} ${timeText(event.at)}: ${CAUSE_WORDS[cause]}${detail ? ` (${detail})` : ''}`;
      return { component, holder, event: 'restart', text };
    }
    case 'finding': {
      const { change, component, certificate, rule, summary, silencedBy } = event;
      const holder = event.replicas.join(' ');
      const more = change === 'pending' || change === 'firing' ? `: ${summary}` : ` of ${certificate ?? component}`;
      return {
        component,
        certificate,
        holder,
        event: event.unrepaired ? 'closed' : change,
        text: `${rule}${more}${event.unrepaired ? ': Closed, not seen to be repaired' : ''}${silencedBy ? ` (silenced by ${silencedBy})` : ''}`,
      };
    }
    case 'status':
      return {
        event: 'status',
        text: event.status + (event.asleep ? ', asleep' : event.unseen ? ', its API cannot be read' : ''),
      };
    case 'gap':
      return {
        event: 'gap',
        text: `no check ran for ${lengthText(event.to - event.from)}, since ${formatInstant(event.from)}`,
      };
    case 'retired':
      return { event: 'retired', text: 'it left the fleet' };
    default:
      return undefined;
  }
}

/** Cause before effect. */
const ORDER: HistoryEvent['type'][] = [
  'gap',
  'merged',
  'rotation',
  'renewal',
  'restart',
  'held',
  'reflected',
  'trust',
  'finding',
  'status',
  'retired',
];

export async function* readHistory({ entry, source }: Listed, { from, to }: Period): AsyncIterable<HistoryLine> {
  const open = new Map<string, Rotation>();
  for await (const row of source.store.history(entry.key, from, to)) {
    const events = row.events.toSorted((a, b) => ORDER.indexOf(a.type) - ORDER.indexOf(b.type));
    if (row.previousCheckAt === undefined) {
      const seen = events.filter(({ type }) => type === 'rotation').length;
      yield { at: row.at, event: 'first', text: `the first check saw ${counted(seen, 'certificate')}` };
    }
    const renewed = new Set(events.flatMap((one) => (one.type === 'renewal' ? `${one.to.sha256} ${one.replica}` : [])));
    for (const event of events) {
      if (event.type === 'held' && renewed.has(`${event.to[0]?.sha256} ${event.holder}`)) continue;
      const line = lineOf(event, row, open);
      if (line) yield { at: row.at, ...line, ...('area' in event && { area: event.area, namespace: event.namespace }) };
    }
  }
}
