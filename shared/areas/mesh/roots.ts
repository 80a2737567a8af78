import type { ConnectedContext } from '../../discover/context.ts';
import { probeCaBundle } from '../../discover/stored.ts';
import { type PlannedCertificate, SERVING_DEFAULTS } from '../../discover/workload.ts';
import type { ObjectKey } from '../../kube/resources/secrets.ts';
import type { Certificate } from '../../model/certificate.ts';
import { fromSource } from '../../model/entry.ts';
import type { StoredChain, TrustBundle } from '../../model/observation.ts';
import type { Probed, ProbeId } from '../../model/probe.ts';
import type { Remedy } from '../../model/remedy.ts';
import type { RuleId } from '../../model/rules.ts';
import type { StoredBundle } from '../../model/trust.ts';
import { AREA } from './facts.ts';

export const ROOT_RULES: RuleId[] = ['renewal-overdue', 'certificate-expired', 'trust-not-reflected'];
export const GRANTED_BY = `--cover ${AREA}`;

/** The roots that a mesh publishes in a ConfigMap. */
export interface Roots {
  /** `namespace/name`. */
  location: string;
  name: string;
  read: Probed<TrustBundle>;
}

export async function readRoots(context: ConnectedContext, configMap: Required<ObjectKey>): Promise<Roots> {
  const { namespace, name } = configMap;
  const probe = { area: AREA, namespace, rules: ROOT_RULES, grantedBy: GRANTED_BY } as const;
  return { location: `${namespace}/${name}`, name, read: await probeCaBundle(context, configMap, probe) };
}

export function asStoredBundle({ location, read: { probe, value, failure } }: Roots): StoredBundle {
  if (failure) return { location, certificates: { probe, failure } };
  return { location, certificates: { probe, value: value.certificates }, writtenAt: value.writtenAt };
}

/**
 * The root that lasts longest, which is judged by its dates with no route and no Secret. Another root is judged where
 * the CA that signs is known to need it.
 */
export function rootCertificate(roots: Roots, dependsOn: ProbeId[], renew: Remedy): PlannedCertificate {
  const { location, name, read } = roots;
  const { probe, value, failure } = read;
  const longest = (all: Certificate[]): Certificate =>
    all.reduce((best, each) => (each.notAfter > best.notAfter ? each : best));
  const chain: StoredChain['chain'] = failure ? { probe, failure } : { probe, value: [longest(value.certificates)] };
  return {
    ...SERVING_DEFAULTS,
    name: location,
    usage: 'root',
    expected: fromSource({ location, name, chain, cas: value?.certificates, writtenAt: value?.writtenAt }),
    serverNames: [],
    dependsOn: [...dependsOn, probe],
    remedies: { renew },
  };
}
