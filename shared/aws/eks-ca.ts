import { DescribeCertificateAuthorityCommand, ListCertificateAuthoritiesCommand } from '@aws-sdk/client-eks';
import QuickLRU from 'quick-lru';
import { messageOf } from '../model/errors.ts';
import { formatInstant, MINUTE, SECOND } from '../model/time.ts';
import { callAws } from './call.ts';
import { connectEks } from './eks.ts';
import type { Caller } from './sts.ts';

/** The answer is only a warning, and must leave the check its time. */
const TIME_LIMIT = 3 * SECOND;
const known = new QuickLRU<string, string[]>({ maxSize: 4096, maxAge: 30 * MINUTE });

const WHAT_TO_DO = 'By then every kubeconfig and node must trust it: rotawatch ca shows how far that is.';

/** For a cluster whose bundle has two CAs: a warning if the second is yet to take over. Never fails. */
export async function caChangeWarnings(name: string, caller: Caller, signal: AbortSignal): Promise<string[]> {
  const key = JSON.stringify([name, caller.region, caller.roleArn]);
  const warnings = known.get(key);
  if (warnings) return warnings;
  const limited = AbortSignal.any([signal, AbortSignal.timeout(TIME_LIMIT)]);
  try {
    const read = await callAws('tell when', limited, () => readChange(name, caller, limited));
    known.set(key, read);
    return read;
  } catch (error) {
    return [
      `the cluster has two CAs, so EKS may be about to change to the second. ${messageOf(error)} That needs eks:ListCertificateAuthorities and eks:DescribeCertificateAuthority.`,
    ];
  }
}

async function readChange(
  clusterName: string,
  { region, roleArn }: Caller,
  abortSignal: AbortSignal,
): Promise<string[]> {
  const client = connectEks(region, roleArn);
  const listing = new ListCertificateAuthoritiesCommand({ clusterName });
  const { certificateAuthorities = [] } = await client.send(listing, { abortSignal });
  if (certificateAuthorities.some(({ signingStatus }) => signingStatus === 'ACTIVATING'))
    return ["EKS is changing the cluster's CA now. Clients that lack the new one will be locked out."];
  // The CA that was replaced is not in use either. It is the older of the two.
  const createdAt = (status: string): number =>
    Number(certificateAuthorities.find(({ signingStatus }) => signingStatus === status)?.createdAt ?? 0);
  const successor = certificateAuthorities.find(({ signingStatus }) => signingStatus === 'NOT_USED');
  if (!successor || createdAt('NOT_USED') < createdAt('IN_USE')) return [];
  const describing = new DescribeCertificateAuthorityCommand({ clusterName, certificateAuthorityId: successor.id });
  const { certificateAuthority } = await client.send(describing, { abortSignal });
  const { firstAutoActivation, finalAutoActivation } = certificateAuthority?.scheduledEvents ?? {};
  const dates = [
    firstAutoActivation && `from ${formatInstant(Number(firstAutoActivation))}`,
    finalAutoActivation && `by ${formatInstant(Number(finalAutoActivation))} at the latest`,
  ].filter(Boolean);
  return [`EKS will change to a new cluster CA ${dates.join(', and ') || 'when it is activated'}. ${WHAT_TO_DO}`];
}
