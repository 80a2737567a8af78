import * as z from 'zod';
import { type Instant, SECOND } from '../../model/time.ts';
import { ProbeError, probeError } from '../../net/failure.ts';
import type { ClusterClient } from '../connect.ts';
import { instant, maybe, text } from './fields.ts';

export interface LeaseProfile {
  namespace: string;
  name: string;
  /** Up to OpenShift 4.9 the lock is an annotation on a ConfigMap of the same name. */
  orConfigMap?: boolean;
}

const ANNOTATION = 'control-plane.alpha.kubernetes.io/leader';
const record = z.object({
  holderIdentity: maybe(text),
  renewTime: instant,
  leaseDurationSeconds: maybe(z.number().min(0).max(1e7)),
});
const leaseSchema = z.object({ spec: record });
const configMapSchema = z.object({
  metadata: z.object({ annotations: maybe(z.object({ [ANNOTATION]: maybe(z.string()) })) }),
});

export async function readLease(
  { api }: ClusterClient,
  { namespace, name, orConfigMap }: LeaseProfile,
): Promise<{ holder: string; expiresAt: Instant }> {
  const fromConfigMap = async (absent: unknown): Promise<z.output<typeof record>> => {
    if (!orConfigMap || probeError(absent).kind !== 'absent') throw absent;
    const { metadata } = await api.get(`/api/v1/namespaces/${namespace}/configmaps/${name}`, configMapSchema);
    try {
      return record.parse(JSON.parse(metadata.annotations?.[ANNOTATION] ?? ''));
    } catch {
      throw absent;
    }
  };
  const path = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases/${name}`;
  const {
    holderIdentity = '',
    renewTime,
    leaseDurationSeconds = 0,
  } = await api.get(path, leaseSchema).then(({ spec }) => spec, fromConfigMap);
  if (renewTime === undefined) throw new ProbeError('absent', 'it has never been held');
  return { holder: holderIdentity, expiresAt: renewTime + leaseDurationSeconds * SECOND };
}
