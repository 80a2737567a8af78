import { uniq } from 'es-toolkit/array/uniq';
import type { NoticeFilter } from '../../model/notify-config.ts';
import type { Announcement, Entry, Message } from '../channel.ts';
import { subscriptionsReached } from '../filter.ts';
import { filterValuesOf, labelPairs, messageId, plain, scopesOf } from '../text/wording.ts';

/** As SNS takes them. Raw delivery to SQS allows ten. */
export type Attributes = Record<string, { DataType: 'String' | 'String.Array'; StringValue: string }>;

/**
 * An attribute with one value is a String. With several it is a String.Array, which a filter matches
 * by any element, so a subscriber gets every message that holds a notice it asked for.
 */
export function attributesOf(message: Message, subscriptions: NoticeFilter[] = []): Attributes {
  const each = (value: (entry: Entry) => string) => oneOrMany(message.map(value));
  return {
    cluster: each(({ cluster }) => cluster.name),
    rule: each(({ notice }) => notice.finding.rule),
    severity: oneOrMany(message.flatMap((entry) => filterValuesOf(entry).severities)),
    kind: each(({ notice }) => notice.kind),
    findingId: each(({ notice }) => notice.finding.id),
    noticeId: each(({ notice }) => notice.id),
    messageId: oneOrMany([messageId(message)]),
    labels: many(
      message.flatMap((entry) => [...filterValuesOf(entry).labels, ...certificateLabels(entry, subscriptions)]),
    ),
    ...ownership((name) => message.flatMap(scopesOf).flatMap((scope): string | never[] => scope[name] ?? [])),
  };
}

function certificateLabels(entry: Entry, subscriptions: NoticeFilter[]): string[] {
  const certificates = scopesOf(entry).flatMap(({ certificate }) => certificate ?? []);
  const asking = subscriptions.filter((subscription) => subscription.certificate);
  return subscriptionsReached(asking, entry).flatMap((index) =>
    subscriptionLabels({ ...asking[index], certificate: certificates }),
  );
}

export function announcementAttributes(
  { kind, severities, labels }: Announcement,
  subscriptions: NoticeFilter[],
): Attributes {
  // A test alert has every value that a subscription to a part of a cluster asks for.
  const tested = kind === 'test' ? subscriptions : [];
  const pairs = labels.flatMap(labelPairs);
  const reached = tested.filter((one) => labelPairs(one.labels).every((pair) => pairs.includes(pair)));
  return {
    kind: oneOrMany([kind]),
    severity: oneOrMany(severities),
    labels: many([...pairs, ...reached.flatMap(subscriptionLabels)]),
    ...ownership((name) => tested.flatMap((subscription): string[] => subscription[name] ?? [])),
  };
}

/**
 * The values of `labels` that a subscription's policy matches. A certificate has no attribute of its own, as that
 * would be the eleventh. A policy cannot ask for two values of one attribute, so label and certificate are joined.
 */
export function subscriptionLabels({ labels, certificate }: NoticeFilter): string[] {
  const pairs = labelPairs(labels);
  return certificate?.map((name) => [...pairs, `rotawatch/certificate=${name}`].join(',')) ?? pairs;
}

/** What they add to the size of a message. */
export function attributeBytes(attributes: Attributes): number {
  return Object.entries(attributes).reduce(
    (sum, [name, { DataType, StringValue }]) => sum + Buffer.byteLength(name + DataType + StringValue),
    0,
  );
}

/** Each is left out if it has no value. */
function ownership(valuesOf: (name: 'area' | 'namespace') => string[]): Attributes {
  const names = (['area', 'namespace'] as const).filter((name) => valuesOf(name).length > 0);
  return Object.fromEntries(names.map((name) => [name, oneOrMany(valuesOf(name))]));
}

function oneOrMany(values: string[]): Attributes[string] {
  const [only, ...others] = uniq(values);
  // SNS refuses an empty String.
  return only && others.length === 0 ? { DataType: 'String', StringValue: plain(only) } : many(values);
}

function many(values: string[]): Attributes[string] {
  return { DataType: 'String.Array', StringValue: JSON.stringify(uniq(values).map(plain)) };
}
