import * as z from 'zod';
import type { Requested, SecretState } from '../../model/renewer.ts';
import { instant, maybe, objectName, statusConditions, strings, text } from './fields.ts';

export const CERT_MANAGER_GROUP = 'cert-manager.io';

export function certManagerPath(namespace: string, resource: string): string {
  return `/apis/${CERT_MANAGER_GROUP}/v1/namespaces/${namespace}/${resource}`;
}

const metadata = z.object({
  name: objectName,
  namespace: objectName,
  uid: maybe(text),
  creationTimestamp: instant,
  annotations: strings,
  ownerReferences: maybe(z.array(z.object({ kind: text, uid: maybe(text) }))),
});

export const managedCertificateSchema = z.object({
  metadata: metadata.extend({ resourceVersion: maybe(text) }),
  spec: z.object({
    secretName: objectName,
    commonName: maybe(text),
    dnsNames: maybe(z.array(text)),
    ipAddresses: maybe(z.array(text)),
    usages: maybe(z.array(text)),
    isCA: maybe(z.boolean()),
    issuerRef: maybe(z.object({ group: maybe(text), kind: maybe(text), name: text })),
    renewal: maybe(z.object({ policy: maybe(text) })),
  }),
  status: maybe(
    z.object({
      conditions: statusConditions,
      revision: maybe(z.number()),
      /** The dates of what the Secret holds, whoever wrote it. */
      notBefore: instant,
      notAfter: instant,
      renewalTime: instant,
      lastFailureTime: instant,
      failedIssuanceAttempts: maybe(z.number()),
    }),
  ),
});

export const certificateRequestSchema = z.object({
  metadata,
  /** `certificate` is the base64 of the very bytes that cert-manager writes to the Secret. */
  status: maybe(z.object({ conditions: statusConditions, certificate: maybe(z.string()), ca: maybe(z.string()) })),
});

/** cert-manager's kind `Certificate`. */
export type ManagedCertificate = z.output<typeof managedCertificateSchema>;
export type CertificateRequest = z.output<typeof certificateRequestSchema>;
export type StatusCondition = NonNullable<z.output<typeof statusConditions>>[number];

export function conditionOf(
  { status }: ManagedCertificate | CertificateRequest,
  type: string,
): StatusCondition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

export function requestedBy({ spec: { usages = [], dnsNames = [], ipAddresses = [] } }: ManagedCertificate): Requested {
  return {
    usages: (['server', 'client'] as const).filter((usage) => usages.includes(`${usage} auth`)),
    names: [...dnsNames, ...ipAddresses],
  };
}

/** Another Certificate has the same `secretName`, and cert-manager keeps the Secret for that one. */
export function hasLostItsSecret(certificate: ManagedCertificate): boolean {
  const ready = conditionOf(certificate, 'Ready');
  return ready?.status === 'False' && ready.reason === 'IncorrectCertificate';
}

/** The reasons for an issuance with which cert-manager first puts a temporary certificate in the Secret, if asked to. */
const WITHOUT_KEY_PAIR = ['DoesNotExist', 'MissingData', 'InvalidKeyPair'];

export function secretStateOf(certificate: ManagedCertificate): SecretState {
  const { metadata, status } = certificate;
  const [ready, issuing] = ['Ready', 'Issuing'].map((type) => conditionOf(certificate, type));
  if (!status?.notAfter) {
    if (!status?.revision) return 'never-issued';
    return ready?.status === 'False' && ready.reason === 'DoesNotExist' ? 'missing' : 'issued';
  }
  if (metadata.annotations?.[`${CERT_MANAGER_GROUP}/issue-temporary-certificate`] !== 'true') return 'issued';
  const reason = issuing?.reason ?? 'Issued';
  if (status.revision) return WITHOUT_KEY_PAIR.includes(reason) ? 'replaced-by-temporary' : 'issued';
  // A Certificate that was restored beside its Secret has no revision either.
  return ['Issued', 'Renewing', 'ManuallyTriggered'].includes(reason) ? 'issued' : 'temporary';
}

export function certificateNameOf({ metadata }: CertificateRequest): string | undefined {
  return metadata.annotations?.[`${CERT_MANAGER_GROUP}/certificate-name`];
}

export function revisionOf({ metadata }: CertificateRequest): number {
  return Number(metadata.annotations?.[`${CERT_MANAGER_GROUP}/certificate-revision`]) || 0;
}
