import type { Area, OptionalArea, Ownership } from './area.ts';
import type { TlsUsage } from './certificate.ts';
import type { Acceptance, Arrival, Labels, NamespaceChoice, Selector, Skippable } from './cluster.ts';
import type { Failure } from './failure.ts';
import type { Finding, NoticeKind } from './finding.ts';
import type { Negotiated } from './negotiated.ts';
import type { ProbeRef } from './probe.ts';
import type { ProbeSchedule } from './probe-schedule.ts';
import type { RuleId } from './rules.ts';

/** Worst first. */
export const STATUSES = ['violation', 'unknown', 'pending', 'compliant'] as const;
export type Status = (typeof STATUSES)[number];

/** The public form of a certificate. Times in a result are RFC 3339 strings. */
export interface CertificateFacts {
  serial: string;
  sha256: string;
  notBefore: string;
  notAfter: string;
}

/**
 * Who issues the next certificate.
 *
 * - `cert-manager`: `name` is the Certificate's `namespace/name`.
 * - `add-on`, `provider`: an operator in the cluster, or a cloud's service. `name` says which.
 * - `distribution`: the cluster's own tooling. `name` is its profile, where that is known.
 * - `kubelet`: the kubelet asks for the next one by a CSR.
 * - `self-made`: its server made it for itself, and nothing renews it while that server runs.
 */
export interface RenewerResult {
  kind: 'cert-manager' | 'add-on' | 'provider' | 'distribution' | 'kubelet' | 'self-made' | 'unknown';
  name?: string;
}

/** What an inventory says of one leaf certificate. */
export interface LeafResult extends CertificateFacts {
  subject: string;
  issuer: string;
  /** Its DNS names and IP addresses. */
  names: string[];
  /** Such as `RSA 2048`, `ECDSA P-256` or `Ed25519`. */
  keyType: string;
  /** The SHA-256 of its SubjectPublicKeyInfo, in hex. This and the next two are absent from an earlier release's result. */
  keySha256?: string;
  /** What its extended key usages allow in TLS: both, if it has none. */
  usages?: TlsUsage[];
  /** Such as `SHA256-RSA`. */
  signatureAlgorithm?: string;
  /** Present if it is not the certificate's, as where only some kubelets ask for theirs by a CSR. */
  renewer?: RenewerResult;
}

export interface ServedResult extends CertificateFacts {
  replica: string;
  stale: boolean;
  sampled?: boolean;
  /** Present if these are not the certificate's own. */
  foundIn?: { area: Area; component: string };
  /** Several if its ports, or the servers behind its address, differ. Absent if an earlier release made the handshake. */
  negotiated?: Negotiated[];
  /** In an area, the check that last asked this replica. Elsewhere every check does. */
  lastSeenAt?: string;
  /** Only in what is stored, in place of `lastSeenAt`. */
  schedule?: ProbeSchedule;
}

/**
 * How much a check saw of a certificate, the most first.
 *
 * - `proven`: every ready replica was seen, and compared with what was issued.
 * - `seen`: every ready replica was seen, and no source could be read.
 * - `sampled`: only a balancer, or only some replicas, answered.
 * - `stored`: only what is stored was judged. It is a client's or a CA's, or nothing serves it.
 * - `unseen`: something serves it, or should, and no socket was seen to.
 */
export const PROOFS = ['proven', 'seen', 'sampled', 'stored', 'unseen'] as const;
export type Proof = (typeof PROOFS)[number];

export interface CertificateResult extends Ownership {
  name: string;
  proof: Proof;
  /** For people, with the proof `seen`. */
  whyNotProven?: string;
  component: string;
  usage: 'serving' | 'client' | 'ca';
  arrival: Arrival;
  /** Absent from an earlier release's result. */
  renewer?: RenewerResult;
  /** `namespace/name` of the Secret that `expected` was read from. */
  source?: string;
  /** Present if it is served at the edge and its CA is not known: a sentence that says so. */
  trustNotJudged?: string;
  /** Null without a Secret. */
  expected: CertificateFacts | null;
  copies: (CertificateFacts & { location: string; stale: boolean })[];
  /** A balancer that was sampled has an entry for each certificate that it gave. */
  served: ServedResult[];
  /** Each distinct leaf of `expected`, `copies` and `served`. Of a bundle of roots, each of them. */
  leaves: LeafResult[];
}

export interface ReplicaResult {
  /** Absent in the control plane. */
  area?: Area;
  component: string;
  name: string;
  node?: string;
  /** The container's restart count or, with no pod to read, the restarts that rotawatch has seen. */
  restarts: number;
  ready?: boolean;
  revision?: string;
  route?: 'direct' | 'port-forward';
  /** Whether this check read its metrics. */
  metrics: boolean;
  leader?: boolean;
}

export type FindingResult = Omit<Finding, 'since' | 'deadline'> & {
  since: string;
  deadline: string;
  /** The fault has been gone since then. The finding stays open for a while because it was flapping. */
  repairedAt?: string;
};

/** Something that could not be seen. It has no area if it concerns the cluster's API or the control plane. */
export interface Blindspot extends Partial<Ownership>, Partial<Failure> {
  subject: string;
  cause: string;
  cure?: string;
  /** What kind of thing was not seen. Absent for a certificate, and for a whole area or component. */
  probe?: ProbeRef['kind'];
  /** `namespace/name`, if it is a pod. One pod can have a gap in several areas. */
  pod?: string;
  component?: string;
  /** Present if this gap is a certificate whose proof is `unseen`: its name. */
  certificate?: string;
  /** The `reason` of the item of `accept` that takes it in. */
  accepted?: string;
  /** The rules that cannot be checked without it. */
  rules?: RuleId[];
}

/** An object with the annotation `rotawatch.io/ignore`. */
export interface IgnoredObject {
  kind: string;
  namespace?: string;
  name: string;
}

/** What the user has taken out of a check, besides areas. A key is absent if it takes out nothing. */
export interface Narrowing {
  namespaces?: NamespaceChoice;
  /** Those that are in force. */
  accept?: (Omit<Acceptance, 'until'> & { until?: string })[];
  rulesOff?: RuleId[];
  /** The rules that `overrides` turns off for some certificates. */
  rulesOffFor?: (Selector & { rules: RuleId[] })[];
  skip?: Skippable[];
  ignored?: IgnoredObject[];
}

/** A cluster as its last check left it. It holds no time of that check, so a quiet check does not change it. */
export interface ClusterView {
  name: string;
  labels: Labels;
  /** Absent until the cluster's API has answered. */
  profile?: string;
  status: Status;
  /** It hibernates and does not answer. */
  asleep?: boolean;
  /** The areas that `cover` does not name or, with `auto`, that the credential may not list. */
  areasOff?: OptionalArea[];
  /** Those of `areasOff` that `auto` would take if the credential could list them. */
  areasDenied?: OptionalArea[];
  /** Absent if nothing narrows the check. */
  narrowedBy?: Narrowing;
  certificates: CertificateResult[];
  /** Those that a process makes for its own use when it starts, such as an apiserver's loopback certificate. */
  internalCertificates?: CertificateResult[];
  replicas: ReplicaResult[];
  findings: FindingResult[];
  unknown: Blindspot[];
  notCovered: Blindspot[];
}

/** A view without the lists that grow with the cluster. */
export type BriefView = Omit<ClusterView, 'certificates' | 'internalCertificates' | 'replicas'>;

/** One cluster in `rotawatch check --format json`. */
export interface ClusterResult extends ClusterView {
  checkedAt: string;
  /** Raised by this check. `id` is the finding's. */
  notices: { id: string; noticeId: string; kind: NoticeKind; rule: RuleId }[];
  /** About how the cluster is reached, such as skipped verification. */
  warnings: string[];
}

export const SCHEMA_VERSION = 1;

/** 1 when a finding other than `not-observable` fires, else 3 when something is unknown, else 0. */
export function exitCodeOf(clusters: readonly Pick<ClusterView, 'status'>[]): 0 | 1 | 3 {
  if (clusters.some(({ status }) => status === 'violation')) return 1;
  return clusters.some(({ status }) => status === 'unknown') ? 3 : 0;
}
