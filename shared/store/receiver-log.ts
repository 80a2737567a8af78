import type { Finding, Notice, OutboxRow } from '../model/finding.ts';
import type { Severity } from '../model/rules.ts';
import type { Instant } from '../model/time.ts';

export type FindingScope = Pick<Finding, 'area' | 'namespace' | 'certificate'>;

/** The values by which a topic's subscribers filtered a finding. Its ending has them all, so it reaches the same people. */
export interface FilterValues {
  /** As `key=value`. */
  labels: string[];
  severities: Severity[];
  /** Of the findings that it replaced. */
  scopes?: FindingScope[];
}

type Knowledge =
  /** `remindedAt` is set while the last reminder was one that another member of the group caused. */
  | { how: 'announced'; remindedAt?: Instant }
  /** It fired before any log was kept, and the receiver is taken to have heard of it. */
  | { how: 'assumed' }
  /** It fired before any channel was configured. The receiver has not heard of it. */
  | { how: 'withheld' }
  /** The receiver heard of a finding that this one replaced. */
  | { how: 'inherited' }
  /** It stays open for the receiver in place of those that inherited from it. `by` loses each one that is repaired. */
  | { how: 'replaced'; by: string[] };

/** What a receiver knows of one open finding. */
export type Told = Knowledge & {
  /** Only as much as a resolved notice shows. `group` is the one under which this receiver knows it. */
  finding: Finding;
  /** Only for a topic. */
  publishedAs?: FilterValues;
};

/** What one receiver was last told of one cluster. */
export interface ToldLog {
  /** Of the latest check that was compared with it. */
  version: number;
  /** By the finding's id. */
  told: Record<string, Told>;
}

export interface AddressedNotice extends Notice {
  /** How many findings of its group are open for the receiver after this message. */
  openInGroup: number;
  /** On a resolved notice for a topic. */
  publishedAs?: FilterValues;
}

/** What one receiver is told of one check. */
export interface AddressedRow extends OutboxRow {
  notices: AddressedNotice[];
}
