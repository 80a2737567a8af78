/*
 * What one receiver is to be told of one cluster. `decide` is pure: it reads no clock, no store and no network.
 *
 *   let log = EMPTY_LOG;
 *   // After each check, or after several:
 *   const decided = decide(log, { cluster, version, findings, rows }, { filters: [{ namespace: ['shop'] }] }, now);
 *   log = decided.log;
 *
 * Each of `decided.messages` is one message. A notice's `finding.group` and `escalations` are the key of its PagerDuty
 * alert, which a firing notice or a reminder triggers, and which is resolved when `openInGroup` is 0.
 */
import { uniq } from 'es-toolkit/array/uniq';
import type { ClusterIdentity } from '../model/cluster.ts';
import type { Finding, Notice, OutboxRow } from '../model/finding.ts';
import { groupBy } from '../model/group.ts';
import type { NoticeFilter } from '../model/notify-config.ts';
import { HOUR, type Instant } from '../model/time.ts';
import type { AddressedNotice, AddressedRow, FilterValues, Told, ToldLog } from '../store/receiver-log.ts';
import { isInScope, passes, passesAny } from './filter.ts';
import { clipBytes, labelPairs } from './text/wording.ts';

/** `repairedAt` is set while a finding stays open only because it was flapping. */
export type CurrentFinding = Finding & { repairedAt?: string };

export interface ClusterNews {
  /** The cluster, the version and the open findings of the last check. */
  cluster: ClusterIdentity;
  version: number;
  findings: readonly CurrentFinding[];
  /** The notices of the checks up to that one, oldest first. Those that the log has seen are skipped. */
  rows: readonly OutboxRow[];
  /** Set while no drain with a channel has seen the cluster fire: how to record findings that fire and have no notice in `rows`. */
  earlierFindings?: 'assumed' | 'withheld';
}

export interface Audience {
  /** A finding must pass one of them. A receiver with none hears only how findings end. */
  filters: readonly NoticeFilter[];
  /** The receiver keeps a finding open under its id, so it is also told when another has replaced it. */
  keepsFindingsOpen?: boolean;
  /** Present for a topic, whose subscribers have filters of their own. It lists those that are known. */
  subscriptions?: readonly NoticeFilter[];
}

export const EMPTY_LOG: ToldLog = { version: 0, told: {} };

const REMIND_EVERY = 4 * HOUR;
const REPEATED = 'This finding was firing already. It is sent again because its labels, severity or receivers changed.';
const REPLACED = 'Other findings took the place of this one.';
const CLOSED = 'The last check no longer has this finding.';

type Draft = Omit<AddressedNotice, 'openInGroup'>;

/** The state while one message is put together. */
interface Step extends Omit<OutboxRow, 'notices'> {
  audience: Audience;
  told: Map<string, Told>;
  escalations: Map<string, number>;
  /** The groups of which the receiver had only warnings open before this message. */
  warningGroups: ReadonlySet<string>;
  /** The open findings of the last check, by id. */
  current: ReadonlyMap<string, CurrentFinding>;
  drafts: Draft[];
}

export function decide(
  log: ToldLog,
  news: ClusterNews,
  audience: Audience,
  now: Instant,
): { messages: AddressedRow[]; log: ToldLog } {
  const told = new Map(Object.entries(log.told));
  const current = new Map(news.findings.map((finding) => [finding.id, finding]));
  // A log that is ahead of its cluster belongs to a state that was deleted by hand.
  const rows = news.rows.filter(({ version }) => version > log.version || log.version > news.version);
  const lastNoticeVersions = new Map(
    rows.flatMap((row) => row.notices.map(({ finding }) => [finding.id, row.version])),
  );
  const starts = news.rows.flatMap(({ notices }) => notices.filter(({ kind }) => kind !== 'resolved'));
  const started = new Set(starts.map(({ finding }) => finding.id));
  const howIfEarlier = ({ id }: Finding) => (started.has(id) ? undefined : news.earlierFindings);
  const escalations = new Map(Object.entries(log.escalations ?? {}));
  const stepAt = (check: Omit<OutboxRow, 'notices'>): Step => ({
    ...check,
    audience,
    told,
    escalations,
    warningGroups: warningGroupsIn(told.values()),
    current,
    drafts: [],
  });
  const messages: AddressedRow[] = [];

  for (const { cluster, version, at, notices } of rows) {
    const step = stepAt({ cluster, version, at });
    const isOpen = (id: string): boolean => current.has(id) || (lastNoticeVersions.get(id) ?? 0) >= version;
    const open = notices.filter(({ kind }) => kind !== 'resolved');
    const resolved = notices.filter(({ kind }) => kind === 'resolved');

    inherit(step, [...notices.map(({ finding }) => finding), ...news.findings], isOpen);
    announceNotices(step, open);
    for (const notice of resolved) {
      const mayHaveHeard = howIfEarlier(notice.finding) === 'assumed';
      if (told.has(notice.finding.id) || (mayHaveHeard && wants(step, notice.finding))) end(step, notice);
    }
    endReplaced(step);
    messages.push(...messageOf(step));
  }

  const last = stepAt({ cluster: news.cluster, version: news.version, at: now });
  inherit(last, news.findings, (id) => current.has(id));
  announceToNewAudience(last, howIfEarlier);
  endVanished(last);
  endReplaced(last);
  messages.push(...messageOf(last));

  const next = { version: news.version, told: Object.fromEntries(told) };
  return {
    messages,
    log: { ...next, escalations: escalations.size > 0 ? Object.fromEntries(escalations) : undefined },
  };
}

function warningGroupsIn(told: Iterable<Told>): Set<string> {
  const findings = [...told].flatMap(({ how, finding }) => (how === 'withheld' ? [] : finding));
  const groups = new Set(findings.map(({ group }) => group));
  for (const { group, severity } of findings) if (severity === 'critical') groups.delete(group);
  return groups;
}

function wants({ cluster, audience }: Step, finding: Finding): boolean {
  return passesAny(audience.filters, cluster, finding);
}

function isAlarming({ state, silencedBy, repairedAt }: CurrentFinding): boolean {
  return state === 'firing' && !silencedBy && !repairedAt;
}

/** A notice that no check raised. */
function followUp({ version, at }: Step, kind: Notice['kind'], finding: Finding, note?: string): Notice {
  return { id: `${finding.id}-${kind}-${version}-follow-up`, kind, at, finding, note };
}

function abridged({ expected: _expected, seen: _seen, replaces: _replaces, ...finding }: Finding): Finding {
  return { ...finding, summary: clipBytes(finding.summary, 300), remedy: [], replicas: [], evidence: [] };
}

function publishedAs({ cluster, audience }: Step, { severity }: Finding, earlier?: Told): FilterValues | undefined {
  if (!audience.subscriptions) return undefined;
  const { labels = [], severities = [], scopes } = earlier?.publishedAs ?? {};
  return {
    labels: uniq([...labels, ...labelPairs(cluster.labels)]).sort(),
    severities: uniq([...severities, severity]).sort(),
    scopes,
  };
}

/** Such a finding may never have been announced. Only a resolved notice from the judge shows that it was. */
function wasSilencedWhenAssumed({ how, finding }: Told): boolean {
  return how === 'assumed' && Boolean(finding.silencedBy);
}

/** Whether a notice of the finding would reach someone who has not heard of it. */
function reachesNewAudience({ cluster, told, audience }: Step, finding: Finding): boolean {
  const known = told.get(finding.id);
  if (!known || known.how === 'withheld' || wasSilencedWhenAssumed(known)) return true;
  if (!known.publishedAs) return false;
  const { labels, severities, scopes = [] } = known.publishedAs;
  if (labelPairs(cluster.labels).some((pair) => !labels.includes(pair))) return true;
  if (known.how !== 'inherited') return !severities.includes(finding.severity);
  const missedTheReplaced = (filter: NoticeFilter): boolean => !scopes.some((scope) => isInScope(filter, scope));
  return (audience.subscriptions ?? []).some((filter) => passes(filter, cluster, finding) && missedTheReplaced(filter));
}

function announce(step: Step, notice: Notice, remindedAt?: Instant): void {
  const known = step.told.get(notice.finding.id);
  const kind = reachesNewAudience(step, notice.finding) ? 'firing' : notice.kind;
  // An alert keeps the key under which it was opened.
  const finding = known?.how === 'announced' ? { ...notice.finding, group: known.finding.group } : notice.finding;
  step.drafts.push({ ...notice, kind, finding });
  step.told.set(finding.id, {
    how: 'announced',
    remindedAt,
    finding: abridged(finding),
    publishedAs: publishedAs(step, finding, known),
  });
}

/** One member's reminder reminds of its whole group, and takes the place of the others' next reminders. */
function announceNotices(step: Step, notices: Notice[]): void {
  const { told, current, at } = step;
  for (const notice of notices) {
    const { finding } = notice;
    const known = told.get(finding.id);
    if (!wants(step, finding)) continue;
    const wasJustReminded = known?.how === 'announced' && at - (known.remindedAt ?? -Infinity) < REMIND_EVERY;
    const isUnchanged = known?.finding.severity === finding.severity && !reachesNewAudience(step, finding);
    if (notice.kind === 'firing' || !wasJustReminded || !isUnchanged) announce(step, notice);
  }

  const reminders = step.drafts.filter(({ kind, finding }) => kind === 'reminder' && finding.severity === 'critical');
  const groups = new Set(reminders.map(({ finding }) => finding.group));
  const included = new Set(step.drafts.map(({ finding }) => finding.id));
  for (const [id, known] of groups.size > 0 ? told : []) {
    const finding = current.get(id);
    const isOtherMember = known.how === 'announced' && groups.has(known.finding.group) && !included.has(id);
    if (isOtherMember && finding?.severity === 'critical' && isAlarming(finding) && wants(step, finding)) {
      announce(step, followUp(step, 'reminder', finding), at);
    }
  }
}

/** An edit of a label, a severity or a filter, or a new receiver, needs no notice from the judge. */
function announceToNewAudience(step: Step, howIfEarlier: (finding: Finding) => ClusterNews['earlierFindings']): void {
  const { told, audience } = step;
  for (const finding of step.current.values()) {
    const known = told.get(finding.id);
    // The reminder that ends a silence is news, however recent the group's last one.
    if (known?.how === 'announced' && finding.silencedBy) told.set(finding.id, { ...known, remindedAt: undefined });
    if (finding.state !== 'firing' || known?.how === 'withheld' || !wants(step, finding)) continue;
    const earlierFindings = howIfEarlier(finding);
    if (!known && earlierFindings && !audience.keepsFindingsOpen) {
      const values = earlierFindings === 'assumed' ? publishedAs(step, finding) : undefined;
      told.set(finding.id, { how: earlierFindings, finding: abridged(finding), publishedAs: values });
    } else if (isAlarming(finding) && reachesNewAudience(step, finding)) {
      announce(step, followUp(step, 'firing', finding, REPEATED));
    }
  }
}

/** Whoever knows of a finding hears how those that replace it end, whatever the filters say. */
function inherit({ told }: Step, findings: readonly Finding[], isOpen: (id: string) => boolean): void {
  const pairs = findings.flatMap((finding) => (finding.replaces ?? []).map((id) => ({ id, finding })));
  for (const [id, successors] of groupBy(pairs, (pair) => pair.id)) {
    const earlier = told.get(id);
    if (!earlier) continue;
    const { group, severity, area, namespace, certificate } = earlier.finding;
    const values = earlier.publishedAs && {
      ...earlier.publishedAs,
      scopes: [...(earlier.publishedAs.scopes ?? []), { area, namespace, certificate }],
    };
    const how = earlier.how === 'withheld' ? 'withheld' : 'inherited';
    for (const { finding } of successors) {
      if (!told.has(finding.id))
        told.set(finding.id, { how, finding: abridged({ ...finding, group, severity }), publishedAs: values });
    }
    if (isOpen(id) || earlier.how === 'withheld') continue;
    const by = uniq([
      ...(earlier.how === 'replaced' ? earlier.by : []),
      ...successors.map(({ finding }) => finding.id),
    ]);
    told.set(id, { how: 'replaced', by, finding: earlier.finding, publishedAs: earlier.publishedAs });
  }
}

function end({ told, drafts }: Step, notice: Notice): void {
  const { finding } = notice;
  const known = told.get(finding.id);
  told.delete(finding.id);
  if (known?.how === 'withheld') return;
  const group = known?.finding.group ?? finding.group;
  drafts.push({ ...notice, finding: { ...finding, group }, publishedAs: known?.publishedAs });
}

/** A finding that is gone with no notice and no successor was not seen to be repaired. */
function endVanished(step: Step): void {
  for (const [id, known] of step.told) {
    if (step.current.has(id) || known.how === 'replaced') continue;
    if (wasSilencedWhenAssumed(known)) step.told.delete(id);
    else end(step, { ...followUp(step, 'resolved', known.finding, CLOSED), unrepaired: true });
  }
}

/** A replaced finding ends once each successor has ended or has been announced. People follow the successors. */
function endReplaced(step: Step): void {
  const { told, drafts, audience } = step;
  const repaired = new Set(
    drafts.filter((one) => one.kind === 'resolved' && !one.unrepaired).map((one) => one.finding.id),
  );
  const isUnannounced = (id: string): boolean => ['inherited', 'replaced'].includes(told.get(id)?.how ?? '');
  // The latest first, since a successor may have been replaced in turn.
  for (const [id, known] of [...told].reverse()) {
    if (known.how !== 'replaced') continue;
    const by = known.by.filter((successor) => !repaired.has(successor));
    if (by.some(isUnannounced)) {
      told.set(id, { ...known, by });
      continue;
    }
    if (by.length === 0) repaired.add(id);
    const notice = followUp(step, 'resolved', known.finding, REPLACED);
    if (audience.keepsFindingsOpen) end(step, { ...notice, unrepaired: by.length > 0 || undefined });
    else told.delete(id);
  }
}

/** By group, how many findings the receiver has open. */
export function countOpenInGroups(told: Iterable<Told>): Map<string, number> {
  const known = [...told].filter(({ how }) => how !== 'withheld');
  const counts = [...groupBy(known, ({ finding }) => finding.group)].map(([group, members]) => {
    // A replaced finding is counted by its successors, unless they are in another group.
    return [group, members.filter(({ how }) => how !== 'replaced').length || members.length] as const;
  });
  return new Map(counts);
}

function messageOf(step: Step): AddressedRow[] {
  const { cluster, version, at, told, escalations, warningGroups, drafts } = step;
  if (drafts.length === 0) return [];
  const critical = drafts.filter(({ kind, finding }) => kind !== 'resolved' && finding.severity === 'critical');
  for (const group of uniq(critical.map(({ finding }) => finding.group))) {
    if (warningGroups.has(group)) escalations.set(group, (escalations.get(group) ?? 0) + 1);
  }
  const counts = countOpenInGroups(told.values());
  const countFiring = firingCounter(step);
  const notices = drafts.map((draft) => ({
    ...draft,
    openInGroup: counts.get(draft.finding.group) ?? 0,
    escalations: escalations.get(draft.finding.group),
    firingInGroup: countFiring(draft.finding),
  }));
  for (const group of escalations.keys()) if (!counts.has(group)) escalations.delete(group);
  return [{ cluster, version, at, notices }];
}

/** Gives no count for a finding that has since ended or changed its group, as it is not among those counted. */
function firingCounter({ current }: Step): (finding: Finding) => number | undefined {
  const keyOf = ({ group, rule, state }: Finding): string => `${group} ${rule} ${state}`;
  const alike = groupBy(current.values(), keyOf);
  return (finding) => {
    const latest = current.get(finding.id);
    const count = latest && keyOf(latest) === keyOf(finding) ? (alike.get(keyOf(finding))?.length ?? 0) : 0;
    return count > 1 ? count : undefined;
  };
}
