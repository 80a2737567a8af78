import {
  ACMClient,
  type CertificateDetail,
  DescribeCertificateCommand,
  GetCertificateCommand,
  type RenewalSummary,
} from '@aws-sdk/client-acm';
import { readCertificates } from '../input/certificates.ts';
import type { Chain } from '../model/certificate.ts';
import { messageOf } from '../model/errors.ts';
import type { AcmCertificate } from '../model/load-balancer.ts';
import { ProbeError } from '../net/failure.ts';
import { BALANCER_ACTIONS } from './balancer-actions.ts';
import { memoize } from './call.ts';
import { type PacedCall, pacedCall, pacedClientOptions } from './paced-call.ts';
import type { Caller } from './sts.ts';

const TYPES = { AMAZON_ISSUED: 'public', PRIVATE: 'private', IMPORTED: 'imported' } as const;

const acmClient = memoize((caller: Caller) => new ACMClient(pacedClientOptions(caller)));

/** ACM allows 10 calls a second of each action. */
function callOf(caller: Caller, action: string, signal: AbortSignal): PacedCall {
  return { caller, action, signal, quota: { name: action, perSecond: 7, burst: 3 } };
}

/** The chain is fetched only if it is not that of `previous`. */
export async function describeAcmCertificate(
  caller: Caller,
  arn: string,
  signal: AbortSignal,
  previous?: AcmCertificate,
): Promise<AcmCertificate> {
  const { Certificate: detail = {} } = await pacedCall(
    callOf(caller, BALANCER_ACTIONS.certificate, signal),
    (options) => acmClient(caller).send(new DescribeCertificateCommand({ CertificateArn: arn }), options),
  );
  const { Type = 'IMPORTED', Status: status = 'ISSUED', RenewalSummary: summary } = detail;
  if (['PENDING_VALIDATION', 'VALIDATION_TIMED_OUT', 'FAILED'].includes(status)) {
    throw new ProbeError('absent', `ACM has not issued it: its status is ${status}`);
  }
  const changedAt = (detail.ImportedAt ?? detail.IssuedAt)?.getTime();
  const isUnchanged = previous && previous.changedAt === changedAt && describesLeaf(detail, previous.chain);
  return {
    arn,
    type: TYPES[Type] ?? 'imported',
    chain: isUnchanged ? previous.chain : await readChain(caller, arn, signal),
    status,
    changedAt,
    isRenewed: detail.RenewalEligibility === 'ELIGIBLE',
    ...(summary && { renewal: renewalOf(summary) }),
  };
}

/** Compared with the leaf itself, since the two calls may have been answered on either side of a renewal. */
function describesLeaf({ Serial = '', NotAfter }: CertificateDetail, [leaf]: Chain): boolean {
  const digits = (serial: string): string => serial.replaceAll(':', '').replace(/^0+/, '').toUpperCase();
  return digits(Serial) === digits(leaf.serial) && NotAfter?.getTime() === leaf.notAfter;
}

async function readChain(caller: Caller, arn: string, signal: AbortSignal): Promise<Chain> {
  const { Certificate = '', CertificateChain = '' } = await pacedCall(
    callOf(caller, BALANCER_ACTIONS.chain, signal),
    (options) => acmClient(caller).send(new GetCertificateCommand({ CertificateArn: arn }), options),
  );
  try {
    return readCertificates(`${Certificate}\n${CertificateChain}`) as Chain;
  } catch (error) {
    throw new ProbeError('broken', `what ACM holds cannot be read: ${messageOf(error)}`);
  }
}

function renewalOf(summary: RenewalSummary): AcmCertificate['renewal'] {
  const { RenewalStatus: status = 'PENDING_AUTO_RENEWAL', DomainValidationOptions: names = [] } = summary;
  const unvalidated = names
    .filter(({ ValidationStatus }) => ValidationStatus !== 'SUCCESS')
    .map(({ DomainName: name = '', ResourceRecord: record }) => ({
      name,
      ...(record?.Name && record.Value && { record: { name: record.Name, value: record.Value } }),
    }));
  return { status, reason: summary.RenewalStatusReason, updatedAt: summary.UpdatedAt?.getTime(), unvalidated };
}
