import type { Labels } from '../../model/cluster.ts';
import { formatInstant, type Instant, MINUTE } from '../../model/time.ts';
import type { FindingScope } from '../../store/receiver-log.ts';
import type { Announcement, Entry } from '../channel.ts';
import { textOf } from '../text/message.ts';
import { type RenderOptions, runbookOf, runbookUrlOf, silenceCommand } from '../text/next-steps.ts';
import { clipBytes, plain } from '../text/wording.ts';

/** Alertmanager's `postableAlert`. Its labels are its identity. */
export interface Alert {
  labels: Labels;
  annotations: Record<string, string>;
  startsAt: string;
  endsAt: string;
}

const DESCRIPTION_BYTES = 16_000;

export function alertLabelsOf({ cluster, notice: { finding } }: Entry, scope: Partial<FindingScope> = finding): Labels {
  return labelsOf(cluster.labels, {
    alertname: finding.rule,
    severity: finding.severity,
    cluster: cluster.name,
    account: cluster.account,
    region: cluster.region,
    component: finding.component,
    certificate: finding.certificate,
    area: scope.area,
    namespace: scope.namespace,
    finding_id: finding.id,
  });
}

export function alertOf(entry: Entry, endsAt: Instant, options: RenderOptions): Alert {
  const { notice } = entry;
  const { finding } = notice;
  const runbook = runbookUrlOf(finding.rule, options);
  const annotations = {
    summary: clipBytes(plain(notice.note ?? finding.summary), 2000),
    description: textOf([entry], options, DESCRIPTION_BYTES).body,
    // Receivers make a link of `runbook_url`, so a command has a name of its own.
    ...(runbook ? { runbook_url: runbook } : { runbook: runbookOf(finding.rule, options) }),
    silence: silenceCommand([entry], options),
  };
  return { labels: alertLabelsOf(entry), annotations, ...period(finding.since, endsAt) };
}

export function endedAlert(labels: Labels, since: Instant, now: Instant, summary: string): Alert {
  return { labels, annotations: { summary }, ...period(since, now) };
}

export function testAlert({ subject, body, severities }: Announcement, labels: Labels, now: Instant): Alert {
  return {
    labels: labelsOf(labels, { alertname: 'rotawatch-test', severity: severities[0] }),
    annotations: { summary: subject, description: body },
    ...period(now, now + 5 * MINUTE),
  };
}

/** Alertmanager refuses an alert that ends before it starts, as one might after the clock stepped back. */
function period(start: Instant, end: Instant): Pick<Alert, 'startsAt' | 'endsAt'> {
  return { startsAt: formatInstant(Math.min(start, end)), endsAt: formatInstant(end) };
}

/** A cluster's label gets a name that Prometheus allows, and the prefix `label_` where it would hide one of ours. */
function labelsOf(clusterLabels: Labels, own: Record<string, string | undefined>): Labels {
  const ours = Object.entries({ ...own, source: 'rotawatch' });
  const theirs = Object.entries(clusterLabels).map(([key, value]) => {
    const name = key.replace(/\W/g, '_');
    const usable = /^(?!__)[A-Za-z_]/.test(name) && !ours.some(([taken, set]) => taken === name && set);
    return [usable ? name : `label_${name}`, value] as const;
  });
  return Object.fromEntries([...theirs, ...ours].flatMap(([name, value]) => (value ? [[name, plain(value)]] : [])));
}
