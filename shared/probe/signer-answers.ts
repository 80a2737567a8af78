import type { PlannedCertificate, Replica } from '../discover/workload.ts';
import { isSignedBy } from '../input/signatures.ts';
import type { Chain } from '../model/certificate.ts';
import { declaredSource } from '../model/entry.ts';
import type { Failure, Outcome } from '../model/failure.ts';
import { trustedCas } from '../model/issuer-bundle.ts';
import type { Answer } from '../model/observation.ts';

const NOT_SHOWN: Failure = {
  kind: 'absent',
  cause: 'its handshake does not show the root that it signs with, and the roots were not read',
};

/** The chain of the CA that signed a leaf. A root is not sent, so it is looked for in the source and among the trusted ones. */
export function signerOf(planned: PlannedCertificate, [leaf, ...sent]: Chain): Chain | undefined {
  const source = declaredSource(planned)?.chain.value?.slice(0, 1) ?? [];
  const roots = trustedCas(planned.trust)?.toSorted((a, b) => b.notAfter - a.notAfter) ?? [];
  const signer = [...sent, ...source, ...roots].find((ca) => isSignedBy(leaf, ca));
  return signer && [signer, ...sent.filter(({ sha256 }) => sha256 !== signer.sha256)];
}

/** What a server's own leaf shows of the CA that it signs with. A leaf of a root that nobody has stands for that root. */
export function signerAnswers(
  planned: PlannedCertificate,
  { ref }: Replica,
  sent: readonly Answer[],
): Outcome<Answer[]> {
  const isHolder =
    ref.kind === 'in-pod' &&
    planned.issues?.holders.some(({ namespace, name }) => name === ref.pod && namespace === ref.namespace);
  // The CAs that it names for its clients are left out, since it reads those only at start and nothing rests on them.
  const answers = sent.flatMap(({ chain: own, serverName, verifyError, negotiated }): Answer[] => {
    const chain = signerOf(planned, own) ?? (trustedCas(planned.trust) && own);
    const ownLeaf = { notBefore: own[0].notBefore, renewedBy: isHolder ? own[0].notAfter : undefined };
    return chain ? [{ serverName, verifyError, negotiated, chain, ownLeaf }] : [];
  });
  return answers.length > 0 ? { value: answers } : { failure: NOT_SHOWN };
}
