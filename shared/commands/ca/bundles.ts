import type { Certificate } from '../../model/certificate.ts';
import { issuerBundleOf } from '../../model/issuer-bundle.ts';
import type { Observation } from '../../model/observation.ts';
import { distinct, listed } from '../../model/text.ts';
import { trustedIn } from './cas.ts';
import { curesByLocation, restartsByLocation } from './cures.ts';
import { blocker, type CaFacts, type Evidence } from './steps.ts';

const KUBECONFIG = "rotawatch's kubeconfig";

const TRUSTED_WITH_LEAF: Evidence = {
  kind: 'not-seen',
  text: "Clients that trust the ca.crt of one of cert-manager's Secrets: it gets the new CA only with its new leaf. Give them both CAs in another bundle first.",
};

/** The places of the CAs that cert-manager writes beside a leaf. They cannot have the new CA before the step `reissue`. */
function writtenWithLeaves({ bundles = [], certificates }: Observation): Set<string> {
  const injected = bundles.flatMap(({ component, source }) => (component === 'cainjector' && source) || []);
  const ofSecrets = certificates.flatMap((each) => {
    const bundle = each.renewer.kind === 'cert-manager' ? issuerBundleOf(each) : undefined;
    return bundle?.from === 'secret' ? bundle : [];
  });
  return new Set([...injected, ...ofSecrets].map(({ location }) => location));
}

/** What the bundles that hold the old CA show: those that are followed, those of known clients, and rotawatch's own. */
export function bundleEvidence({ facts: { observation }, cas, trusted }: CaFacts): Evidence[] {
  const stored = (observation.bundles ?? []).flatMap(({ source, copies }) => (source ? [source, ...copies] : copies));
  const bundles = new Map<string, readonly Certificate[]>([[KUBECONFIG, trusted]]);
  for (const { trust } of observation.certificates)
    if (typeof trust === 'object' && trust.value) bundles.set(trust.value.location, trust.value.certificates);
  for (const { location, certificates } of stored) if (certificates.value) bundles.set(location, certificates.value);

  const cures = curesByLocation(observation.bundles ?? [], cas);
  const restarts = restartsByLocation(observation.bundles ?? [], cas);
  const withLeaves = writtenWithLeaves(observation);
  const evidence = [...bundles].flatMap(([subject, certificates]): Evidence[] => {
    const { old, next } = trustedIn(certificates, cas);
    const found: Evidence[] =
      (old || next) && subject !== KUBECONFIG ? [{ kind: 'concerned', what: 'bundle', key: subject }] : [];
    const about = { subject, replica: null };
    const { add, drop } = cures.get(subject) ?? {};
    const restart = restarts.get(subject);
    if (old && !next) {
      const cause = 'It holds the old CA, and not the new one.';
      found.push(
        withLeaves.has(subject)
          ? TRUSTED_WITH_LEAF
          : blocker({ ...about, reason: 'lacks-new-ca', cause, cure: add, restart: restart?.add }),
      );
    }
    if (old)
      found.push(
        blocker({
          ...about,
          reason: 'keeps-old-ca',
          cause: 'It still holds the old CA.',
          cure: drop,
          restart: restart?.drop,
        }),
      );
    return found;
  });

  const refused = stored.filter(
    ({ location, certificates }) => certificates.failure?.kind === 'forbidden' && !bundles.has(location),
  );
  if (refused.length === 0) return evidence;
  const names = listed(distinct(refused.map(({ location }) => location)));
  return [
    ...evidence,
    {
      kind: 'not-seen',
      text: `The CAs in ${names}: that needs rotawatch rbac --add --trust-bundles, and no skip of them.`,
    },
  ];
}
