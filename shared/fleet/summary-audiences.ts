import type { Labels } from '../model/cluster.ts';
import type { NotifyConfig } from '../model/notify-config.ts';
import { coversCluster, hasLabels } from '../model/silence.ts';
import type { Channel } from '../notify/channels/index.ts';
import { labelPairs } from '../notify/text/wording.ts';
import type { Report } from '../report/build.ts';
import { teamsOf, WHOLE_FLEET } from './audiences.ts';

export interface SummaryAudience {
  /** Empty for the whole fleet. */
  team: string;
  labels: Labels;
  /** Of its clusters. */
  part: Report;
  to: Channel[];
}

/** The whole fleet, and then each team that has a cluster. */
export function summaryAudiences(report: Report, notify: NotifyConfig, channels: Channel[]): SummaryAudience[] {
  const emailTeams = teamsOf(notify.email).map(teamName);
  const teams = teamsOf([...notify.email, ...notify.webhooks]).map((labels) => {
    const team = teamName(labels);
    const to = channels.filter(({ id, filter }) =>
      id === 'sns' ? emailTeams.includes(team) : teamName(filter.labels) === team,
    );
    return { team, labels, part: partFor(report, labels), to };
  });
  const fleet = { team: '', labels: WHOLE_FLEET, part: report, to: channels };
  return [fleet, ...teams.filter(({ part }) => part.clusters.length > 0)];
}

export function teamName(labels: Labels | undefined): string {
  return labelPairs(labels).join(' ');
}

function partFor(report: Report, labels: Labels): Report {
  const clusters = report.clusters.filter(({ currentStatus }) => hasLabels(currentStatus.labels, labels));
  const silences = report.silences.filter((silence) =>
    clusters.some(({ currentStatus }) => coversCluster(silence, currentStatus)),
  );
  return { ...report, clusters, silences };
}
