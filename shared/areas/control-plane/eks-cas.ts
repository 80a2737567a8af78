import { EKS_BUNDLE_KEPT_FOR, type EksSource, nextCaOf } from '../../access/eks-cas.ts';
import { type Probe, type ProbeContext, recordProbe } from '../../discover/context.ts';
import type { Discoverer } from '../../discover/workload.ts';
import { casIn } from '../../kube/resources/bundles.ts';
import { messageOf } from '../../model/errors.ts';
import type { NextCa } from '../../model/next-ca.ts';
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
  return { eksCas: { cluster, region, bundle, bundleReadAfter: context.now - EKS_BUNDLE_KEPT_FOR, next } };
}

function askEks({ deadline }: ProbeContext, source: EksSource): Promise<NextCa | undefined> {
  return deadline.step("asking EKS for the cluster's CAs", deadline.requestTime, 'broken', (onCancel) => {
    const controller = new AbortController();
    onCancel(() => controller.abort());
    return nextCaOf(source, controller.signal).catch((error: Error) => {
      const isRefused = (error.cause as Error | undefined)?.name === 'AccessDeniedException';
      if (!isRefused) throw new ProbeError('broken', messageOf(error));
      throw new ProbeError(
        'forbidden',
        'that needs eks:ListCertificateAuthorities and eks:DescribeCertificateAuthority',
      );
    });
  });
}
