import { isSignedBy } from '../input/signatures.ts';
import type { Certificate, Chain } from '../model/certificate.ts';
import { storedChains } from '../model/entry.ts';
import { groupBy } from '../model/group.ts';
import { trustedCas } from '../model/issuer-bundle.ts';
import type { CertificateObservation, Observation } from '../model/observation.ts';

/** A bundle full of CAs with one name must not hold up the check. */
const MOST_CANDIDATES = 32;

/** Those that are stored, and then those that are served. */
export function chainsOf({ expected, served }: CertificateObservation): Chain[] {
  return [
    ...storedChains({ expected }).flatMap(({ chain }) => (chain.value ? [chain.value] : [])),
    ...served.flatMap(({ answers }) => answers.value?.map(({ chain }) => chain) ?? []),
  ];
}

export function storedCasOf(certificate: CertificateObservation): Certificate[] {
  return storedChains(certificate).flatMap(({ cas = [] }) => cas);
}

function bySubject(certificates: readonly Certificate[]): (subject: string) => Certificate[] {
  const groups = groupBy(
    [...new Set(certificates)].filter(({ pem }) => pem),
    ({ subject }) => subject,
  );
  return (subject) => groups.get(subject)?.slice(0, MOST_CANDIDATES) ?? [];
}

/**
 * Finds the key that signed each certificate, among those that came with it, those that are stored beside it and those
 * that its clients trust. `signers` starts with those of cached certificates, whose signatures are not at hand.
 */
export function signersOf(
  { certificates, server, knownRoots }: Pick<Observation, 'certificates' | 'server' | 'knownRoots'>,
  signers: Observation['signers'],
): Observation['signers'] {
  const common = bySubject([...(server?.trust.certificates ?? []), ...(knownRoots?.certificates ?? [])]);
  const findSigners = (chains: readonly Chain[], trusted: readonly Certificate[], cas: readonly Certificate[]) => {
    const isSettled = ({ sha256, pem }: Certificate): boolean => signers[sha256] !== undefined || !pem;
    if (chains.every((chain) => chain.every(isSettled)) && cas.every(isSettled)) return;
    const own = bySubject([...chains.flatMap((chain) => chain.slice(1)), ...trusted]);
    const stored = bySubject(cas);
    const wanted = new Set(chains.flat());
    const most = wanted.size + MOST_CANDIDATES;
    for (const certificate of wanted) {
      const { sha256, issuer } = certificate;
      // One of these may be an intermediate that the chain lacks.
      for (const ca of stored(issuer)) if (wanted.size < most) wanted.add(ca);
      if (isSettled(certificate)) continue;
      const named = [...own(issuer), ...common(issuer), ...stored(issuer), certificate];
      const signer = named.find((candidate) => isSignedBy(certificate, candidate));
      if (signer) signers[sha256] = signer.keyId;
    }
  };
  for (const each of certificates) {
    const { trust } = each;
    const trusted = trustedCas(trust) ?? [];
    findSigners(chainsOf(each), trusted, storedCasOf(each));
    // Each by itself, so that the CAs which one tenant sends crowd out no other's.
    for (const chain of each.issued?.chains.values() ?? []) findSigners([chain], trusted, []);
  }
  findSigners(server?.answers.map(({ chain }) => chain) ?? [], [], []);
  return signers;
}
