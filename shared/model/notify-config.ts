import type { Labels } from './cluster.ts';
import type { Severity } from './rules.ts';

/** Which notices a receiver wants. What is absent does not filter; all labels must match. */
export interface NoticeFilter {
  labels?: Labels;
  severity?: Severity[];
}

export interface Subscription extends NoticeFilter {
  address: string;
}

export interface Webhook extends NoticeFilter {
  /** A webhook's URL is often a secret: `env` names the variable that holds it. */
  url: string | { env: string };
  format: 'alertmanager' | 'slack';
}

export interface NotifyConfig {
  /** Topic for plain text. */
  sns?: string;
  /** Topic for JSON. */
  snsJson?: string;
  webhooks: Webhook[];
  /** Subscriptions that every stack makes. */
  email: Subscription[];
  /** Where the team keeps its copy of the runbook. A rule's or alarm's anchor is appended. */
  runbookUrl?: string;
}
