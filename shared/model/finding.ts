import type { Ownership } from './area.ts';
import type { ClusterIdentity } from './cluster.ts';
import type { Remedy } from './remedy.ts';
import type { RuleId, Severity } from './rules.ts';
import type { Instant } from './time.ts';

/** Where a rotation stopped. */
export type Stage = 'copy' | 'replica' | 'client';

/** What one copy or replica holds. */
export interface Holding {
  /** A replica's name, or a copy's `namespace/name`. */
  holder: string;
  serial: string;
  sha256: string;
  stale: boolean;
  /** It was not seen by this check: this is what it held when it last was. */
  unseen?: boolean;
}

/** What a rule says of a fault, for people. All text may hold words from a cluster. */
export interface Description extends Ownership {
  rule: RuleId;
  /** What it is about, for people. */
  subject: string;
  component: string;
  /** The name of the certificate concerned. */
  certificate?: string;
  stage?: Stage;
  /** Those at fault: the pod's name, or else the address. */
  replicas: string[];
  /** One sentence. */
  summary: string;
  /** What to do next. */
  remedy: Remedy;
  expected?: { serial: string; sha256: string; from: string };
  seen?: Holding[];
  /** Further facts, a sentence each, among them the findings that this one absorbed. */
  evidence: string[];
}

export interface Finding extends Description {
  /** Kept from pending through firing to resolved. The same fault on another day has another id. */
  id: string;
  /** Shared by the findings of one cause: the id of the first of them. */
  group: string;
  /** The ids of announced findings that ended in this one. Whoever heard of them hears how this one ends. */
  replaces?: string[];
  state: 'pending' | 'firing';
  severity: Severity;
  since: Instant;
  /** When it fires, or was due to. */
  deadline: Instant;
  /** The silence's id, the maintenance window's name, or `record-only`. */
  silencedBy?: string;
}

export type NoticeKind = 'firing' | 'reminder' | 'resolved';

export interface Notice {
  /** Unique to this notice, and the same each time that it is delivered. */
  id: string;
  kind: NoticeKind;
  at: Instant;
  finding: Finding;
  /** For a resolved notice that no repair explains, such as "The cluster left the fleet." */
  note?: string;
  /** A resolved notice of a finding that was closed and not seen to be repaired. `note` says why. */
  unrepaired?: boolean;
}

/** The notices that one check of one cluster raised. */
export interface OutboxRow {
  cluster: ClusterIdentity;
  /** The version of the head that was committed with it, which orders a cluster's rows. */
  version: number;
  at: Instant;
  notices: Notice[];
}
