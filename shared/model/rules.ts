import { DAY, type Duration, HOUR, MINUTE } from './time.ts';

export type Severity = 'critical' | 'warning';

/** What a user can set on a rule. A rule takes only the keys that its defaults have, besides the first two. */
export interface RuleSettings {
  enabled?: boolean;
  severity?: Severity;
  /** How long the condition must hold before it fires. */
  after?: Duration;
  /** How many checks in a row must see it. */
  checks?: number;
  /** How many events make it hold: 401s, restarts or rotations. */
  count?: number;
  /** The period in which those events are counted. */
  within?: Duration;
  /** How long it holds after the last evidence. */
  clearsAfter?: Duration;
  /** The share of a lifetime, from 0 to 1, past which it holds. */
  lifeUsed?: number;
  /** It turns critical with this much time left. The default shrinks for a short life. */
  criticalWithin?: Duration;
}

export const RULE_DEFAULTS = {
  'rotation-not-reflected': { severity: 'critical' },
  'replicas-disagree': { severity: 'critical' },
  'restart-on-rotation': { severity: 'warning', count: 3, clearsAfter: 24 * HOUR },
  'restart-needed': { severity: 'warning' },
  'renewal-overdue': { severity: 'warning', lifeUsed: 0.85, criticalWithin: 7 * DAY },
  'certificate-expired': { severity: 'critical' },
  'certificate-untrusted': { severity: 'critical' },
  'certificate-unusable': { severity: 'critical' },
  'trust-not-reflected': { severity: 'warning' },
  'client-rejected': { severity: 'critical', count: 2, clearsAfter: 10 * MINUTE },
  'webhook-failing': { severity: 'critical' },
  'leader-lost': { severity: 'critical', after: 5 * MINUTE },
  'crash-looping': { severity: 'critical', count: 3, within: 15 * MINUTE },
  'metrics-unavailable': { severity: 'warning' },
  'scheduler-stalled': { severity: 'critical', after: 3 * MINUTE, checks: 2 },
  'csr-pending': { severity: 'warning', after: HOUR },
  'ca-change': { severity: 'warning' },
  'not-observable': { severity: 'critical', after: 15 * MINUTE, checks: 3 },
  'credential-expiring': { severity: 'warning', lifeUsed: 0.85, criticalWithin: 7 * DAY },
} as const satisfies Record<string, RuleSettings>;

export type RuleId = keyof typeof RULE_DEFAULTS;

export const RULE_IDS = Object.keys(RULE_DEFAULTS) as RuleId[];
