import { reportFolder } from '../aws/names.ts';
import { messageOf } from '../model/errors.ts';
import { formatInstant } from '../model/time.ts';
import { publishText } from '../notify/announce.ts';
import type { Channel } from '../notify/channels/index.ts';
import type { Report } from '../report/build.ts';
import { renderHtml } from '../report/html/index.ts';
import { renderSummary } from '../report/summary.ts';
import type { NotifyTargets } from './notify-targets.ts';
import { describeSubscriptionProblem, type SubscriptionProblem } from './subscription-problems.ts';
import { summaryAudiences, teamName } from './summary-audiences.ts';

export interface DailyOptions {
  targets: NotifyTargets;
  channels: Channel[];
  subscriptionProblems: SubscriptionProblem[];
  bucket?: string;
  signal?: AbortSignal;
}

const MOST_PROBLEMS = 30;

/** Writes the page, then sends the fleet's summary and each team's. Returns what failed: no part stops another. */
export async function sendDaily(
  report: Report,
  { targets, channels, subscriptionProblems, bucket, signal }: DailyOptions,
): Promise<string[]> {
  const errors: string[] = [];
  const page =
    bucket && (await writePage(report, bucket, targets.stack, signal).catch((e) => void errors.push(messageOf(e))));

  for (const { part, labels, to, team } of summaryAudiences(report, targets, channels)) {
    const problems = team ? problemsOfTeam(subscriptionProblems, team, targets) : subscriptionProblems;
    const { subject, body } = renderSummary(part);
    const footer = [
      `Account ${targets.account}, ${targets.region}${team && `, clusters with ${team}`}. Table: ${targets.table}`,
      ...(page ? [`The fleet's report: ${page}`] : []),
    ];
    const text = {
      subject: `${subject} (${targets.stack}${team && `, ${team}`})`,
      body: `${subscriptionSection(problems)}${body}\n${footer.join('\n')}\n`,
    };
    errors.push(...(await publishText(to, text, { labels, signal })).errors);
  }
  return errors;
}

/** It comes first, since it says that somebody is not getting the alerts that follow. */
function subscriptionSection(problems: SubscriptionProblem[]): string {
  if (problems.length === 0) return '';
  const lines = problems.slice(0, MOST_PROBLEMS).map((problem) => `- ${describeSubscriptionProblem(problem)}`);
  if (problems.length > MOST_PROBLEMS) lines.push(`- and ${problems.length - MOST_PROBLEMS} more`);
  return `EMAIL SUBSCRIPTIONS (${problems.length})\n${lines.join('\n')}\n$ rotawatch explain subscription-broken\n\n`;
}

function problemsOfTeam(
  problems: SubscriptionProblem[],
  team: string,
  { email }: NotifyTargets,
): SubscriptionProblem[] {
  return problems.filter(({ address }) =>
    email.some((each) => each.address === address && teamName(each.labels) === team),
  );
}

async function writePage(report: Report, bucket: string, stack: string, signal?: AbortSignal): Promise<string> {
  const { putPage } = await import('../aws/bucket.ts');
  const html = renderHtml(report);
  const key = `${reportFolder(stack)}${formatInstant(report.now).slice(0, 16).replace(':', '')}Z.html`;
  await putPage(bucket, key, html, signal);
  await putPage(bucket, `${reportFolder(stack)}latest.html`, html, signal);
  return `s3://${bucket}/${key}`;
}
