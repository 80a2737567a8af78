import type { AcmCertificate } from '../../model/load-balancer.ts';
import { command, type Remedies, type Remedy, type Step } from '../../model/remedy.ts';
import { ALB_PREFIX, AWS_CERTIFICATES } from '../ingress/balancers.ts';
import { describeFrontend, type Frontend, type UsedPort } from './frontend.ts';
import type { ListenerReading } from './listener.ts';

const MOST_RECORDS = 5;

export function renewRemedy({ arn, type, status, isRenewed, renewal }: AcmCertificate): Remedy {
  const [, , , region = ''] = arn.split(':');
  if (type === 'imported')
    return [
      'ACM never renews an imported certificate. Get a new one from its CA, and import it under the same ARN:',
      command`aws acm import-certificate --region ${region} --certificate-arn ${arn} --certificate fileb://cert.pem --private-key fileb://key.pem --certificate-chain fileb://chain.pem`,
    ];
  const describe = command`aws acm describe-certificate --region ${region} --certificate-arn ${arn}`;
  if (status !== 'ISSUED' || !isRenewed || (type === 'public' && renewal?.status === 'FAILED'))
    return [
      'ACM will not renew this certificate by itself. Mend what it reports, request a new one for the same names, and attach that in its place:',
      describe,
    ];
  if (type === 'private')
    return [
      'See that the private CA is active and lets ACM renew its certificates. ACM reports:',
      describe,
      'Then start the renewal again:',
      command`aws acm renew-certificate --region ${region} --certificate-arn ${arn}`,
    ];
  const unvalidated = renewal?.unvalidated ?? [];
  const records = unvalidated.flatMap(({ record }) => (record ? `${record.name} CNAME ${record.value}` : []));
  if (records.length > 0)
    return [
      'Put these records in the public DNS, and see that no CAA record forbids Amazon to issue. ACM then tries again by itself.',
      ...[...new Set(records)].slice(0, MOST_RECORDS),
      describe,
    ];
  if (unvalidated.length > 0)
    return [
      "Approve the renewal in the email that ACM sent to the domain's administrators. This lists them:",
      describe,
    ];
  return ['See what keeps ACM from renewing it, under RenewalSummary:', describe];
}

/** A controller takes off a certificate that was attached by hand. */
export function addNameRemedy({ frontends }: UsedPort, host: string): string {
  const service = frontends.find(({ type }) => type === 'Service');
  const ofObject = frontends.some(({ type }) => type === 'Gateway')
    ? "the Gateway's LoadBalancerConfiguration"
    : `the Ingress's annotation ${ALB_PREFIX}/certificate-arn or in its IngressClassParams, unless the controller finds certificates by host`;
  const where = service ? `the annotation ${AWS_CERTIFICATES} of ${describeFrontend(service)}` : ofObject;
  return `Get a certificate with the name ${host} into ACM, and add its ARN in ${where}.`;
}

export const BEHIND_CDN =
  'If only a CDN connects, and it accepts another name, turn this rule off for the certificate under overrides.';

/** Nothing where AWS was not read. */
export function listAttached(reading: ListenerReading): Step[] {
  const commands = listingCommand(reading);
  return commands.length > 0 ? ['To see what the load balancer has attached:', ...commands] : [];
}

function listingCommand(reading: ListenerReading): Step[] {
  if (reading.state !== 'read' && reading.state !== 'no-listener') return [];
  const { region, name, arn } = reading.balancer;
  if (!arn) return [command`aws elb describe-load-balancers --region ${region} --load-balancer-names ${name}`];
  const listener = reading.state === 'read' ? reading.listener.arn : undefined;
  if (!listener) return [command`aws elbv2 describe-listeners --region ${region} --load-balancer-arn ${arn}`];
  return [command`aws elbv2 describe-listener-certificates --region ${region} --listener-arn ${listener}`];
}

const RESOURCES = { Ingress: 'ingress', Gateway: 'gateways.gateway.networking.k8s.io', Service: 'service' };

/** Its events have the errors of its controller. */
export function describeObject({ type, owner }: Frontend): Step {
  return command`kubectl -n ${owner.namespace} describe ${RESOURCES[type]} ${owner.name}`;
}

/** For the certificates of one port. That of a source in ACM takes the place of `renew`. */
export function portRemedies(reading: ListenerReading): Remedies {
  return {
    reload: [
      "The cloud deploys a certificate to its balancer's servers, so no restart of a pod helps. Request or import a copy of the certificate, and name the copy in its place in the Ingress, Gateway or Service. Do not detach the old one first. If the address keeps it, ask the cloud's support.",
      ...listAttached(reading),
    ],
    renew: 'Renew the certificate where the load balancer takes it from, or attach a new one.',
    'add-name': ['Attach a certificate with that name to the load balancer.', ...listAttached(reading)],
  };
}
