import { describedIn } from '../input/described.ts';
import { casInBase64 } from '../kube/resources/bundles.ts';
import { secretStateOf } from '../kube/resources/cert-manager.ts';
import { type ObjectKey, qualifiedName } from '../kube/resources/secrets.ts';
import type { Area } from '../model/area.ts';
import type { StoredChain } from '../model/observation.ts';
import { API_PROBE } from '../model/probe.ts';
import { type CertManager, readCertManager } from './cert-manager.ts';
import { type ConnectedContext, recordGap } from './context.ts';
import { currentIssue } from './issued-requests.ts';
import { probeOptInSecret } from './opt-ins.ts';
import { unreadSource } from './stored.ts';

/**
 * What a Secret outside the control plane holds: from the Secret where its namespace has opted in, and else from
 * cert-manager's request. It has no chain if neither tells. `referredTo` is as for `probeOptInSecret`.
 */
export async function sourceOf(
  context: ConnectedContext,
  secret: ObjectKey,
  area: Area,
  referredTo = false,
): Promise<StoredChain> {
  const stored = await probeOptInSecret(context, area, secret, referredTo);
  return stored ?? sourceInRequest(context, await readCertManager(context), secret, area);
}

/** What cert-manager's request shows a Secret to hold. It has no chain if no request tells. */
export function sourceInRequest(
  context: ConnectedContext,
  { bySecret, requestProbes, failureIn }: CertManager,
  secret: ObjectKey,
  area: Area,
): StoredChain {
  const place = { location: qualifiedName(secret), name: secret.name };
  const managed = bySecret.get(place.location);
  const issued = managed && currentIssue(managed, describedIn(context.remembered.handshakes));
  if (issued) {
    const probe = requestProbes(secret.namespace).at(-1) ?? API_PROBE;
    const cas = casInBase64(issued.request.status?.ca);
    return { ...place, chain: { probe, value: issued.chain }, cas, writtenAt: issued.at };
  }
  // A list that failed is unknown by its own probe. Meanwhile the replicas are compared as with any unread source.
  if (managed?.certificate.status?.notAfter && !failureIn(secret.namespace)) {
    const gap = { name: `request/${place.location}`, label: `what ${place.location} holds` };
    const cause =
      secretStateOf(managed.certificate) !== 'issued'
        ? "it is cert-manager's temporary certificate, which has no CertificateRequest"
        : 'none of its CertificateRequests has its dates: the request is gone, or the Secret was replaced by hand';
    recordGap(context, { ...gap, cause, area, namespace: secret.namespace, rules: ['rotation-not-reflected'] });
  }
  return unreadSource(place);
}
