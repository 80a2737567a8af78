import { scryptSync } from 'node:crypto';
import { uniq } from 'es-toolkit/array/uniq';
import { uniqBy } from 'es-toolkit/array/uniqBy';
import { type NotifyConfig, PAGERDUTY_URL, type Webhook } from '../../model/notify-config.ts';
import type { Duration } from '../../model/time.ts';
import type { Channel, ChannelIdentity } from '../channel.ts';
import { digestOf } from '../text/wording.ts';
import { isCredentialHeader, writtenUrlOf } from '../webhook-secrets.ts';
import { alertmanagerChannel, alertsEndpoint } from './alertmanager.ts';
import { type Exchange, exchangeWith } from './http-exchange.ts';
import { jsonChannel } from './json-webhook.ts';
import { paced, TWO_A_SECOND } from './pace.ts';
import { pagerDutyChannel, ROUTING_KEY } from './pagerduty.ts';
import { poster } from './post.ts';
import { readSecretValue } from './secret-values.ts';
import { type SecurityHubOptions, securityHubChannel } from './security-hub.ts';
import { pacedForSlack, slackChannel } from './slack.ts';
import { type SnsOptions, snsChannel } from './sns.ts';

export type { Channel };

export interface ChannelOptions extends SnsOptions {
  /** Where the variables that hold webhooks' secrets are looked up, each time that one is used. */
  env?: NodeJS.ProcessEnv;
  /** Also import findings into this Security Hub. */
  securityHub?: SecurityHubOptions;
  /** How a webhook that names a network is reached. By default it is reached directly. */
  exchangeIn?: (network: string) => Exchange;
  /** The least time between two posts to one Slack URL. By default a second, which is Slack's limit. */
  slackInterval?: Duration;
}

/** Makes no connection and cannot fail: a channel that is wrongly configured says so when it is used. */
export function channelsFor(config: Partial<NotifyConfig>, given: ChannelOptions = {}): Channel[] {
  const options = { runbookUrl: config.runbookUrl, ...given };
  const webhooks = (config.webhooks ?? [])
    .map((webhook) => (webhook.format === 'pagerduty' ? { ...webhook, url: webhook.url ?? PAGERDUTY_URL } : webhook))
    .map((webhook) => (options.exchangeIn ? webhook : { ...webhook, network: undefined }));
  const identified = withSharedCas(webhooks).map((webhook, index, all) => ({
    webhook,
    identity: identityOf(webhook, index, all),
  }));
  const unique = uniqBy(identified, ({ webhook }) => JSON.stringify(webhook));
  return [
    ...(config.sns ? [snsChannel(config.sns, 'text', config.email ?? [], options)] : []),
    ...(config.snsJson ? [snsChannel(config.snsJson, 'json', [], options)] : []),
    ...unique.map(({ webhook, identity }) => webhookChannel(webhook, identity, options)),
    ...(options.securityHub ? [securityHubChannel(options.securityHub, options)] : []),
  ];
}

/** The first entry of a receiver sends for all, so a `ca` on any of them holds for each. */
export function withSharedCas(webhooks: Webhook[]): Webhook[] {
  const receivers = webhooks.map((webhook, index) => identityOf(webhook, index, webhooks).id);
  return webhooks.map(({ ca: _own, ...webhook }, index) => {
    const all = webhooks.flatMap(({ ca = [] }, other) => (receivers[other] === receivers[index] ? ca : []));
    return { ...webhook, ...(all.length > 0 && { ca: uniq(all) }) };
  });
}

/** What says where a webhook leads. Its password, credential headers, `ca`, filter and network can change. */
function addressOf(webhook: Webhook): string {
  const { format, url, routingKey, headers = {} } = webhook;
  const parsed = writtenUrlOf(webhook);
  if (parsed) parsed.password = '';
  const place = parsed && format === 'alertmanager' ? alertsEndpoint(parsed) : parsed;
  const others = Object.entries(headers).filter(([name]) => !isCredentialHeader(name));
  const digest = digestOf([place?.href ?? url, routingKey, others.map((header) => JSON.stringify(header)).sort()]);
  return `${format}-${digest.slice(0, 12)}`;
}

/** A credential in a variable is known by the variable's name, so its value can be rotated. */
function credentialsOf(webhook: Webhook): string {
  const password = writtenUrlOf(webhook)?.password ?? '';
  const secrets = Object.entries(webhook.headers ?? {}).filter(([name]) => isCredentialHeader(name));
  return JSON.stringify([password, secrets.map(([name, value]) => JSON.stringify([name.toLowerCase(), value])).sort()]);
}

const slowDigests = new Map<string, string>();

/** The digest is stored, and a fast one would help to guess a weak password. */
function slowDigestOf(secret: string, salt: string): string {
  const digest = slowDigests.get(salt + secret) ?? scryptSync(secret, salt, 8, { N: 2 ** 12 }).toString('hex');
  slowDigests.set(salt + secret, digest);
  return digest;
}

function identityOf(webhook: Webhook, index: number, all: Webhook[]): ChannelIdentity {
  const { format, url, headers = {}, network, labels, severity, area, namespace, certificate } = webhook;
  const address = addressOf(webhook);
  // Webhooks that differ only in a credential may be different tenants of one server.
  const alike = all.filter((other) => addressOf(other) === address);
  const tenant = uniq(alike.map(credentialsOf)).indexOf(credentialsOf(webhook));
  // One private name may lead to another server in each network.
  const networks = alike.filter((other) => credentialsOf(other) === credentialsOf(webhook)).map((one) => one.network);
  const place = uniq(networks).indexOf(network);
  const hasUser = Boolean(writtenUrlOf(webhook)?.username);
  return {
    id: `${address}${tenant > 0 ? `-${tenant + 1}` : ''}${place > 0 ? `-network-${place + 1}` : ''}`,
    webhook: {
      address,
      credentials: () => slowDigestOf(credentialsOf(webhook) + (network ?? ''), address),
      namesUser: hasUser && !Object.keys(headers).some(isCredentialHeader),
      format1Id: `${format}-${digestOf([url, labels, severity]).slice(0, 10)}`,
    },
    name: `webhook ${index + 1} (${format})`,
    filter: { labels, severity, area, namespace, certificate },
  };
}

function webhookChannel(webhook: Webhook, identity: ChannelIdentity, options: ChannelOptions): Channel {
  const { env = process.env, exchangeIn, slackInterval } = options;
  const { format, url, network } = webhook;
  const exchange = network && exchangeIn ? exchangeIn(network) : exchangeWith({ ...process.env, ...env });
  // Its logs say which alerts it holds, so its lease goes by its id alone.
  if (format === 'alertmanager') {
    return alertmanagerChannel(identity, poster(webhook, env, exchange, alertsEndpoint), options);
  }
  const base = {
    ...identity,
    destination: () => (typeof url === 'object' ? digestOf([env[url.env]]).slice(0, 8) : ''),
  };
  if (format === 'slack')
    return slackChannel(base, poster(webhook, env, pacedForSlack(exchange, slackInterval)), options);
  if (format === 'json') return jsonChannel(base, poster(webhook, env, exchange), options);

  const routingKey = (): string => readSecretValue(webhook.routingKey, env, 'the routing key', ROUTING_KEY);
  // PagerDuty takes about 120 events a minute for each key.
  const pacedExchange: Exchange = (request, signal) =>
    paced(digestOf(routingKey()), TWO_A_SECOND, signal, () => exchange(request, signal));
  return pagerDutyChannel(base, poster(webhook, env, pacedExchange), routingKey, options);
}
