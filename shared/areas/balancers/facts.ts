import type { AreaFacts } from '../../judge/condition.ts';
import type { ClusterSignals } from '../../model/observation.ts';
import type { ProbeId } from '../../model/probe.ts';
import type { Remedy } from '../../model/remedy.ts';

/** What AWS shows to be wrong with a listener, without a handshake. */
export interface ListenerFault {
  kind: 'no-listener' | 'not-attached' | 'host-uncovered';
  /** Tells it from the others of its kind. */
  key: string;
  namespace: string;
  component: string;
  certificate: string;
  /** Equal for the faults of one object on one port. */
  object: string;
  summary: string;
  evidence: string[];
  remedy: Remedy;
  dependsOn: ProbeId[];
}

export interface BalancerSignals extends ClusterSignals {
  listenerFaults?: ListenerFault[];
  /** Of attached certificates. */
  revokedArns?: string[];
}

export type BalancerFacts = AreaFacts<BalancerSignals>;

/** Stands for a certificate's ARN while AWS cannot be read. */
export function unreadSourceOf(certificate: string): string {
  return `AWS's source of ${certificate}`;
}

/** As results show it. */
export function certificateName(namespace: string, label: string, port = 443): string {
  return `${namespace}/${label}${port === 443 ? '' : `:${port}`}`;
}
