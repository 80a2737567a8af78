import { grouped } from '../model/group.ts';
import type { LogHeader } from '../store/receiver-log.ts';
import type { Channel } from './channel.ts';
import type { Audience } from './decide.ts';
import { passesAny } from './filter.ts';
import type { Logs } from './logs.ts';
import { digestOf } from './text/wording.ts';

/** The channels of the configuration that have one id. The first of them sends for all. */
export interface Receiver extends Audience {
  channel: Channel;
  /** As it should be stored. Its `id` names the receiver's logs. */
  header: LogHeader;
}

/** By the id of their logs, in the order of the channels. */
export type Receivers = ReadonlyMap<string, Receiver>;

/** Gives each receiver of the configuration the logs that were its own, or else an id that no other has had. */
export function receiversOf(channels: Channel[], logs: Logs): Receivers {
  const configured = grouped(channels, ({ id }) => id).map(receiverOf);
  const found = findHeaders(configured, logs);
  const usedIds = new Set(logs.headers.map(({ id }) => id));
  const receivers = configured.map((receiver): [string, Receiver] => {
    const { header } = receiver;
    const { id = newId(header, usedIds, logs), failure, upkeepFailure } = found.get(receiver) ?? {};
    usedIds.add(id);
    return [id, { ...receiver, header: { ...header, id, owner: logs.owner, failure, upkeepFailure } }];
  });
  return new Map(receivers);
}

function receiverOf(same: [Channel, ...Channel[]]): Receiver {
  const [channel] = same;
  const { id, name, keepsFindingsOpen, subscriptions, webhook } = channel;
  const filters = same.map(({ filter }) => filter);
  const digests = webhook && {
    address: webhook.address,
    credentials: webhook.credentials(),
    filters: digestOf(filters),
  };
  const header = { id, name, keepsFindingsOpen, webhook: digests };
  return { channel, header, filters, keepsFindingsOpen, subscriptions };
}

/** A cluster may pass from one configuration to another, so they share an id only if they have the same webhook. */
function newId({ id, webhook }: LogHeader, usedIds: ReadonlySet<string>, logs: Logs): string {
  if (!webhook) return id;
  const others = logs.allHeaders.filter((other) => !usedIds.has(other.id));
  const same = others.find(
    (other) => other.webhook?.address === webhook.address && other.webhook.credentials === webhook.credentials,
  );
  if (same) return same.id;
  const isUsed = (one: string): boolean =>
    usedIds.has(one) || others.some((other) => other.id === one) || logs.ofReceiver(one).length > 0;
  let unused = id;
  for (let number = 2; isUsed(unused); number++) unused = `${webhook.address}-${number}`;
  return unused;
}

/**
 * Webhooks at one address with different credentials may be different tenants of a server, so one must never get the
 * logs of another. A webhook whose credentials changed keeps its logs only if its user or its filter is the same, and
 * no other could be meant.
 */
function findHeaders(configured: Receiver[], logs: Logs): Map<Receiver, LogHeader> {
  const countAt = (headers: LogHeader[], { webhook }: LogHeader): number =>
    headers.filter((other) => other.webhook?.address === webhook?.address).length;
  const configuredHeaders = configured.map(({ header }) => header);
  const hasAsManyAsBefore = (stored: LogHeader) => countAt(logs.headers, stored) === countAt(configuredHeaders, stored);
  const isOnlyOne = (stored: LogHeader) => hasAsManyAsBefore(stored) && countAt(logs.headers, stored) === 1;
  const takesAllOf = (receiver: Receiver, { id }: LogHeader): boolean =>
    logs.ofReceiver(id).every(({ cluster, told, waiting }) => {
      const findings = [...Object.values(told), ...waiting.flatMap(({ notices }) => notices)];
      return findings.every(({ finding }) => passesAny(receiver.filters, cluster, finding));
    });

  type Rule = (receiver: Receiver, stored: LogHeader) => boolean;
  const atSameAddress =
    (rule: Rule): Rule =>
    (receiver, stored) =>
      Boolean(stored.webhook) && stored.webhook?.address === receiver.header.webhook?.address && rule(receiver, stored);
  // Format 2 told the webhooks of one address apart only by their order, which is what the configured id still says.
  const withoutCredentials = (rule: Rule): Rule =>
    atSameAddress((receiver, stored) => !stored.webhook?.credentials && rule(receiver, stored));
  const rules: Rule[] = [
    ({ header }, stored) => !header.webhook && header.id === stored.id,
    atSameAddress(({ header }, { webhook }) => header.webhook?.credentials === webhook?.credentials),
    atSameAddress(({ channel }, stored) => Boolean(channel.webhook?.namesUser) && isOnlyOne(stored)),
    atSameAddress(({ header }, { webhook }) => header.webhook?.filters === webhook?.filters),
    withoutCredentials((receiver, stored) => receiver.header.id === stored.id && takesAllOf(receiver, stored)),
    withoutCredentials(takesAllOf),
    withoutCredentials(({ header }, stored) => header.id === stored.id && hasAsManyAsBefore(stored)),
    ({ channel }, stored) => Boolean(stored.isUnfiltered) && channel.webhook?.format1Id === stored.id,
  ];

  const found = new Map<Receiver, LogHeader>();
  for (const rule of rules) {
    const taken = new Set(found.values());
    const pairs = configured
      .filter((receiver) => !found.has(receiver))
      .flatMap((receiver) =>
        logs.headers
          .filter((stored) => !taken.has(stored) && rule(receiver, stored))
          .map((stored) => ({ receiver, stored })),
      );
    for (const { receiver, stored } of pairs) {
      const rivals = pairs.filter((pair) => pair.receiver === receiver || pair.stored === stored);
      if (rivals.length === 1) found.set(receiver, stored);
    }
  }
  return found;
}
