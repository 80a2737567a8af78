import { shortFingerprint } from '../../model/certificate.ts';
import { isInferredFrom } from '../../model/entry.ts';
import { trustedCas } from '../../model/issuer-bundle.ts';
import type { OpenFinding } from '../../model/memory.ts';
import type { Facts } from '../condition.ts';

/**
 * What pods mount, and the CAs of their clients, are judged only while a pod is ready. If none is, and what a finding
 * is about is still stored, this says what has become of the pods.
 */
export function podsOfStoredFault(
  { certificates, observation: { skipped } }: Facts,
  { certificateId, finding }: OpenFinding,
): 'not-ready' | 'gone' | undefined {
  const tracked = certificates.find(({ observation }) => observation.id === certificateId);
  if (!tracked || tracked.observation.served.length > 0 || !isInferredFrom(tracked.observation, 'mount'))
    return undefined;

  const { observation, source, memory } = tracked;
  const trusted = trustedCas(observation.trust);
  const stored = [...(source ? (source.chain ?? [source.leaf]) : []), ...(trusted ?? [])];
  const isStillStored =
    finding.rule === 'certificate-unusable'
      ? memory.keyFault !== undefined
      : stored.some((certificate) => shortFingerprint(certificate) === finding.subject);
  if (!isStillStored) return undefined;
  const someIsNotReady = skipped.some(
    ({ ref, skipped: why }) => why === 'not-ready' && ref.kind === 'in-pod' && ref.component === observation.component,
  );
  return someIsNotReady ? 'not-ready' : 'gone';
}
