import type { PlannedCertificate, Replica } from '../discover/workload.ts';
import { isSignedBy } from '../input/signatures.ts';
import type { Chain } from '../model/certificate.ts';
import { declaredSource } from '../model/entry.ts';
import type { Failure, Outcome } from '../model/failure.ts';
import type { Answer } from '../model/observation.ts';

const NOT_SHOWN: Failure = {
  kind: 'absent',
  cause: 'its handshake does not show the root that it signs with, and the roots were not read',
};

/**
 * What a server's own leaf shows of the CA that it signs with. A root is not sent, so it is looked for in the source and
 * among the trusted ones. A leaf of a root that is in neither stands for that root.
 */
export function signerAnswers(
  planned: PlannedCertificate,
  { ref }: Replica,
  sent: readonly Answer[],
): Outcome<Answer[]> {
  const roots = typeof planned.trust === 'object' ? planned.trust.value?.certificates : undefined;
  const source = declaredSource(planned)?.chain.value?.slice(0, 1) ?? [];
  const known = [...source, ...(roots ?? []).toSorted((a, b) => b.notAfter - a.notAfter)];
  const isHolder =
    ref.kind === 'in-pod' &&
    planned.issues?.holders.some(({ namespace, name }) => name === ref.pod && namespace === ref.namespace);
  // The CAs that it names for its clients are left out, since it reads those only at start and nothing rests on them.
  const answers = sent.flatMap(({ chain: [leaf, ...rest], serverName, verifyError }): Answer[] => {
    const signer = [...rest, ...known].find((ca) => isSignedBy(leaf, ca));
    if (!signer && !roots) return [];
    const chain: Chain = [signer ?? leaf, ...rest.filter(({ sha256 }) => sha256 !== signer?.sha256)];
    const ownLeaf = { notBefore: leaf.notBefore, renewedBy: isHolder ? leaf.notAfter : undefined };
    return [{ serverName, verifyError, chain, ownLeaf }];
  });
  return answers.length > 0 ? { value: answers } : { failure: NOT_SHOWN };
}
