import type { ProbeId } from '../../model/probe.ts';
import type { RuleId } from '../../model/rules.ts';
import type { Instant } from '../../model/time.ts';

export const AREA = 'balancers';
export const RULES: RuleId[] = ['rotation-not-reflected', 'renewal-overdue', 'certificate-expired'];
/** What the area's probes, lists and gaps have in common. */
export const IN_AREA = { area: AREA, rules: RULES } as const;

export interface Host {
  /** A name or a wildcard. */
  name: string;
  /** `optional` where its clients may all use plain HTTP, or ask for another name. */
  tls: 'required' | 'optional';
}

/** What one Ingress, Gateway or Service asks of one port of a load balancer. */
export interface Frontend {
  type: 'Ingress' | 'Gateway' | 'Service';
  owner: { namespace: string; name: string; uid?: string; creationTimestamp?: Instant; deletionTimestamp?: Instant };
  /** From its status. Absent until its controller has made the balancer. */
  address: string | undefined;
  port: number;
  /**
   * `required`: the port must end TLS. `declared`: it speaks TLS if the controller has opened it. `possible`: only AWS
   * can tell, and it is not dialled before that.
   */
  listener: 'required' | 'declared' | 'possible';
  /** With none, it takes every name. */
  hosts: Host[];
  /** Beside its hosts, it has a rule with none. */
  takesEveryName?: boolean;
  /** The ARNs that it, or its class, names. They are only compared, and never read. */
  named: string[];
  dependsOn: ProbeId[];
}

/** The frontends of one port of one load balancer, the oldest first. */
export interface UsedPort {
  address: string;
  port: number;
  /** The balancer's name for people. */
  component: string;
  /** That of its Service, or else of its oldest frontend. */
  namespace: string;
  frontends: Frontend[];
}

export function describeFrontend({ type, owner }: Frontend): string {
  return `the ${type} ${owner.namespace}/${owner.name}`;
}

export function describePort({ component, port }: UsedPort): string {
  return `port ${port} of the load balancer ${component}`;
}

/** As an annotation lists them. */
export function arnsIn(annotation = ''): string[] {
  return annotation.split(',').flatMap((each) => each.trim() || []);
}

/** Such as `ingress/web`. */
export function labelOf({ type, owner }: Frontend): string {
  return `${type.toLowerCase()}/${owner.name}`;
}
