import { type ProbeContext, recordGap } from '../../discover/context.ts';
import { groupBy } from '../../model/group.ts';
import { clip, distinct, listed } from '../../model/text.ts';
import { AREA, RULES } from './claim.ts';

/** `what` follows "the certificates of". */
export function recordEndsInBalancer(context: ProbeContext, what: string): void {
  const ref = { kind: 'gap', name: `ingress-balancer/${what}`, label: `the certificates of ${what}` } as const;
  const cause = 'TLS ends in a cloud load balancer, whose certificates are not covered';
  recordGap(context, { ref, area: AREA, rules: RULES }, cause);
}

export function recordPassthrough(context: ProbeContext): void {
  const ref = { kind: 'gap', name: 'ingress-passthrough', label: 'the certificates of passthrough hosts' } as const;
  const cause = 'their backends serve them, and the area workloads or an endpoint can follow those';
  recordGap(context, { ref, area: AREA, rules: RULES }, cause);
}

export function recordInvalidSecretName(context: ProbeContext, namespace: string): void {
  const ref = {
    kind: 'gap',
    name: `ingress-secret-name/${namespace}`,
    label: `some certificates in ${namespace}`,
  } as const;
  const cause = 'an Ingress, a Gateway or a Route there refers to a Secret by a name that no Secret can have';
  recordGap(context, { ref, area: AREA, namespace, rules: RULES }, cause);
}

/** An object whose proxy was not found. */
export interface Unserved {
  namespace: string;
  className: string | undefined;
}

const MOST_NAMED = 3;

/** One gap for each namespace, since a tenant can make up any number of classes. */
export function recordUnserved(context: ProbeContext, kinds: string, objects: readonly Unserved[]): void {
  for (const [namespace, own] of groupBy(objects, (object) => object.namespace)) {
    const classes = distinct(own.map(({ className }) => (className ? `the class ${clip(className, 63)}` : 'no class')));
    const label = `the certificates of some ${kinds} in ${namespace}`;
    const cause = `they have ${listed(classes.slice(0, MOST_NAMED))}, and no pods with a TLS port were found for them`;
    context.probes.push({
      ref: { kind: 'gap', name: `ingress-unserved/${kinds}/${namespace}`, label },
      failure: { kind: 'absent', code: 'ingress-pods-not-found', cause },
      area: AREA,
      namespace,
      rules: RULES,
    });
  }
}
