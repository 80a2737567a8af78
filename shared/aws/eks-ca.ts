import {
  type CertificateAuthorityScheduledEvents,
  DescribeCertificateAuthorityCommand,
  ListCertificateAuthoritiesCommand,
} from '@aws-sdk/client-eks';
import QuickLRU from 'quick-lru';
import type { NextCa } from '../model/next-ca.ts';
import { MINUTE } from '../model/time.ts';
import { callAws } from './call.ts';
import { connectEks } from './eks.ts';
import type { Caller } from './sts.ts';

/** The list is never kept: one function would report a change that another already knows to be over. */
const schedules = new QuickLRU<string, CertificateAuthorityScheduledEvents>({ maxSize: 4096, maxAge: 30 * MINUTE });

/** Nothing if the cluster's newest CA is in use. */
export function readNextCa(clusterName: string, caller: Caller, abortSignal: AbortSignal): Promise<NextCa | undefined> {
  return callAws(`read the CAs of the EKS cluster ${clusterName}`, abortSignal, async () => {
    const client = connectEks(caller);
    const listing = new ListCertificateAuthoritiesCommand({ clusterName });
    const { certificateAuthorities: all = [] } = await client.send(listing, { abortSignal });
    if (all.length === 0) throw new Error('the reply held no CA');
    const withStatus = (status: string) => all.find(({ signingStatus }) => signingStatus === status);
    const activating = withStatus('ACTIVATING');
    if (activating?.id) return { id: activating.id, activating: true, createdAt: activating.createdAt?.getTime() };

    const { id, createdAt, distributionStatus } = withStatus('NOT_USED') ?? {};
    // The CA that was replaced is not in use either. It is the older of the two.
    const wasReplaced = Number(createdAt) < Number(withStatus('IN_USE')?.createdAt);
    if (!id || wasReplaced || distributionStatus === 'DELETING') return undefined;

    const key = JSON.stringify([clusterName, caller.region, caller.roleArn, id]);
    if (!schedules.has(key)) {
      const describing = new DescribeCertificateAuthorityCommand({ clusterName, certificateAuthorityId: id });
      const { certificateAuthority } = await client.send(describing, { abortSignal });
      schedules.set(key, certificateAuthority?.scheduledEvents ?? {});
    }
    const { firstAutoActivation, finalAutoActivation } = schedules.get(key) ?? {};
    const [earliest, latest] = [firstAutoActivation?.getTime(), finalAutoActivation?.getTime()];
    return { id, activating: false, createdAt: createdAt?.getTime(), earliest, latest };
  });
}
