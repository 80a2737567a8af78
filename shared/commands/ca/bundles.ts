import type { Certificate } from '../../model/certificate.ts';
import { distinct, listed } from '../../model/text.ts';
import { trustedIn } from './cas.ts';
import { blocker, type CaFacts, type Evidence } from './steps.ts';

const KUBECONFIG = "rotawatch's kubeconfig";

/** What the bundles that hold the old CA show: those that are followed, those of known clients, and rotawatch's own. */
export function bundleEvidence({ facts: { observation }, cas, trusted }: CaFacts): Evidence[] {
  const stored = (observation.bundles ?? []).flatMap(({ source, copies }) => (source ? [source, ...copies] : copies));
  const bundles = new Map<string, readonly Certificate[]>([[KUBECONFIG, trusted]]);
  for (const { trust } of observation.certificates)
    if (typeof trust === 'object' && trust.value) bundles.set(trust.value.location, trust.value.certificates);
  for (const { location, certificates } of stored) if (certificates.value) bundles.set(location, certificates.value);

  const evidence = [...bundles].flatMap(([subject, certificates]): Evidence[] => {
    const { old, next } = trustedIn(certificates, cas);
    const found: Evidence[] =
      (old || next) && subject !== KUBECONFIG ? [{ kind: 'concerned', what: 'bundle', key: subject }] : [];
    const about = { subject, replica: null };
    if (old && !next)
      found.push(blocker({ ...about, reason: 'lacks-new-ca', cause: 'It holds the old CA, and not the new one.' }));
    if (old) found.push(blocker({ ...about, reason: 'keeps-old-ca', cause: 'It still holds the old CA.' }));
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
