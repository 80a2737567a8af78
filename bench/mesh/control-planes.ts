import type { Lab } from '../../test/lab/index.ts';
import { type Certificate, type CertificateOptions, pem } from '../../test/lab/pki.ts';
import { istioIntermediate, istioRoot, startIstio } from '../../test/lab/workloads/istio.ts';
import { linkerdAnchor, startLinkerd } from '../../test/lab/workloads/linkerd.ts';
import { APPLICATION_PORT, type Injection, istioInjection, linkerdInjection } from './pods.ts';

export interface ControlPlane {
  name: string;
  root: Certificate;
  issuer: Certificate;
  injection: Injection;
  /** Where a proxy shows its leaf. */
  port: number;
  subjectOf(namespace: string, workload: string): CertificateOptions;
  /** Publishes a second root beside the first. No meshed pod restarts. */
  addRoot(): Promise<Certificate>;
  stop(): Promise<void>;
}

export type StartControlPlane = (lab: Lab, namespaces: readonly string[]) => Promise<ControlPlane>;

export const linkerd: StartControlPlane = async (lab) => {
  const mesh = await startLinkerd(lab, { identities: 3 });
  return {
    name: 'Linkerd',
    root: mesh.anchor,
    issuer: mesh.issuer(),
    injection: linkerdInjection(pem(mesh.anchor)),
    port: 4191,
    subjectOf: (namespace, workload) => ({
      names: [`${workload}.${namespace}.serviceaccount.identity.linkerd.cluster.local`],
    }),
    async addRoot() {
      const next = await linkerdAnchor();
      await mesh.setAnchors(mesh.anchor, next);
      return next;
    },
    stop: mesh.stop,
  };
};

export const istio: StartControlPlane = async (lab, namespaces) => {
  const root = await istioRoot();
  const issuer = await istioIntermediate(root);
  const mesh = await startIstio(lab, { ca: issuer, env: { ISTIO_MULTIROOT_MESH: 'true' } });
  // Each new namespace would otherwise write the copies of all the others again.
  for (const namespace of namespaces) {
    mesh.hold(namespace);
    await mesh.addNamespace(namespace);
  }
  await mesh.release();
  return {
    name: 'Istio',
    root,
    issuer,
    injection: istioInjection(),
    port: APPLICATION_PORT,
    subjectOf: () => ({ commonName: '', organizations: ['cluster.local'] }),
    async addRoot() {
      const next = await istioRoot();
      await mesh.setCa(issuer, [root, next]);
      return next;
    },
    stop: mesh.stop,
  };
};
