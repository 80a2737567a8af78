import { type ConnectedContext, recordGap } from '../../discover/context.ts';
import type { Failure, FailureCode } from '../../model/failure.ts';
import type { AcmCertificate, Listener, LoadBalancer } from '../../model/load-balancer.ts';
import { API_PROBE, type ProbeId, type ProbeRef, probeId } from '../../model/probe.ts';
import { isElbName } from '../ingress/balancers.ts';
import type { AwsApi, AwsReader, Freshness } from './aws-reader.ts';
import { describePort, IN_AREA, type UsedPort } from './frontend.ts';

/** What AWS says of one port of a load balancer. */
export type ListenerReading =
  /** It is another cloud's, or its account is not known, or that account does not have it. */
  | { state: 'not-asked' | 'no-account' | 'not-found' }
  | { state: 'failed'; failure: Failure }
  | { state: 'no-listener'; balancer: LoadBalancer }
  | ReadListener;

export interface ReadListener {
  state: 'read';
  balancer: LoadBalancer;
  listener: Listener;
  certificates: AcmCertificate[];
  /** The other attached ones. With the kind `absent`, ACM does not have it. */
  unread: { arn: string; failure: Failure }[];
}

/** Only ARNs that a listener has are read, so no annotation can make rotawatch describe anything. */
export async function readListener(
  aws: AwsReader | undefined,
  { address, port }: UsedPort,
  freshness: Freshness,
): Promise<ListenerReading> {
  if (!isElbName(address)) return { state: 'not-asked' };
  if (!aws) return { state: 'no-account' };
  const { value: balancer, failure } = await aws.balancer(address, freshness);
  if (failure) return { state: 'failed', failure };
  if (!balancer) return { state: 'not-found' };
  if (balancer.listeners.failure) return { state: 'failed', failure: balancer.listeners.failure };
  const listener = balancer.listeners.value.find((each) => each.port === port);
  if (!listener) return { state: 'no-listener', balancer };
  const read = await Promise.all(
    listener.certificates.map(async (arn) => ({ arn, ...(await aws.certificate(arn, 'cached')) })),
  );
  const unread = read.flatMap(({ arn, failure }) => (failure ? { arn, failure } : []));
  return { state: 'read', balancer, listener, certificates: read.flatMap(({ value }) => value ?? []), unread };
}

/** One probe for all of a port's certificates, so that replacing one of them loses nothing that a finding rests on. */
export function listenerRef(used: UsedPort, api: AwsApi): ProbeRef {
  const what = api === 'elb' ? 'the listener on' : 'what ACM holds for';
  const label = `${what} ${describePort(used)}`;
  return { kind: 'object', type: 'Listener', name: used.address, key: `${used.port}/${api}`, label };
}

/** Why some source may be missing from a reading, and the probe that says so. */
export interface Hidden {
  probe: ProbeId;
  failure: Failure;
}

/** Records the probes and the gaps of a reading. */
export function recordReading(
  context: ConnectedContext,
  aws: AwsReader | undefined,
  used: UsedPort,
  reading: ListenerReading,
): { dependsOn: ProbeId[]; hidden?: Hidden } {
  const { namespace, address, port } = used;
  const probe = (api: AwsApi, cause?: Failure): { id: ProbeId; hidden?: Hidden } => {
    const [ref, failure] = [listenerRef(used, api), cause && aws?.reported(api, cause)];
    const group = probeId({ kind: 'group', name: `aws/${api}` });
    context.probes.push({ ...IN_AREA, ref, namespace, group, parents: [API_PROBE], failure });
    return { id: probeId(ref), hidden: failure && { probe: probeId(ref), failure } };
  };
  const gap = (label: string, cause: string, code?: FailureCode): void =>
    void recordGap(context, { ...IN_AREA, namespace, name: `balancers-source/${address}/${port}`, label, cause, code });

  switch (reading.state) {
    case 'not-asked':
      return { dependsOn: [] };
    case 'no-account': {
      const cause = "the cluster's AWS account is not known, so only what the load balancers serve is judged";
      const label = "the load balancers' certificates in ACM";
      recordGap(context, { ...IN_AREA, name: 'balancers-account', label, cause, code: 'aws-account-unknown' });
      return { dependsOn: [] };
    }
    case 'not-found':
      gap(
        `the listener on ${describePort(used)}`,
        `the account has no ${address} in its region. It was deleted, or is in another account or region`,
        'aws-account-unknown',
      );
      return { dependsOn: [] };
    case 'failed':
    case 'no-listener': {
      const { id, hidden } = probe('elb', reading.state === 'failed' ? reading.failure : undefined);
      return { dependsOn: [id], hidden };
    }
    case 'read': {
      const outside = reading.unread.find(({ failure }) => failure.kind === 'absent');
      if (outside) gap(`the source of ${outside.arn}`, outside.failure.cause);
      const failed = reading.unread.find(({ failure }) => failure.kind !== 'absent')?.failure;
      // A listener with only IAM's certificates does not show that ACM can be read.
      const ofAcm = failed || reading.certificates.length > 0 ? [probe('acm', failed)] : [];
      return { dependsOn: [probe('elb'), ...ofAcm].map(({ id }) => id), hidden: ofAcm[0]?.hidden };
    }
  }
}
