import type { Ownership } from './area.ts';
import type { Failure, Outcome } from './failure.ts';
import type { RuleId } from './rules.ts';
import type { Instant } from './time.ts';

/** One server of a component. */
export type ReplicaRef = { component: string } & (
  | /** The one on a node, whatever becomes of its pod. */ { kind: 'on-node'; node: string }
  | { kind: 'at-address'; address: string }
  | { kind: 'in-pod'; namespace: string; pod: string }
  /** One that a provider hides, and whose metrics it passes on. */
  | { kind: 'hidden' }
);

/** What a probe tries to see. A `label` is shown instead of the usual words, and is no part of the identity. */
export type ProbeRef =
  | ReplicaRef
  | { kind: 'api' | 'distribution' | 'apiserver-addresses' | 'nodes' | 'csrs' | 'canary' }
  | { kind: 'pods' | 'replicas' | 'lease' | 'operator' | 'revision'; component: string }
  | { kind: 'metrics'; replica: ReplicaRef }
  /** A port of a component's pods that serves the certificates of the namespace `owner`. Only its failure is recorded. */
  | { kind: 'port'; component: string; namespace: string; owner: string }
  | { kind: 'balancer'; certificate: string; address: string }
  /** `type` is a Kubernetes kind. */
  | { kind: 'object'; type: string; namespace?: string; name: string; key?: string; label?: string }
  | { kind: 'list'; type: string; namespace?: string; name?: string; label: string }
  /** Something that this cluster cannot show. */
  | { kind: 'gap'; name: string; label: string }
  /** A setting by which something is judged. It succeeds for as long as the configuration has it. */
  | { kind: 'setting'; name: string }
  /** The replicas of one workload, or their metrics, whatever their names. Only its members are probed. */
  | { kind: 'group'; name: string };

/** The key under which a probe is remembered. Only `probeId` makes one, and nothing takes one apart. */
export type ProbeId = string & { readonly brand: 'ProbeId' };

/** How something was taken out of the check: by `rotawatch.io/ignore`, or by the setting `namespaces`. */
export type OptOut = 'annotation' | 'namespace';
export type SkipReason = OptOut | 'not-ready';

/** One attempt to see something. What is probed several times is seen only if every attempt succeeds. */
export interface ProbeResult extends Partial<Ownership> {
  ref: ProbeRef;
  failure?: Failure;
  /** Of the API's probe: the checks before this one that were due and not made, and when the first was due. */
  missed?: { since: Instant; checks: number };
  /** Why it was not made, although what it would see is there. */
  skipped?: SkipReason;
  /** The probes that had to succeed for this one to be made. */
  parents?: ProbeId[];
  /** The user named it, so no failure to see it is excused. */
  configured?: boolean;
  /** It needs a permission or a route that users may leave out. A refusal is never unknown, nor is a route that never worked. */
  optIn?: boolean;
  /** The flag of `rotawatch rbac` without which a refusal is to be expected. */
  grantedBy?: string;
  /** Once one probe of a group has succeeded, in this check or an earlier one, no failure of another is excused. */
  group?: ProbeId;
  /** A replica that is reported as unknown when its list lacks it. */
  fixed?: boolean;
  node?: string;
  /** The rules that cannot be checked without it. */
  rules?: RuleId[];
}

/** An outcome, and the probe that gave it. */
export type Probed<T> = Outcome<T> & { probe: ProbeId };

/** Unique in the cluster. */
export function replicaKey(ref: ReplicaRef): string {
  switch (ref.kind) {
    case 'on-node':
      return `${ref.component}/${ref.node}`;
    case 'at-address':
      return `${ref.component}/${ref.address}`;
    case 'in-pod':
      return `${ref.component}/${ref.namespace}/${ref.pod}`;
    case 'hidden':
      return `${ref.component}/hidden`;
  }
}

export function isReplicaRef(ref: ProbeRef): ref is ReplicaRef {
  return ref.kind === 'on-node' || ref.kind === 'at-address' || ref.kind === 'in-pod' || ref.kind === 'hidden';
}

export function componentOf(ref: ProbeRef): string | undefined {
  if (ref.kind === 'metrics') return ref.replica.component;
  return 'component' in ref ? ref.component : undefined;
}

export function probeId(ref: ProbeRef): ProbeId {
  return idParts(ref).join('|') as ProbeId;
}

function idParts(ref: ProbeRef): (string | undefined)[] {
  if (isReplicaRef(ref)) return ['replica', replicaKey(ref)];
  switch (ref.kind) {
    case 'metrics':
      return [ref.kind, replicaKey(ref.replica)];
    case 'port':
      return [ref.kind, ref.component, ref.namespace, ref.owner];
    case 'balancer':
      return [ref.kind, ref.certificate, ref.address];
    case 'object':
      return [ref.kind, ref.type, ref.namespace, ref.name, ref.key];
    case 'list':
      return [ref.kind, ref.type, ref.namespace, ref.name];
    case 'gap':
    case 'setting':
    case 'group':
      return [ref.kind, ref.name];
    default:
      return 'component' in ref ? [ref.kind, ref.component] : [ref.kind];
  }
}

/** The probe that every read of the cluster's API depends on. */
export const API_PROBE: ProbeId = probeId({ kind: 'api' });
