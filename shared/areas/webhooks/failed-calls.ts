import { sumBy } from 'es-toolkit/math/sumBy';
import { type ConnectedContext, clocksOf, recordGap } from '../../discover/context.ts';
import { groupBy } from '../../model/group.ts';
import { type ProbeId, probeId } from '../../model/probe.ts';
import { distinct } from '../../model/text.ts';
import { type CallHistory, failingIn, withReading } from './call-history.ts';
import { readCallMetrics } from './call-metrics.ts';
import { type Caller, listCallers } from './callers.ts';
import type { CalledServer, FailingWebhook, WebhookObserverMemory } from './facts.ts';

export interface Called {
  server: CalledServer;
  callers: readonly Caller[];
}

/** The webhooks that the apiserver counts under one name. */
interface Counter {
  counter: string;
  callers: Caller[];
  servers: CalledServer[];
}

/**
 * The webhooks that the apiserver fails to call. Its metrics are megabytes, so they are read only while some webhook's
 * pods are not seen, or one is failing. `seen` gives the components of which every pod has answered.
 */
export async function findFailingWebhooks(
  context: ConnectedContext,
  called: readonly Called[],
  seen: Promise<ReadonlySet<string>>,
): Promise<FailingWebhook[]> {
  const memory: WebhookObserverMemory = context.memory;
  const earlier = memory.webhookCalls ?? [];
  // Pods that drop packets can use up the time, so a read that the check before needed does not wait for them.
  const earlyRead = memory.webhookCalls && readCallMetrics(context);
  const answering = await seen;
  const { callers, ignored, dependsOn: lists } = await listCallers(context);
  const checked = new Set(called.flatMap((each) => each.callers));
  const leftOut = new Set([...callers, ...ignored].map((each) => !checked.has(each) && each.counted?.counter));
  const needed = countersOf(called).filter(
    ({ counter, servers }) =>
      servers.some(({ component }) => !answering.has(component)) || failingIn(earlier, counter).length > 0,
  );
  for (const each of needed) if (leftOut.has(each.counter)) recordSharedName(context, each);
  const watched = needed.filter(({ counter }) => !leftOut.has(counter));
  if (watched.length === 0) {
    await earlyRead;
    const listFailed = context.probes.some(({ ref, failure }) => failure && lists.includes(probeId(ref)));
    if (!listFailed) memory.webhookCalls = undefined;
    return [];
  }

  const { value: metrics, probe } = await (earlyRead ?? readCallMetrics(context));
  const history: CallHistory = metrics
    ? withReading(earlier, metrics, new Set(watched.map(({ counter }) => counter)), clocksOf(context))
    : { apiservers: earlier, failures: new Map() };
  memory.webhookCalls = history.apiservers;
  const failing = watched.filter(({ counter }) => failingIn(history.apiservers, counter).length > 0);
  const byServers = groupBy(failing, ({ servers }) => servers.map(({ component }) => component).join());
  return [...byServers.values()].map((counters) => failingWebhookOf(counters, history, probe));
}

function countersOf(called: readonly Called[]): Counter[] {
  const calls = called.flatMap(({ server, callers }) => callers.map((caller) => ({ server, caller })));
  return [...groupBy(calls, ({ caller }) => caller.counted?.counter)].flatMap(([counter, own]) =>
    counter
      ? { counter, callers: own.map(({ caller }) => caller), servers: [...new Set(own.map(({ server }) => server))] }
      : [],
  );
}

function recordSharedName(context: ConnectedContext, { counter, callers, servers }: Counter): void {
  recordGap(context, {
    name: `webhook-calls/${counter}`,
    label: `failed calls to ${callers[0]?.counted?.name}`,
    cause: 'the apiserver counts them with those of a webhook of the same name that is left out',
    area: 'webhooks',
    namespace: servers[0]?.namespace,
    rules: ['webhook-failing'],
  });
}

function failingWebhookOf(
  counters: readonly [Counter, ...Counter[]],
  { apiservers, failures }: CallHistory,
  probe: ProbeId,
): FailingWebhook {
  const { servers } = counters[0];
  const callers = counters.flatMap((each) => each.callers);
  const grown = counters.flatMap(({ counter }) => failures.get(counter) ?? []);
  const sum = (key: 'failed' | 'answered'): number => sumBy(grown, (each) => each[key]);
  const unanswered = counters
    .flatMap(({ counter }) => failingIn(apiservers, counter))
    .filter(({ failing }) => failing?.allFailed);
  return {
    servers,
    webhooks: distinct(callers.flatMap(({ counted }) => counted?.name ?? [])),
    objects: distinct(callers.map(({ kind, name }) => `${kind} ${name}`)),
    failsOpen: callers.every(({ counted }) => counted?.failsOpen),
    newFailures:
      grown.length > 0
        ? { failed: sum('failed'), answered: sum('answered'), sustained: grown.some(({ sustained }) => sustained) }
        : undefined,
    allFailedAt: unanswered.length > 0 ? Math.max(...unanswered.map(({ at }) => at)) : undefined,
    dependsOn: distinct([probe, ...servers.flatMap(({ dependsOn }) => dependsOn)]),
  };
}
