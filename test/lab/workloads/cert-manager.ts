import { ignoring, type Json } from '../api.ts';
import { base64 } from '../kubeconfig.ts';
import { timestamp } from '../mirror-pod.ts';
import { apply, type BundleHolder, type Cluster, type Named, pathOf, type SecretExtras } from '../objects.ts';
import { type Certificate, chain, type MintOptions, mint, rootOf, signingRequest, withChain } from '../pki.ts';
import { defineKinds } from './kinds.ts';

const GROUP = 'cert-manager.io';
const apiVersion = `${GROUP}/v1`;
const issuerRef = { group: GROUP, kind: 'Issuer', name: 'lab' };

/** A Service, a webhook, or one of Traefik's Ingresses and Gateways. */
export interface Managed extends Named {
  secret: string;
  subject: MintOptions;
  current(): Certificate;
  rotate(options: MintOptions & SecretExtras): Promise<Certificate>;
}

function condition(type: string, holds: boolean, reason: string, message: string): Json {
  return { type, status: holds ? 'True' : 'False', reason, message, lastTransitionTime: timestamp() };
}

/** cert-manager puts the root in `ca.crt`, and leaves it out of `tls.crt`. */
function intermediatesOf({ issuer }: Certificate): Certificate[] {
  return issuer?.issuer ? [issuer, ...intermediatesOf(issuer)] : [];
}

/** Does cert-manager's part for a workload's Secret. What the Secret holds now becomes revision 1. */
export async function manageCertificate(cluster: Cluster, workload: Managed) {
  await defineKinds(cluster, 'cert-manager');
  const { name, namespace } = workload;
  const spec = { secretName: workload.secret.split('/')[1], dnsNames: workload.subject.names, issuerRef };
  const object = { apiVersion, kind: 'Certificate', metadata: { name, namespace }, spec };
  const { uid } = (await apply(cluster, object)).metadata;
  const injected = new Set<BundleHolder>();
  let status: Json = { revision: 0 };

  const requestOf = (revision: number) => ({
    apiVersion,
    kind: 'CertificateRequest',
    metadata: {
      namespace,
      name: `${name}-${revision}`,
      annotations: { [`${GROUP}/certificate-name`]: name, [`${GROUP}/certificate-revision`]: String(revision) },
      ownerReferences: [{ apiVersion, kind: 'Certificate', name, uid, controller: true }],
    },
  });

  async function request(certificate: Certificate, ready: Json, result: Json = {}): Promise<void> {
    const approved = condition('Approved', true, GROUP, 'The request was approved.');
    await apply(cluster, {
      ...requestOf(status.revision + 1),
      spec: { issuerRef, request: base64(await signingRequest(certificate)) },
      status: { conditions: [approved, ready], ...result },
    });
  }

  async function issue(
    options: MintOptions & { renewalTime?: Date } = {},
    beforeStatus?: (status: Json) => Promise<void>,
  ): Promise<Certificate> {
    const leaf = await mint({ ...workload.subject, ...options });
    const to = leaf.chain ? leaf : withChain(leaf, ...intermediatesOf(leaf));
    const ca = rootOf(to);
    const issued = { certificate: base64(chain(to)), ca: base64(ca.cert) };
    await request(to, condition('Ready', true, 'Issued', 'The issuer has signed it.'), issued);
    await workload.rotate({ to, data: { 'ca.crt': ca.cert }, annotations: { [`${GROUP}/certificate-name`]: name } });
    const twoThirds = new Date((to.notBefore.getTime() + 2 * to.notAfter.getTime()) / 3);
    status = {
      revision: status.revision + 1,
      notBefore: timestamp(to.notBefore),
      notAfter: timestamp(to.notAfter),
      renewalTime: timestamp(options.renewalTime ?? twoThirds),
      conditions: [condition('Ready', true, 'Ready', 'The certificate is current.')],
    };
    await beforeStatus?.(status);
    await apply(cluster, { ...object, status });
    if (status.revision > 1) await cluster.api('DELETE', pathOf(requestOf(status.revision - 1))).catch(ignoring(404));
    for (const holder of injected) await holder.setCaBundle(ca);
    return to;
  }

  /** While a renewal is pending or failing, a Certificate whose Secret is still good stays Ready. */
  async function reportIssuing(issuing: Json, more: Json = {}): Promise<void> {
    status = { ...status, ...more, conditions: [status.conditions[0], issuing] };
    await apply(cluster, { ...object, status });
  }

  await issue({ to: workload.current() });
  return {
    path: pathOf(object),
    /** The next revision: its request, the Secret, then the status. Only the newest request is kept. */
    issue,
    /** All that `cmctl renew` does. */
    renewByHand: () =>
      reportIssuing(condition('Issuing', true, 'ManuallyTriggered', 'Certificate re-issuance manually triggered')),
    /** A renewal that the issuer has not answered. */
    async beginRenewal(message = 'The issuer has not answered.'): Promise<void> {
      await request(workload.current(), condition('Ready', false, 'Pending', message));
      await reportIssuing(condition('Issuing', true, 'Renewing', 'The renewal time has come.'));
    },
    async failRenewal(message = 'The issuer refused the request.'): Promise<void> {
      await request(workload.current(), condition('Ready', false, 'Failed', message), { failureTime: timestamp() });
      await reportIssuing(condition('Issuing', false, 'Failed', message), {
        failedIssuanceAttempts: (status.failedIssuanceAttempts ?? 0) + 1,
        lastFailureTime: timestamp(),
      });
    },
    /** Keeps `ca.crt` in a webhook's or APIService's `caBundle`, as the CA injector does. */
    async inject(holder: BundleHolder) {
      await holder.annotate({ [`${GROUP}/inject-ca-from`]: `${namespace}/${name}` });
      async function release(): Promise<void> {
        injected.add(holder);
        await holder.setCaBundle(rootOf(workload.current()));
      }
      await release();
      return { hold: () => void injected.delete(holder), release };
    },
  };
}
