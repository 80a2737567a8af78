import { isAllowed } from '../kube/access-review.ts';
import type { NamespaceTier, Permission } from '../kube/permission.ts';
import { type ObjectKey, qualifiedName, readSecret } from '../kube/resources/secrets.ts';
import type { Area } from '../model/area.ts';
import type { StoredChain } from '../model/observation.ts';
import { API_PROBE, probeId } from '../model/probe.ts';
import { outcomeOf } from '../net/failure.ts';
import { type ConnectedContext, recordGap, withoutOptIn } from './context.ts';
import { FORWARDING_PORTS, READ } from './permissions.ts';
import { probeSecret, secretRef } from './stored.ts';

/** What users can grant for the namespaces that they choose. A discoverer that uses one lists it among its permissions. */
export const OPT_INS: Record<NamespaceTier, Permission> = {
  'secrets-in': {
    ...READ,
    tier: 'secrets-in',
    resource: 'secrets',
    purpose: 'know which certificate an Ingress, a webhook or a pod should serve, and whether its key matches',
    exposes: 'EVERY SECRET of the namespace whose name is known, PRIVATE KEYS and tokens included',
    rules: ['rotation-not-reflected', 'certificate-unusable'],
  },
  'routes-in': {
    tier: 'routes-in',
    verbs: ['list'],
    group: 'route.openshift.io',
    resource: 'routes',
    purpose: 'follow the certificates of Routes',
    exposes: 'the PRIVATE KEYS that Routes hold',
    rules: ['rotation-not-reflected', 'certificate-expired'],
  },
  'port-forward-in': {
    ...FORWARDING_PORTS,
    tier: 'port-forward-in',
    purpose: "reach pods from outside the cluster's network",
    rules: ['rotation-not-reflected', 'certificate-expired', 'certificate-untrusted'],
  },
};

/**
 * Whether an opt-in is granted in a namespace or, with none, in all. The cluster is asked, since trying
 * would fill its audit log with refused reads of Secrets. Fails if the cluster does not say.
 */
export async function isGranted(context: ConnectedContext, tier: NamespaceTier, namespace?: string): Promise<boolean> {
  if (namespace !== undefined && (await isGranted(context, tier))) return true;
  const { verbs, group, resource } = OPT_INS[tier];
  const [verb = ''] = verbs;
  const granted = await context.once(`granted/${tier}/${namespace}`, () =>
    isAllowed(context, { verb, group, resource, namespace }),
  );
  if (granted && namespace) context.optIns.push({ tier, namespace });
  return granted;
}

/**
 * A Secret outside the control plane, or nothing where Secrets are not granted. With `referredTo`, an object
 * refers to the Secret, so its absence is a fault of that Secret and not something unknown.
 */
export async function probeOptInSecret(
  context: ConnectedContext,
  area: Area,
  secret: ObjectKey,
  referredTo = false,
): Promise<StoredChain | undefined> {
  const { namespace, name } = secret;
  const skipped = context.spec.skip.includes('secrets');
  const granted = skipped ? { value: false } : await outcomeOf(isGranted(context, 'secrets-in', namespace));
  if (granted.value === false) {
    const { rules } = OPT_INS['secrets-in'];
    const why = withoutOptIn(skipped, '--secrets-in NAMESPACE');
    recordGap(context, { name: `secrets/${area}`, label: `Secrets of the area ${area}`, ...why, area, rules });
    return undefined;
  }
  const ref = secretRef(secret);
  const place = { location: qualifiedName(secret), name };
  const { failure } =
    'failure' in granted && granted.failure
      ? granted
      : await outcomeOf(context.once(probeId(ref), () => readSecret(context.cluster, secret)));
  if (!failure) return probeSecret(context, secret, { area, namespace });

  const isAbsent = failure.kind === 'absent';
  const holdsNone = failure.code === 'secret-lacks-key' || failure.code === 'secret-holds-no-certificate';
  if (!referredTo && (isAbsent || holdsNone)) return undefined;
  // That the Secret is missing or useless has been seen, so the probe itself has succeeded.
  const fault = isAbsent ? 'missing' : holdsNone ? 'no-certificate' : undefined;
  context.probes.push({ ref, area, namespace, parents: [API_PROBE], failure: fault ? undefined : failure });
  return { ...place, chain: { probe: probeId(ref), failure }, fault };
}
