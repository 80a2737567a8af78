import { base64 } from '../../test/lab/kubeconfig.ts';
import { timestamp } from '../../test/lab/mirror-pod.ts';
import { corePath, defineKind, type Named } from '../../test/lab/objects.ts';
import { type Certificate, DAY, fromNow, issue, MINUTE, signingRequest, withChain } from '../../test/lab/pki.ts';
import type { Site } from './site.ts';

const GROUP = 'cert-manager.io';
const apiVersion = `${GROUP}/v1`;
const issuerRef = { group: GROUP, kind: 'ClusterIssuer', name: 'bench' };
const LIFE = 90 * DAY;
const FIRST_AGE = 10 * DAY;

export interface Managed {
  secret: string;
  first: Certificate;
  /** Writes revision 2. */
  renew(): Promise<Certificate>;
}

/** With no status subresource, so that one write makes a whole object. */
export async function defineCertManager({ lab }: Site): Promise<void> {
  const kinds = ['Certificate', 'CertificateRequest'];
  await Promise.all(kinds.map((kind) => defineKind(lab, { group: GROUP, kind, scope: 'Namespaced' })));
}

function holds(type: string, reason: string, message: string) {
  return { type, status: 'True', reason, message, lastTransitionTime: timestamp() };
}

function statusOf({ notBefore, notAfter }: Certificate, revision: number) {
  return {
    revision,
    notBefore: timestamp(notBefore),
    notAfter: timestamp(notAfter),
    renewalTime: timestamp(new Date(notAfter.getTime() - LIFE / 3)),
    conditions: [holds('Ready', 'Ready', 'Certificate is up to date and has not expired')],
  };
}

/** A Certificate with its request and Secret, in three writes. The lab's `manageCertificate` takes too long for 830. */
export async function manage({ api, ca, key }: Site, { namespace, name }: Named, host: string): Promise<Managed> {
  const secret = `${name}-tls`;
  const pathOf = (plural: string): string => `/apis/${apiVersion}/namespaces/${namespace}/${plural}`;
  const annotations = { [`${GROUP}/certificate-name`]: name };
  const leafAged = async (age: number): Promise<Certificate> =>
    withChain(await issue(ca, { names: [host], key, notBefore: fromNow(-age), notAfter: fromNow(LIFE - age) }));
  const dataOf = ({ cert }: Certificate) => ({
    'tls.crt': base64(cert),
    'tls.key': base64(key),
    'ca.crt': base64(ca.cert),
  });

  const first = await leafAged(FIRST_AGE);
  const { metadata } = await api('POST', pathOf('certificates'), {
    apiVersion,
    kind: 'Certificate',
    metadata: { name },
    spec: { secretName: secret, dnsNames: [host], issuerRef },
    status: statusOf(first, 1),
  });
  const writeRequest = async (leaf: Certificate, revision: number): Promise<unknown> =>
    api('POST', pathOf('certificaterequests'), {
      apiVersion,
      kind: 'CertificateRequest',
      metadata: {
        name: `${name}-${revision}`,
        annotations: { ...annotations, [`${GROUP}/certificate-revision`]: String(revision) },
        ownerReferences: [{ apiVersion, kind: 'Certificate', name, uid: metadata.uid, controller: true }],
      },
      spec: { issuerRef, request: base64(await signingRequest(leaf)) },
      status: {
        conditions: [
          holds('Approved', GROUP, 'Certificate request has been approved by cert-manager.io'),
          holds('Ready', 'Issued', 'Certificate fetched from issuer successfully'),
        ],
        certificate: base64(leaf.cert),
        ca: base64(ca.cert),
      },
    });
  await writeRequest(first, 1);
  await api('POST', corePath('secrets', { namespace }), {
    metadata: { name: secret, annotations },
    type: 'kubernetes.io/tls',
    data: dataOf(first),
  });

  return {
    secret,
    first,
    async renew() {
      const next = await leafAged(MINUTE);
      await writeRequest(next, 2);
      await api('PATCH', corePath('secrets', { namespace, name: secret }), { data: dataOf(next) });
      await api('PATCH', `${pathOf('certificates')}/${name}`, { status: statusOf(next, 2) });
      return next;
    },
  };
}
