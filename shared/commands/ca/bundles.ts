import type { Certificate } from '../../model/certificate.ts';
import { distinct, listed } from '../../model/text.ts';
import { trustedIn } from './cas.ts';
import type { CaFacts, Sign } from './steps.ts';

const KUBECONFIG = "rotawatch's kubeconfig";

/** What the bundles that hold the old CA show: those that are followed, those of known clients, and rotawatch's own. */
export function bundleSigns({ facts: { observation }, cas, trusted }: CaFacts): Sign[] {
  const stored = (observation.bundles ?? []).flatMap(({ source, copies }) => (source ? [source, ...copies] : copies));
  const bundles = new Map<string, readonly Certificate[]>([[KUBECONFIG, trusted]]);
  for (const { trust } of observation.certificates)
    if (typeof trust === 'object' && trust.value) bundles.set(trust.value.location, trust.value.certificates);
  for (const { location, certificates } of stored) if (certificates.value) bundles.set(location, certificates.value);

  const signs = [...bundles].flatMap(([subject, certificates]): Sign[] => {
    const { old, next } = trustedIn(certificates, cas);
    const found: Sign[] =
      (old || next) && subject !== KUBECONFIG ? [{ kind: 'concerned', what: 'bundle', key: subject }] : [];
    const about = { kind: 'blocker', subject, replica: null } as const;
    if (old && !next)
      found.push({
        ...about,
        step: 'trust',
        reason: 'lacks-new-ca',
        cause: 'It holds the old CA, and not the new one.',
      });
    if (old) found.push({ ...about, step: 'drop', reason: 'keeps-old-ca', cause: 'It still holds the old CA.' });
    return found;
  });

  const refused = stored.filter(
    ({ location, certificates }) => certificates.failure?.kind === 'forbidden' && !bundles.has(location),
  );
  if (refused.length === 0) return signs;
  const names = listed(distinct(refused.map(({ location }) => location)));
  return [
    ...signs,
    { kind: 'not-seen', text: `The CAs in ${names}: that needs rotawatch rbac --trust-bundles, and no skip of them.` },
  ];
}
