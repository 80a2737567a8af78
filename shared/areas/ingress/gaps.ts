import { type ProbeContext, recordGap } from '../../discover/context.ts';
import { groupBy } from '../../model/group.ts';
import { clip, distinct, listed } from '../../model/text.ts';
import { IN_AREA } from './claim.ts';

/** `what` follows "the certificates of". */
export function recordEndsInBalancer(context: ProbeContext, what: string): void {
  const cause = 'TLS ends in a cloud load balancer, whose certificates are not covered';
  recordGap(context, { ...IN_AREA, name: `ingress-balancer/${what}`, label: `the certificates of ${what}`, cause });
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
    const name = `ingress-unserved/${kinds}/${namespace}`;
    recordGap(context, { ...IN_AREA, namespace, name, label, cause, code: 'ingress-pods-not-found' });
  }
}
