import { memoize } from 'es-toolkit/function/memoize';
import { type Certificate, type Chain, covers, nameMatches } from '../../model/certificate.ts';
import { storedChains } from '../../model/entry.ts';
import type { Finding } from '../../model/finding.ts';
import { issuerBundleOf, trustReading } from '../../model/issuer-bundle.ts';
import type { Answer, CertificateObservation, Observation, TrustBundle } from '../../model/observation.ts';
import { onceForEach } from '../../model/once-for-each.ts';
import type { Facts } from '../condition.ts';
import { isSelfSigned, type Path } from '../paths.ts';
import { isPlaceholder, placeholderReason } from '../placeholders.ts';
import type { TrackedCertificate } from '../track/certificates.ts';
import { defectOf, LEAST_RSA_BITS, pathToJudge, reportedDefect } from './defects.ts';
import { hostKey } from './verified-hosts.ts';

/** Why clients would refuse what a replica serves, other than its dates. */
export type Refusal = {
  why: string;
  /** It rests on rotawatch's own public roots alone, which can be old. */
  doubtful?: boolean;
} & (
  | { kind: 'name' | 'placeholder' }
  | { kind: 'defect'; reissue: string }
  /** `missing` has the subjects of the intermediates that it should send. */
  | { kind: 'incomplete'; missing: string[] }
  /** `unsent` is that CA's subject, if it may be an intermediate that the chain lacks. */
  | { kind: 'unknown-ca'; unsent?: string }
);

type TrustFacts = Pick<Facts, 'observation' | 'verifiedHosts'>;

const DATE_ERRORS = ['CERT_HAS_EXPIRED', 'CERT_NOT_YET_VALID'];
const KNOWN_ROOTS = 'the public roots and extraCas';

/** Gives the function that says why this certificate's clients would refuse an answer, if they would. */
export function refusalFinder(
  facts: TrustFacts,
  certificate: CertificateObservation,
): (answer: Answer, sampled?: boolean) => Refusal | undefined {
  const { observation } = facts;
  const { server } = observation;
  const bundle = knownTrust(observation, certificate);
  const byKubeconfig = certificate.trust === 'kubeconfig' && bundle && !server?.insecure;
  const atKubeconfigServer = byKubeconfig ? (server?.answers ?? []) : [];
  // Replicas mostly give the same chain, so each is judged once.
  const chainRefusal = memoize(
    (answer: Answer) =>
      certificate.trust === 'public'
        ? publicRefusal(facts, certificate, answer)
        : bundle && bundleRefusal(observation, certificate, answer, bundle),
    {
      getCacheKey: ({ serverName, verifyError, chain }) =>
        [serverName, verifyError, ...chain.map(({ sha256 }) => sha256)].join(),
    },
  );
  return (answer, sampled) => {
    if (isPlaceholder(certificate, answer)) return { kind: 'placeholder', why: placeholderReason(certificate, answer) };
    const [leaf] = answer.chain;
    // A balancer's clients ask for the kubeconfig's name, and it may send the apiservers' other names elsewhere.
    const named = [
      ...(certificate.mustHaveName && (!sampled || certificate.trust === 'public') ? [answer] : []),
      ...atKubeconfigServer.filter(({ chain }) => chain[0].sha256 === leaf.sha256),
    ];
    const lacking = named.find(({ serverName }) => serverName && !covers(leaf, serverName))?.serverName;
    if (lacking) return nameRefusal(leaf, lacking);
    return bundle || certificate.trust === 'public' ? chainRefusal(answer) : undefined;
  };
}

function nameRefusal({ commonName = '' }: Certificate, name: string): Refusal {
  const isCommonName = nameMatches(commonName.toLowerCase(), name);
  const note = isCommonName ? ' as a subject alternative name, and clients ignore its common name' : '';
  return { kind: 'name', why: `it lacks the name ${name}${note}` };
}

/**
 * The kubeconfig's CA may be a proxy's. It is known to be that of the replicas' clients only once the kubeconfig's
 * server has been accepted with a certificate that this component serves.
 */
function knownTrust(
  { server, certificates }: Observation,
  { trust, component }: CertificateObservation,
): TrustBundle | undefined {
  if (trust !== 'kubeconfig') return trustReading(trust)?.value;
  const accepted = server?.answers.filter(
    ({ verifyError, chain, serverName = '' }) => !verifyError && covers(chain[0], serverName),
  );
  const leaves = new Set(accepted?.map(({ chain }) => chain[0].sha256));
  const served = certificates.filter((other) => other.component === component).flatMap((other) => other.served);
  const direct = served.filter(({ sampled }) => !sampled);
  const shown = (direct.some(({ answers }) => answers.value) ? direct : served).flatMap(
    ({ answers }) => answers.value ?? [],
  );
  return shown.some(({ chain }) => leaves.has(chain[0].sha256)) ? server?.trust : undefined;
}

/** OpenSSL gives up at the first CA with the right name, where Go tries each. So both it and our own search must fail. */
function bundleRefusal(
  observation: Observation,
  certificate: CertificateObservation,
  answer: Answer,
  bundle: TrustBundle,
): Refusal | undefined {
  const { chain, verifyError } = answer;
  if (verifyError && DATE_ERRORS.includes(verifyError)) return undefined;
  const path = pathToJudge(observation.signers, chain, bundle.certificates);
  const defect = defectRefusal(observation, answer, path, LEAST_RSA_BITS.go);
  if (defect || path.anchored || !verifyError) return defect;
  return unanchoredRefusal(observation, certificate, chain, path, bundle);
}

/** Clients may trust a CA that rotawatch was never told of, so an unknown one is a fault only with a further sign. */
function publicRefusal(
  { observation, verifiedHosts }: TrustFacts,
  certificate: CertificateObservation,
  answer: Answer,
): Refusal | undefined {
  const { chain, serverName = '' } = answer;
  const [leaf] = chain;
  const roots = { location: KNOWN_ROOTS, certificates: observation.knownRoots?.certificates ?? [] };
  const path = pathToJudge(observation.signers, chain, roots.certificates);
  if (path.anchored) {
    // OpenSSL is not given the public roots, so it follows a cross-signature past the root at which clients stop.
    const goesFurther = chain.slice(1).some((sent) => !path.issuers.some(({ sha256 }) => sha256 === sent.sha256));
    return defectRefusal(observation, goesFurther ? { chain } : answer, path, LEAST_RSA_BITS.openssl);
  }
  // No client that verifies is meant to take a placeholder, so its defects do not matter.
  const defect = covers(leaf, serverName) && defectRefusal(observation, answer, path, LEAST_RSA_BITS.go);
  if (defect) return defect;

  const refusal = unanchoredRefusal(observation, certificate, chain, path, roots);
  const before = verifiedHosts?.[hostKey(certificate, answer)];
  if (refusal.kind !== 'unknown-ca') return refusal;
  if (!before && !leaf.hasCtTimestamps) return undefined;
  // No public root signs a leaf itself.
  const lacksIssuer = refusal.unsent && path.issuers.length === 0;
  const isIncomplete = lacksIssuer && (leaf.hasCtTimestamps || before?.intermediate === leaf.issuer);
  const found = isIncomplete ? incomplete([leaf.issuer]) : refusal;
  return before
    ? { ...found, why: `${found.why}, and the host has verified before` }
    : { ...found, why: `${found.why}, though it has the CT timestamps of a public certificate`, doubtful: true };
}

function defectRefusal(
  { signers }: Observation,
  { chain: [leaf], verifyError }: Pick<Answer, 'chain' | 'verifyError'>,
  path: Path,
  leastRsaBits: number,
): Refusal | undefined {
  const reported = path.anchored ? reportedDefect(verifyError, [leaf, ...path.issuers]) : undefined;
  const defect = defectOf(signers, leaf, path, leastRsaBits) ?? reported;
  return defect && { kind: 'defect', ...defect };
}

function incomplete(missing: string[]): Refusal {
  const names = missing.map((subject) => `"${subject}"`).join(' and ');
  return { kind: 'incomplete', missing, why: `its chain is incomplete: it lacks the intermediate ${names}` };
}

/** The CAs that its Secret or its other replicas have. They are gathered once for all of its replicas. */
const casAtHand = onceForEach((certificate: CertificateObservation): Certificate[] => {
  const all = [
    ...storedChains(certificate).flatMap(({ chain, cas = [] }) => [...(chain.value ?? []), ...cas]),
    ...certificate.served.flatMap(({ answers }) => answers.value?.flatMap(({ chain }) => chain) ?? []),
  ];
  return [...new Map(all.filter(({ isCa }) => isCa).map((ca) => [ca.sha256, ca])).values()];
});

function unanchoredRefusal(
  { signers }: Observation,
  certificate: CertificateObservation,
  chain: Chain,
  { issuers }: Path,
  { location, certificates }: TrustBundle,
): Refusal {
  const completed = pathToJudge(signers, [...chain, ...casAtHand(certificate)], certificates);
  const unsent = completed.issuers.filter((ca) => !chain.some(({ sha256 }) => sha256 === ca.sha256));
  if (completed.anchored) return incomplete(unsent.slice(0, -1).map(({ subject }) => subject));

  const top = issuers.at(-1) ?? chain[0];
  const { issuer } = top;
  if (certificates.some(({ subject }) => subject === issuer))
    return {
      kind: 'unknown-ca',
      why: `its issuer "${issuer}" has another key than the CA of that name in ${location}`,
    };
  const isRoot =
    isSelfSigned(signers, completed.issuers.at(-1) ?? top) ||
    chain.some(({ subject }) => subject === issuer) ||
    issuerBundleOf(certificate)?.from === 'service-ca';
  const why = `its issuer "${issuer}" is not among the CAs of ${location}`;
  return { kind: 'unknown-ca', why, unsent: isRoot ? undefined : issuer };
}

/** Says so if clients at the edge are given a chain that is neither verified nor refused. */
export function trustNotJudged(facts: TrustFacts, groups: readonly CertificateObservation[]): string | undefined {
  const { signers, knownRoots } = facts.observation;
  for (const group of groups.filter(({ trust }) => trust === 'public')) {
    const refusalOf = refusalFinder(facts, group);
    const unjudged = group.served
      .flatMap(({ answers }) => answers.value ?? [])
      .find(
        (answer) => !pathToJudge(signers, answer.chain, knownRoots?.certificates ?? []).anchored && !refusalOf(answer),
      );
    if (unjudged)
      return `Its trust is not judged: "${unjudged.chain[0].issuer}" leads to no public root, and to no CA under extraCas.`;
  }
  return undefined;
}

/** Whether a refusal has ended only because rotawatch lost a CA: its replicas serve the same leaves, unverified. */
export function noLongerJudged(
  facts: TrustFacts,
  { observation, locations }: TrackedCertificate,
  { rule, replicas, seen = [] }: Finding,
): boolean {
  if (rule !== 'certificate-untrusted') return false;
  const isUnchanged = seen.some(
    ({ holder, sha256, stale }) =>
      !stale &&
      replicas.includes(holder) &&
      locations.some(({ name, held }) => name === holder && held.some((each) => each.sha256 === sha256)),
  );
  return isUnchanged && trustNotJudged(facts, [observation]) !== undefined;
}
