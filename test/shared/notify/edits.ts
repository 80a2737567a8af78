import { expect } from '@jest/globals';
import { hash } from '../store/samples.ts';
import type { Received } from './receiver.ts';

/** The same numbers in [0, 1) for the same seed. */
export function seeded(seed: number) {
  let draws = 0;
  const random = () => Number.parseInt(hash(`${seed} ${draws++}`).slice(0, 8), 16) / 2 ** 32;
  return { random, pick: <T>(items: readonly T[]): T => items[Math.floor(random() * items.length)] };
}

const FILTERS = [
  {},
  { labels: { team: 'web' } },
  { labels: { team: 'data' } },
  { severity: ['critical'] },
  { severity: ['warning'] },
];
const PATHS = ['slack/1', 'slack/2', 'json/1', 'json/2', 'alertmanager/1'];

/** A configuration that people edit, and the faults of its webhooks. A path names a webhook, and starts with its format. */
export function editedConfiguration(url: string, { random, pick }: ReturnType<typeof seeded>) {
  const webhooks = PATHS.map((path) => ({ path, filter: pick(FILTERS), password: 'first', listed: true, status: 200 }));
  const cluster = { team: 'web', severity: 'critical' };
  const edits = [
    () => Object.assign(cluster, { team: pick(['web', 'data']) }),
    () => Object.assign(cluster, { severity: pick(['critical', 'warning']) }),
    () => Object.assign(pick(webhooks), { filter: pick(FILTERS) }),
    () => Object.assign(pick(webhooks), { password: `p${Math.floor(random() * 1000)}` }),
    () => Object.assign(pick(webhooks), { listed: random() < 0.3 }),
    () => Object.assign(pick(webhooks), { status: pick([200, 401, 403, 500, 503]) }),
    () => webhooks.reverse(),
  ];
  return {
    cluster,
    edit() {
      for (let count = 0; count < 3; count++) pick(edits)();
    },
    /** Every webhook is listed again, and works. */
    mend() {
      for (const webhook of webhooks) Object.assign(webhook, { listed: true, status: 200 });
    },
    webhooks: () =>
      webhooks
        .filter(({ listed }) => listed)
        .map(({ path, filter, password }) => ({
          url: `${url.replace('//', `//me:${password}@`)}/${path}`,
          format: path.split('/')[0],
          ...filter,
        })),
    answer: (request: Received) => webhooks.find(({ path }) => request.path.startsWith(`/${path}`))?.status ?? 404,
    /** The paths of those whose filter passes the cluster's finding now. */
    audience: () =>
      webhooks
        .filter(({ filter }) => (filter.labels?.team ?? cluster.team) === cluster.team)
        .filter(({ filter }) => (filter.severity?.[0] ?? cluster.severity) === cluster.severity)
        .map(({ path }) => path),
  };
}

/** By receiver and finding id, the kinds of notice in the order in which they arrived. */
export type Heard = Map<string, Map<string, string[]>>;

export function note(heard: Heard, receiver: string, finding: string, kind: string): void {
  const findings = heard.get(receiver) ?? new Map<string, string[]>();
  heard.set(receiver, findings.set(finding, [...(findings.get(finding) ?? []), kind]));
}

export function heardByWebhooks(taken: Received[]): Heard {
  const heard: Heard = new Map();
  const activeAlerts = new Map<string, string>();
  for (const { path, body } of taken) {
    const receiver = path.split('/').slice(1, 3).join('/');
    const sent = JSON.parse(body);
    if (receiver.startsWith('json'))
      for (const { finding, kind } of sent.notices) note(heard, receiver, finding.id, kind);
    if (receiver.startsWith('slack')) {
      const kind = { resolved: 'resolved', still: 'reminder' }[/\[(\w+)/.exec(sent.text)[1]] ?? 'firing';
      note(heard, receiver, /Message (\w+)-/.exec(sent.text)[1], kind);
    }
    if (!receiver.startsWith('alertmanager')) continue;
    // A finding is open in Alertmanager while any set of its labels is.
    for (const { labels, startsAt, endsAt } of sent) {
      const identity = JSON.stringify(Object.entries(labels).sort());
      if (Date.parse(endsAt) - Date.parse(startsAt) > 2 * 86_400_000) activeAlerts.set(identity, labels.finding_id);
      else if (!activeAlerts.delete(identity)) continue;
      note(
        heard,
        receiver,
        labels.finding_id,
        [...activeAlerts.values()].includes(labels.finding_id) ? 'firing' : 'resolved',
      );
    }
  }
  return heard;
}

export function expectAllHeardFiring(heard: Heard, audience: string[], finding: string): void {
  const isOpenFor = (receiver: string) => ['firing', 'reminder'].includes(heard.get(receiver)?.get(finding)?.at(-1));
  expect(audience.filter((receiver) => !isOpenFor(receiver))).toEqual([]);
}

export function expectAllHeardTheEnd(heard: Heard): void {
  const stories = [...heard].flatMap(([receiver, findings]) =>
    [...findings].map(([id, kinds]) => ({ receiver, id, kinds })),
  );
  expect(stories.length).toBeGreaterThan(0);
  expect(stories.filter(({ kinds }) => kinds[0] !== 'firing' || kinds.at(-1) !== 'resolved')).toEqual([]);
}
