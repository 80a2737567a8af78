import { sum } from 'es-toolkit/math/sum';
import type { HistoryRow } from '../../model/history.ts';
import { countCoverage } from '../coverage.ts';
import { isNeverSeen } from '../gap-causes.ts';
import { boundedList, isRoutine, latest, MOST_WHILE_READING } from './abridge.ts';
import {
  type AuditContext,
  type ClusterAudit,
  type Restart,
  type Rotation,
  type Totals,
  touches,
  type Violation,
} from './audit.ts';
import { gapReader } from './gaps.ts';
import { renewalReader } from './renewals.ts';
import { rotationReader } from './rotations.ts';
import { timelineReader } from './timelines.ts';
import { addRotationCounts, gapTimes, groupCounter, uncheckedTime } from './totals.ts';
import { trustReader } from './trust-timelines.ts';
import { periodVerdict } from './verdict.ts';
import { violationReader } from './violations.ts';

/** Turns one cluster's history, row by row, into its audit. With `unreadable`, the whole period is a gap. */
export function auditReader(context: AuditContext) {
  const { period, now, currentStatus, abridged, withoutTimelines } = context;
  const most = abridged ? MOST_WHILE_READING : Infinity;
  const rotations = boundedList<Rotation>(most, isRoutine);
  const violations = boundedList<Violation>(most);
  const restarts = boundedList<Restart>(most);
  const groups = groupCounter();
  let restartCount = 0;
  let missedDeadline = false;
  // What has never been seen was not seen in this period either, whatever status was recorded then.
  let unproven = currentStatus.unknown.some(isNeverSeen);

  function addRotation(rotation: Rotation): void {
    groups.of(rotation).rotations[rotation.verdict]++;
    missedDeadline ||= rotation.verdict === 'late' && rotation.deadline <= period.to;
    unproven ||= rotation.verdict === 'undetermined' && !rotation.excused;
    rotations.add(abridged ? { ...rotation, takenUp: [] } : rotation);
  }

  function addViolation(violation: Violation): void {
    groups.of(violation).violations++;
    violations.add(violation);
  }

  const gapsOf = gapReader(context);
  const timelinesOf = withoutTimelines ? undefined : timelineReader(context, 5 * most);
  const trustOf = withoutTimelines ? undefined : trustReader(period, now);
  const readers = [
    rotationReader(context, addRotation),
    renewalReader(context, addRotation),
    violationReader(context, addViolation),
  ];

  return {
    read(row: HistoryRow): void {
      for (const reader of [...readers, gapsOf, timelinesOf, trustOf]) reader?.read(row);
      for (const event of row.events) {
        if (event.type !== 'restart' || !touches(period, event.at, event.at)) continue;
        restartCount++;
        restarts.add(event);
      }
    },
    end({ unreadable = false } = {}): ClusterAudit {
      for (const reader of readers) reader.end();
      const end = Math.min(period.to, currentStatus.retiredAt ? Date.parse(currentStatus.retiredAt) : period.to);
      const length = end - period.from;
      const gaps = unreadable ? [{ kind: 'unreadable' as const, from: period.from, to: end }] : gapsOf.end();
      const totals: Totals = {
        rotations: addRotationCounts(groups.all().map((group) => group.rotations)),
        violations: sum(groups.all().map((group) => group.violations)),
        restarts: restartCount,
        gaps: gaps.length,
        gapTime: gapTimes(gaps),
        groups: groups.all(),
      };
      const trust = trustOf?.end() ?? [];
      return {
        verdict: periodVerdict(totals, length, { missedDeadline, unproven }),
        checkedShare: length > 0 ? Math.max(0, 1 - uncheckedTime(totals) / length) : 0,
        currentStatus,
        coverage: countCoverage(currentStatus),
        totals,
        rotations: rotations.all().sort((a, b) => a.when.latest - b.when.latest),
        violations: violations.all().sort((a, b) => a.firedAt - b.firedAt),
        restarts: restarts.all(),
        gaps: latest(gaps, most),
        timelines: timelinesOf && !unreadable ? timelinesOf.end() : [],
        ...(trust.length > 0 && { trust }),
      };
    },
  };
}
