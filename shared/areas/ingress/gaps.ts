import { type Gap, type ProbeContext, recordGap } from '../../discover/context.ts';
import { IN_AREA } from './claim.ts';

/** `what` follows "the certificates of". */
function endsInBalancerGap(what: string): Gap {
  const cause = 'TLS ends in a cloud load balancer, whose certificates are not covered';
  return { ...IN_AREA, name: `ingress-balancer/${what}`, label: `the certificates of ${what}`, cause };
}

/** For what the area `balancers` does not follow either. */
export function recordEndsInBalancer(context: ProbeContext, what: string): void {
  recordGap(context, endsInBalancerGap(what));
}

export function leaveToBalancers(context: ProbeContext, what: string): void {
  if (!areBalancersOn(context)) recordGap(context, { ...endsInBalancerGap(what), code: 'balancer-area-off' });
}

/** The area `balancers` finds an Ingress's balancer only by its status. */
export function recordBalancerNotInStatus(context: ProbeContext, namespace: string): void {
  if (!areBalancersOn(context)) return;
  const label = `the hosts of some Ingresses in ${namespace}`;
  const cause = 'TLS ends in a cloud load balancer, and their controller has not put its address in their status';
  recordGap(context, { ...IN_AREA, namespace, name: `ingress-balancer-status/${namespace}`, label, cause });
}

function areBalancersOn({ discoverers }: ProbeContext): boolean {
  return discoverers.some(({ area }) => area === 'balancers');
}

export function recordPassthrough(context: ProbeContext): void {
  const cause = 'their backends serve them, and the area workloads or an endpoint can follow those';
  recordGap(context, {
    ...IN_AREA,
    name: 'ingress-passthrough',
    label: 'the certificates of passthrough hosts',
    cause,
  });
}

export function recordInvalidSecretName(context: ProbeContext, namespace: string): void {
  const label = `some certificates in ${namespace}`;
  const cause = 'an Ingress, a Gateway or a Route there refers to a Secret by a name that no Secret can have';
  recordGap(context, { ...IN_AREA, namespace, name: `ingress-secret-name/${namespace}`, label, cause });
}
