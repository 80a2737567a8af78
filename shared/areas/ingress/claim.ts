import type { ClientCaSource } from '../../kube/resources/client-cas.ts';
import { type ObjectKey, qualifiedName } from '../../kube/resources/secrets.ts';
import type { Area } from '../../model/area.ts';
import type { ProbeId } from '../../model/probe.ts';
import type { RuleId } from '../../model/rules.ts';
import type { Instant } from '../../model/time.ts';
import type { Controller } from './controllers.ts';
import type { RefusedCertificate } from './facts.ts';
import type { ProxyPort } from './proxy.ts';

export const AREA = 'ingress';
export const RULES: RuleId[] = ['rotation-not-reflected', 'replicas-disagree', 'certificate-expired'];
/** What the area's probes, lists and gaps have in common. */
export const IN_AREA = { area: AREA, rules: RULES } as const;

/** Another area can take the same lists, under probes of its own. */
export type InArea = { area: Area; rules: RuleId[] };

/** The host of a listener that takes every name. */
export const ANY_HOST = '*';

/** What an Ingress, a Gateway's listener, a Route or an object of a controller's own kind asks a proxy to serve. */
export interface Claim {
  proxy: ProxyPort;
  owner: { namespace: string; name: string; uid?: string; creationTimestamp?: Instant };
  /** With neither of these, it is the proxy's default certificate. */
  secret?: ObjectKey;
  inline?: { pem: string; writtenAt?: Instant };
  /** Each is a name, a wildcard or `ANY_HOST`. */
  hosts: string[];
  /**
   * `declared`: the certificate must have the hosts, and be served for them. `where-covered`: it must be served for
   * those that it has. `possible`: the proxy may rightly give them its default certificate. `whole-domain`: it is
   * served for the wildcard whichever names it has, and clients need it to have that one.
   */
  binding: 'declared' | 'where-covered' | 'possible' | 'whole-domain';
  /** Where the CAs are whose clients the proxy accepts for these hosts. */
  clientCas?: ClientCaSource[];
  /** Its owner is the one object of its kind that the controller takes, so it speaks for every namespace. */
  ofWholeProxy?: boolean;
  /** Nothing shows that the owner may use the Secret, so its absence is no fault. */
  unpermitted?: boolean;
  dependsOn: ProbeId[];
}

export interface Found {
  claims: Claim[];
  refused?: RefusedCertificate[];
  /** The controllers of which a kind could not be listed. Its objects may bring other certificates for any host. */
  partlyRead?: Controller[];
}

export function wildcardOver(host: string): string {
  return host.replace(/^[^.]*/, '*');
}

/** The certificate that a refusal is about. An object cannot put its refusal on another namespace's certificate. */
export function refusedName(owner: ObjectKey, secret = owner): string {
  return secret.namespace === owner.namespace
    ? qualifiedName(secret)
    : `${qualifiedName(secret)} for ${owner.namespace}`;
}
