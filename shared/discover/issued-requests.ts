import type { Described } from '../input/described.ts';
import { pemBlocks, toPem } from '../input/pem.ts';
import { sha256Of } from '../input/x509.ts';
import {
  CERT_MANAGER_GROUP,
  type CertificateRequest,
  conditionOf,
  type ManagedCertificate,
  revisionOf,
} from '../kube/resources/cert-manager.ts';
import { type Chain, shortFingerprint } from '../model/certificate.ts';
import type { IssuedRequests } from '../model/observer-memory.ts';
import { byText } from '../model/text.ts';
import type { Instant } from '../model/time.ts';
import type { Managed } from './cert-manager.ts';
import type { ProbeContext } from './context.ts';
import { chainIn } from './stored.ts';

type Kept = IssuedRequests['byNamespace'][string][string];

const MOST_REQUESTS = 4;

/**
 * The request whose certificate is in the Secret. The Certificate's dates are read from the Secret, so they rule out a
 * request that was not stored, and one whose Secret has been replaced by hand.
 */
export function currentIssue(
  { certificate: { status }, requests }: Managed,
  described?: Described,
): { request: CertificateRequest; chain: Chain; at?: Instant } | undefined {
  const revision = status?.revision ?? 0;
  // The dates and the revision are written one after the other, so either can be one step ahead.
  const distance = (request: CertificateRequest): number => Math.abs(revisionOf(request) - revision - 0.25);
  for (const request of requests.toSorted((a, b) => distance(a) - distance(b)).slice(0, MOST_REQUESTS)) {
    const chain = chainIn(Buffer.from(request.status?.certificate ?? '', 'base64'), described);
    if (!chain || chain[0].notBefore !== status?.notBefore || chain[0].notAfter !== status.notAfter) continue;
    const signedAt = conditionOf(request, 'Ready')?.lastTransitionTime;
    // The time is cut to the second, and grace must not start before the write.
    return { request, chain, at: signedAt && signedAt + 999 };
  }
  return undefined;
}

/** About a dozen certificates. Those that are renewed first are kept, so a scheduled renewal always finds its own. */
const BYTES_IN_NAMESPACE = 16 * 1024;

export function namespacesWithIssuedRequests({ memory }: ProbeContext): string[] {
  return Object.keys(memory.issuedRequests?.byNamespace ?? {});
}

export function hasIssuedRequest({ memory }: ProbeContext, { metadata }: ManagedCertificate): boolean {
  const { byNamespace = {} } = memory.issuedRequests ?? {};
  const { namespace, name } = metadata;
  return Object.hasOwn(byNamespace, namespace) && Object.hasOwn(byNamespace[namespace] ?? {}, name);
}

/**
 * cert-manager deletes the request of what a Secret holds as soon as the next request exists, however long that one
 * takes. So this remembers the present ones of these namespaces, and adds to `requests` those that have been deleted.
 */
export function keepIssuedRequests({ memory }: ProbeContext, listed: ReadonlyMap<string, Managed[]>): void {
  const byNamespace = new Map(Object.entries(memory.issuedRequests?.byNamespace ?? {}));
  const certificates = new Map(Object.entries(memory.issuedRequests?.certificates ?? {}));
  for (const [namespace, all] of listed) {
    const earlier = new Map(Object.entries(byNamespace.get(namespace) ?? {}));
    const found = all
      .toSorted((a, b) => renewalOf(a) - renewalOf(b))
      .flatMap(({ certificate, requests }) => {
        const { metadata, status } = certificate;
        const present = requests.find((request) => revisionOf(request) === status?.revision);
        if (present) return { name: metadata.name, kept: asKept(present, certificates) };
        const kept = earlier.get(metadata.name);
        if (!kept || kept.revision !== status?.revision) return [];
        requests.push(asRequest(certificate, kept, certificates));
        return { name: metadata.name, kept };
      });

    const counted = new Set<string>();
    let bytes = 0;
    const fitting = found.filter(({ kept }) => {
      for (const id of idsIn(kept)) bytes += counted.has(id) ? 0 : (certificates.get(id)?.length ?? 0);
      for (const id of idsIn(kept)) counted.add(id);
      return kept.certificate.length > 0 && bytes <= BYTES_IN_NAMESPACE;
    });
    if (fitting.length > 0) byNamespace.set(namespace, inOrder(fitting.map(({ name, kept }) => [name, kept])));
    else byNamespace.delete(namespace);
  }

  const used = new Set([...byNamespace.values()].flatMap((own) => Object.values(own).flatMap(idsIn)));
  const stored = {
    byNamespace: inOrder([...byNamespace]),
    certificates: inOrder([...certificates].filter(([id]) => used.has(id))),
  };
  memory.issuedRequests = byNamespace.size > 0 ? stored : undefined;
}

const renewalOf = ({ certificate }: Managed): number => certificate.status?.renewalTime ?? Number.MAX_SAFE_INTEGER;
const idsIn = ({ certificate, ca }: Kept): string[] => [...certificate, ...ca];

/** A store rewrites what has moved. */
function inOrder<T>(entries: [string, T][]): Record<string, T> {
  return Object.fromEntries(entries.sort(([a], [b]) => byText(a, b)));
}

/** Adds its certificates to `certificates`. */
function asKept(request: CertificateRequest, certificates: Map<string, string>): Kept {
  const keep = (encoded: string | undefined): string[] =>
    certificatesIn(encoded).map((der) => {
      const id = shortFingerprint({ sha256: sha256Of(der) });
      certificates.set(id, der.toString('base64'));
      return id;
    });
  return {
    revision: revisionOf(request),
    signedAt: conditionOf(request, 'Ready')?.lastTransitionTime,
    certificate: keep(request.status?.certificate),
    ca: keep(request.status?.ca),
  };
}

/** Nothing but certificates is ever stored, and nothing of a text that is damaged. */
function certificatesIn(encoded = ''): Buffer[] {
  try {
    const blocks = pemBlocks(Buffer.from(encoded, 'base64').toString());
    return blocks.flatMap(({ label, der }) => (label === 'CERTIFICATE' ? der() : []));
  } catch {
    return [];
  }
}

function asRequest(
  { metadata }: ManagedCertificate,
  { revision, signedAt, certificate, ca }: Kept,
  certificates: ReadonlyMap<string, string>,
): CertificateRequest {
  const encoded = (ids: string[]): string =>
    btoa(ids.map((id) => toPem(Buffer.from(certificates.get(id) ?? '', 'base64'))).join(''));
  const annotations = { [`${CERT_MANAGER_GROUP}/certificate-revision`]: String(revision) };
  const signed = { type: 'Ready', status: 'True', reason: 'Issued', message: undefined, lastTransitionTime: signedAt };
  return {
    metadata: { ...metadata, name: `${metadata.name}-${revision}`, annotations },
    status: { conditions: [signed], certificate: encoded(certificate), ca: encoded(ca) },
  };
}
