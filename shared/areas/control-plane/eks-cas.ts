import type { NextCa } from '../../aws/eks-ca.ts';
import { KEPT_FOR } from '../../aws/source-cache.ts';
import { type Probe, type ProbeContext, recordProbe } from '../../discover/context.ts';
import type { Discoverer } from '../../discover/workload.ts';
import { casIn } from '../../kube/resources/bundles.ts';
import type { ClusterSource } from '../../model/cluster.ts';
import { messageOf } from '../../model/errors.ts';
import { ProbeError } from '../../net/failure.ts';
import type { ControlPlaneSignals } from './facts.ts';

/** Asks EKS whether it is about to change the cluster's CA. This needs no permission in the cluster. */
export const eksCas: Discoverer = {
  name: 'eks-cas',
  area: 'control-plane',
  kind: 'trusted',
  onlyBundles: true,
  permissions: () => [],
  discover: async (context) => ({ workloads: [], signals: readSignals(context) }),
};

const PROBE: Probe = {
  ref: { kind: 'object', type: 'CertificateAuthority', name: 'eks', label: "when EKS changes the cluster's CA" },
  rules: ['ca-change'],
  optIn: true,
};

async function readSignals(context: ProbeContext): Promise<ControlPlaneSignals> {
  const { source } = context.spec;
  if (source.type !== 'eks' || !context.access) return {};
  const bundle = casIn(context.access.ca);
  // EKS adds the next CA to the bundle before it changes to it.
  const reading = bundle.length > 1 ? askEks(context, source) : Promise.resolve(undefined);
  const next = await recordProbe(context, PROBE, reading);
  const { name: cluster, region } = source;
  return { eksCas: { cluster, region, bundle, bundleReadAfter: context.now - KEPT_FOR, next } };
}

async function askEks(
  { deadline }: ProbeContext,
  source: Extract<ClusterSource, { type: 'eks' }>,
): Promise<NextCa | undefined> {
  const { readNextCa } = await import('../../aws/eks-ca.ts');
  return deadline.step("asking EKS for the cluster's CAs", deadline.requestTime, 'broken', (onCancel) => {
    const controller = new AbortController();
    onCancel(() => controller.abort());
    return readNextCa(source.name, source, controller.signal).catch((error: Error) => {
      const isRefused = (error.cause as Error | undefined)?.name === 'AccessDeniedException';
      if (!isRefused) throw new ProbeError('broken', messageOf(error));
      throw new ProbeError(
        'forbidden',
        'that needs eks:ListCertificateAuthorities and eks:DescribeCertificateAuthority',
      );
    });
  });
}
