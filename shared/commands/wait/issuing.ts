import type { TrackedCertificate } from '../../judge/track/certificates.ts';

/** Why the certificate that a Secret is known to hold is not yet the one to wait for, if cert-manager is to replace it. */
export function issuingObstacle({ observation: { renewer }, source }: TrackedCertificate): string | undefined {
  if (renewer.kind !== 'cert-manager') return undefined;
  const { secret, issuing, failure, reason, notBefore = 0 } = renewer;
  const why = reason ? `: ${reason.replace(/\.$/, '')}` : '';
  if (issuing) return `cert-manager is still issuing ${secret}${why}.`;
  if (failure) return `cert-manager has failed to issue ${secret}${why}.`;
  // The issuance ended between the read of the Secret and that of its Certificate.
  const wasReadTooEarly = source?.chain !== undefined && source.leaf.notBefore < notBefore;
  return wasReadTooEarly ? `cert-manager has issued ${secret} anew, and that was not read yet.` : undefined;
}

/** Whether cert-manager is to replace a certificate that something mounts or refers to. */
export function isIssuingInUse(certificate: TrackedCertificate): boolean {
  const { renewer } = certificate.observation;
  return renewer.kind === 'cert-manager' && renewer.inUse && issuingObstacle(certificate) !== undefined;
}
