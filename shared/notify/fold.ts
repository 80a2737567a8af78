import { uniq } from 'es-toolkit/array/uniq';
import { grouped } from '../model/group.ts';
import type { NoticeFilter } from '../model/notify-config.ts';
import type { Channel, Entry, Message } from './channel.ts';
import { subscriptionsReached } from './filter.ts';
import { byUrgency } from './text/subject.ts';
import { clusterKeysOf, filterValuesOf, groupKeyOf } from './text/wording.ts';

/** More clusters than this on one rule are a storm. */
const STORM = 10;

/** Messages that may leave in any order, once the waves before them are out. */
type Wave = Message[];

/** Makes messages of rows, of which each cluster's are in order. The most urgent message of a wave comes first. */
export function foldIntoWaves(rows: Entry[][], channel: Channel): Wave[] {
  const { subscriptions, foldsBacklogAbove: most = Infinity } = channel;
  let waves = foldStorms(rows, subscriptions ?? []);
  if (waves.flat().length > most) waves = foldBacklog(rows.flat(), subscriptions, most);
  return waves.map((wave) =>
    wave
      .map((message) => ({ message, top: message.reduce((a, b) => (byUrgency(a, b) <= 0 ? a : b)) }))
      .sort((a, b) => byUrgency(a.top, b.top))
      .flatMap(({ message }) => splitToFit(message, channel)),
  );
}

function eventOf({ notice }: Entry): string {
  return `${notice.finding.rule} ${notice.kind}`;
}

/** Notices for different subscriptions share no message, so that each subscriber gets only its own. */
function subscribersOf(entry: Entry, subscriptions: NoticeFilter[]): string {
  return JSON.stringify(subscriptionsReached(subscriptions, entry));
}

/** A wave has at most one row of each cluster. */
function foldStorms(rows: Entry[][], subscriptions: NoticeFilter[]): Wave[] {
  let queues: Entry[][][] = grouped(rows, ([first]) => first?.cluster.key);
  const clusterCounts = new Map<string, number>();
  for (const event of queues.flatMap((queue) => uniq(queue.flat().map(eventOf)))) {
    clusterCounts.set(event, (clusterCounts.get(event) ?? 0) + 1);
  }
  const inStorm = (entry: Entry): boolean => (clusterCounts.get(eventOf(entry)) ?? 0) > STORM;
  const audienceOf = (entry: Entry) => [filterValuesOf(entry).labels, subscribersOf(entry, subscriptions)];

  const waves: Wave[] = [];
  while (queues.length > 0) {
    // Rows of a storm stay until the rows ahead of them are out in every cluster, so that they fold together.
    const calm = queues.filter(([first]) => !first?.some(inStorm));
    const entries = (calm.length > 0 ? calm : queues).flatMap((queue) => queue.shift() ?? []);
    queues = queues.filter((queue) => queue.length > 0);

    const teams = grouped(entries.filter(inStorm), (entry) =>
      JSON.stringify([eventOf(entry), filterValuesOf(entry).severities, audienceOf(entry)]),
    );
    // A team with one cluster in the storm is better served by that cluster's whole message.
    const folded = teams.filter((team) => clusterKeysOf(team).length > 1);
    const taken = new Set(folded.flat());
    const rest = entries.filter((entry) => !taken.has(entry));
    waves.push([...folded, ...grouped(rest, (entry) => JSON.stringify([entry.cluster.key, audienceOf(entry)]))]);
  }
  return waves;
}

type Trait = (entry: Entry) => string;

/**
 * One message for each team, whatever the rules and kinds. A topic's known subscriptions and its `team` label always
 * keep messages apart. So do other labels, those with the most values first, and then severity, while the backlog stays short.
 */
function foldBacklog(entries: Entry[], subscriptions: NoticeFilter[] | undefined, most: number): Wave[] {
  const pairs = new Map(entries.map((entry) => [entry, filterValuesOf(entry).labels]));
  const label =
    (name: string): Trait =>
    (entry) =>
      JSON.stringify(pairs.get(entry)?.filter((pair) => pair.startsWith(`${name}=`)));
  const severity: Trait = (entry) => filterValuesOf(entry).severities.join();
  const labels = uniq([...pairs.values()].flat().map((pair) => pair.slice(0, pair.indexOf('='))))
    .map((name) => ({ trait: label(name), values: uniq(entries.map(label(name))).length }))
    .sort((a, b) => b.values - a.values)
    .map(({ trait }) => trait);

  let keys = entries.map((entry) => (subscriptions ? subscribersOf(entry, subscriptions) + label('team')(entry) : ''));
  for (const trait of [...labels, severity]) {
    const count = uniq(keys).length;
    const finer = entries.map((entry, index) => keys[index] + trait(entry));
    // The first label that divides them may be what subscribers filter by, which is worth a second drain.
    const limit = count === 1 && subscriptions ? 2 * most : Math.max(count, most);
    if (uniq(finer).length <= limit) keys = finer;
  }

  // When a finding's audience changed, its later notices are in another message, which has to follow.
  const latest = new Map<string, { key?: string; wave: number }>();
  const placed = entries.map((entry, index) => {
    const findingKey = `${entry.notice.finding.id} ${entry.cluster.key}`;
    const before = latest.get(findingKey);
    const place = { key: keys[index], wave: before ? before.wave + Number(before.key !== keys[index]) : 0 };
    latest.set(findingKey, place);
    return { entry, ...place };
  });
  return grouped(placed, ({ wave }) => wave).map((wave) =>
    grouped(wave, ({ key }) => key).map((message) => message.map(({ entry }) => entry) as Message),
  );
}

export function splitToFit(message: Message, channel: Channel): Message[] {
  if (message.length === 1 || channel.fits(message)) return [message];
  return splitMessage(message).flatMap((part) => splitToFit(part, channel));
}

/** In two. A group is divided only if it is all that the message has. */
export function splitMessage(message: Message): Message[] {
  const groups = grouped(message, groupKeyOf);
  return (groups.length > 1 ? halvesOf(groups).map((half) => half.flat()) : halvesOf(message)) as Message[];
}

export function halvesOf<T>(items: T[]): T[][] {
  const half = Math.ceil(items.length / 2);
  return [items.slice(0, half), items.slice(half)];
}
