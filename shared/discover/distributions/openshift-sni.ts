import type { Certificate } from '../../model/certificate.ts';
import { declaredSource, INFERRED_FROM_NAME, storedChains } from '../../model/entry.ts';
import { LIMITS } from '../../model/limits.ts';
import type { Probed } from '../../model/probe.ts';
import { command, type Remedy, startingWith } from '../../model/remedy.ts';
import { ProbeError } from '../../net/failure.ts';
import { type ConnectedContext, recordProbe } from '../context.ts';
import type { PlannedCertificate } from '../workload.ts';
import {
  type Infrastructure,
  type NamedCertificates,
  readInfrastructure,
  readNamedCertificates,
} from './openshift-resources.ts';
import { planCertificate } from './plan-certificate.ts';
import type { CertificateProfile } from './profile.ts';
import { type Claim, namesIn, namesServed } from './sni-names.ts';

export const APISERVER_NAMESPACE = 'openshift-kube-apiserver';
export const EXTERNAL_BALANCER = 'external-loadbalancer-serving-certkey';
export const INTERNAL_BALANCER = 'internal-loadbalancer-serving-certkey';
const BALANCER_HOSTS: Record<string, 'external' | 'internal'> = {
  [EXTERNAL_BALANCER]: 'external',
  [INTERNAL_BALANCER]: 'internal',
};

function probeNamedCertificates(context: ConnectedContext): Promise<Probed<NamedCertificates>> {
  const label = 'the named certificates of APIServer cluster';
  const ref = { kind: 'object', type: 'APIServer', name: 'cluster', label } as const;
  const reading = readNamedCertificates(context.cluster).then((named) => {
    if (named.entries.length <= LIMITS.certificates) return named;
    throw new ProbeError('broken', `there are more than the limit of ${LIMITS.certificates}`);
  });
  return recordProbe(context, { ref, rules: ['rotation-not-reflected'] }, reading);
}

function probeInfrastructure(context: ConnectedContext): Promise<Probed<Infrastructure>> {
  const ref = { kind: 'object', type: 'Infrastructure', name: 'cluster' } as const;
  const reading = readInfrastructure(context.cluster.api);
  return recordProbe(context, { ref, rules: ['rotation-not-reflected'] }, reading);
}

export async function namedCertificateProfiles(context: ConnectedContext): Promise<CertificateProfile[] | undefined> {
  return (await probeNamedCertificates(context)).value?.entries.map(namedCertificateProfile);
}

function namedCertificateProfile({ secret }: { secret: string }, index: number): CertificateProfile {
  const name = `user-serving-cert-${String(index).padStart(3, '0')}`;
  const replace: Remedy = [
    'Every apiserver takes it up at once, so check first that clients trust it.',
    command`oc -n openshift-config create secret tls ${secret} --cert=NEW.crt --key=NEW.key --dry-run=client -o yaml | oc replace -f -`,
  ];
  return {
    name,
    usage: 'serving',
    arrival: 'reload',
    source: { namespace: 'openshift-config', name: secret },
    copies: [{ namespace: APISERVER_NAMESPACE, name }],
    renewer: { kind: 'unknown' },
    serverNames: [],
    remedies: {
      renew: startingWith(
        'OpenShift does not renew a named certificate. Get a new one, and replace the Secret.',
        replace,
      ),
      'add-name': startingWith('Get one that has that name, and replace the Secret.', replace),
    },
  };
}

/** Adds the named certificates to the operator's, and gives each the names for which an apiserver picks it. */
export async function withNamedCertificates(
  context: ConnectedContext,
  planning: Promise<PlannedCertificate[]>,
): Promise<PlannedCertificate[]> {
  const [named, infrastructure] = await Promise.all([probeNamedCertificates(context), probeInfrastructure(context)]);
  const { entries = [], sniConfig } = named.value ?? {};
  const [own, added] = await Promise.all([
    planning,
    Promise.all(
      entries.map((entry, index) => planCertificate(context, namedCertificateProfile(entry, index), [named.probe])),
    ),
  ]);
  const serverName = context.cluster.server.name;

  const ownClaims = own.map((certificate): Claim => {
    const balancer = BALANCER_HOSTS[certificate.name];
    // A named certificate can take a balancer's name. Without the list of those, an answer for it proves nothing.
    const names = balancer ? [named.value && infrastructure.value?.[balancer]] : certificate.serverNames;
    const wanted = names.filter((name): name is string => Boolean(name));
    return { explicit: [], derived: [...namesIn(storedLeaf(certificate)), ...wanted], wanted };
  });
  const addedClaims = added.map((certificate, index): Claim => {
    const leaf = storedLeaf(certificate);
    const explicit = entries[index]?.names ?? [];
    const derived = namesIn(leaf);
    // The apiserver also serves it for its common name, which no client accepts unless the certificate lists it too.
    const wanted = explicit.length === 0 && leaf?.dnsNames.length ? leaf.dnsNames : undefined;
    // With no Secret to take names from, the one that clients use is the best guess.
    return { explicit, derived: derived.length > 0 ? derived : [serverName], wanted };
  });

  const names = namesServed([...ownClaims, ...addedClaims], serverName);
  return [...own, ...added].map((certificate, index) => {
    const serverNames = names[index] ?? [];
    const balancerProbes = BALANCER_HOSTS[certificate.name] ? [named.probe, infrastructure.probe] : [];
    const source = declaredSource(certificate);
    const namesFrom = index >= own.length && source ? [source.chain.probe] : [];
    return {
      ...certificate,
      serverNames,
      // No apiserver picks it for any name, so nothing shows that it is in use.
      binding: serverNames.length === 0 ? INFERRED_FROM_NAME : certificate.binding,
      sniConfig,
      dependsOn: [...certificate.dependsOn, ...balancerProbes, ...namesFrom],
      trust: serverNames.includes(serverName) ? 'kubeconfig' : undefined,
    };
  });
}

function storedLeaf(certificate: PlannedCertificate): Certificate | undefined {
  return storedChains(certificate).find(({ chain }) => chain.value)?.chain.value?.[0];
}
