import type { NoticeFilter } from '../model/notify-config.ts';
import type { Bulletin, Entry, Message } from './channel.ts';
import { distinct, labelPairs, messageId, plain } from './wording.ts';

/** As SNS takes them. Raw delivery to SQS allows ten. */
export type Attributes = Record<string, { DataType: 'String' | 'String.Array'; StringValue: string }>;

/**
 * An attribute with one value is a String. With several it is a String.Array, which a filter matches
 * by any element, so a subscriber gets every message that holds a notice it asked for.
 */
export function attributesOf(message: Message): Attributes {
  const each = (value: (entry: Entry) => string) => oneOrMany(message.map(value));
  return {
    cluster: each(({ cluster }) => cluster.name),
    rule: each(({ notice }) => notice.finding.rule),
    severity: each(({ notice }) => notice.finding.severity),
    kind: each(({ notice }) => notice.kind),
    findingId: each(({ notice }) => notice.finding.id),
    noticeId: each(({ notice }) => notice.id),
    messageId: oneOrMany([messageId(message)]),
    labels: many(labelPairs(message[0].cluster.labels)),
  };
}

export function bulletinAttributes({ kind, severities, labels }: Bulletin): Attributes {
  return { kind: oneOrMany([kind]), severity: oneOrMany(severities), labels: many(labels.flatMap(labelPairs)) };
}

/**
 * The values of `labels` that a subscription's policy matches. A certificate has no attribute of its own, as that
 * would be the eleventh. A policy cannot ask for two values of one attribute, so label and certificate are joined.
 */
export function subscriptionLabels({ labels = {}, certificate }: NoticeFilter): string[] {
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

function oneOrMany(values: string[]): Attributes[string] {
  const [only, ...others] = distinct(values);
  // SNS refuses an empty String.
  return only && others.length === 0 ? { DataType: 'String', StringValue: plain(only) } : many(values);
}

function many(values: string[]): Attributes[string] {
  return { DataType: 'String.Array', StringValue: JSON.stringify(distinct(values).map(plain)) };
}
