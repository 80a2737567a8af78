import { randomUUID } from 'node:crypto';
import { ACMClient, DeleteCertificateCommand, ImportCertificateCommand } from '@aws-sdk/client-acm';
import { CreateSubnetCommand, CreateVpcCommand, EC2Client } from '@aws-sdk/client-ec2';
import * as classic from '@aws-sdk/client-elastic-load-balancing';
import * as v2 from '@aws-sdk/client-elastic-load-balancing-v2';
import { forgetAwsReads } from '../../shared/aws/read-cache.ts';
import type { AwsReply, AwsRequest, Moto } from './moto.ts';
import { type Certificate, chain, issue } from './pki.ts';

/** What ACM says of a certificate. moto knows none of this, so the shapes are those of the API reference. */
export interface AcmFacts {
  /** `IMPORTED` by default. */
  type?: 'AMAZON_ISSUED' | 'PRIVATE' | 'IMPORTED';
  /** By default `ISSUED`, or `EXPIRED` after its end. */
  status?: string;
  /** By default all but an imported one are eligible for renewal. */
  eligible?: boolean;
  /** When it was issued or imported. By default the time of the call that put it there. */
  changedAt?: Date;
  renewal?: {
    status: 'PENDING_AUTO_RENEWAL' | 'PENDING_VALIDATION' | 'SUCCESS' | 'FAILED';
    reason?: string;
    updatedAt?: Date;
    /** The names that wait for validation. */
    unvalidated?: string[];
    /** `DNS` by default. */
    method?: 'DNS' | 'EMAIL';
  };
}

export interface LabCertificate {
  arn: string;
  /** What ACM holds now. */
  current: Certificate;
  /** Puts another certificate under the same ARN: a re-import, or a renewal that succeeded. */
  replace(next: Certificate, facts?: AcmFacts): Promise<void>;
  /** Changes what ACM says of it. */
  set(facts: AcmFacts): void;
  remove(): Promise<void>;
}

export interface BalancerOptions {
  type?: 'application' | 'network' | 'classic';
  name?: string;
  /** By default one under `.test`, which never resolves. */
  dnsName?: string;
  /** The ARNs of each port's certificates, the default first. A port with none does not end TLS. */
  listeners?: Record<number, string[]>;
}

export interface LabBalancer {
  name: string;
  dnsName: string;
  /** A classic one has none. */
  arn?: string;
  /** Makes the port's listener, or replaces it. */
  listen(port: number, certificates: string[]): Promise<void>;
  remove(): Promise<void>;
}

export interface LoadBalancerLab {
  region: string;
  certificate(certificate: Certificate, facts?: AcmFacts): Promise<LabCertificate>;
  balancer(options?: BalancerOptions): Promise<LabBalancer>;
  /** Answers these actions, such as `GetCertificate`, with AccessDenied, or all with none. Returns the undo. */
  deny(...actions: string[]): () => void;
  /** Throttles the next calls of an action. Returns the undo. */
  throttle(action: string, times?: number): () => void;
  /** The reading calls so far, by action. Those of the classic API start with `classic:`. */
  calls(): Record<string, number>;
  resetCalls(): void;
  /** Empties this process's caches, as if their time had passed or another function took over. */
  forget(): void;
  /** Takes the overlays off moto. */
  stop(): void;
}

const ELB = 'elasticloadbalancing';
const READS = /^(Describe|Get)/;

/** Load balancers and certificates in moto. It also empties this process's caches of them. */
export function loadBalancerLab(moto: Moto, { region = 'us-east-1' } = {}): LoadBalancerLab {
  const options = { region, endpoint: moto.endpoint, credentials: { accessKeyId: 'lab', secretAccessKey: 'lab' } };
  const acm = new ACMClient(options);
  const elb = new v2.ElasticLoadBalancingV2Client(options);
  const classicElb = new classic.ElasticLoadBalancingClient(options);
  const held = new Map<string, { certificate: Certificate; facts: AcmFacts }>();
  const dnsNames = new Map<string, string>();
  const faults = new Set<(request: AwsRequest) => AwsReply | undefined>();
  let calls: Record<string, number> = {};
  let subnets: Promise<string[]> | undefined;
  forgetAwsReads();

  const stop = moto.intercept(async (request, forward) => {
    const { service, action, body, headers } = request;
    const isOurs = [ELB, 'acm'].includes(service) && headers.authorization?.includes(`/${region}/`);
    if (!isOurs || !READS.test(action)) return undefined;
    const counted = body.includes('Version=2012-06-01') ? `classic:${action}` : action;
    calls[counted] = (calls[counted] ?? 0) + 1;
    for (const fault of faults) {
      const reply = fault(request);
      if (reply) return reply;
    }
    if (action === 'DescribeLoadBalancers') return withDnsNames(await forward(), dnsNames);
    const entry = service === 'acm' && held.get(JSON.parse(body).CertificateArn);
    if (!entry) return undefined;
    if (action === 'GetCertificate') return json(200, chainReply(entry.certificate));
    const reply = await forward();
    if (reply.status !== 200) return reply;
    const detail = JSON.parse(String(reply.body)).Certificate;
    return json(200, { Certificate: { ...detail, ...detailOf(entry.certificate, entry.facts) } });
  });

  /** moto refuses a certificate that is out of date, so it gets a stand-in, which the overlay hides. */
  async function importCertificate(certificate: Certificate, CertificateArn?: string): Promise<string> {
    const isValid = certificate.notBefore < new Date() && certificate.notAfter.getTime() > Date.now() + 60_000;
    const { cert, key } = isValid ? certificate : await issue(undefined, { names: ['stand-in.test'] });
    const input = { CertificateArn, Certificate: Buffer.from(cert), PrivateKey: Buffer.from(key) };
    return (await acm.send(new ImportCertificateCommand(input))).CertificateArn;
  }

  async function certificate(first: Certificate, facts: AcmFacts = {}): Promise<LabCertificate> {
    const arn = await importCertificate(first);
    const entry = { certificate: first, facts: { changedAt: new Date(), ...facts } };
    held.set(arn, entry);
    return {
      arn,
      get current() {
        return entry.certificate;
      },
      async replace(next, changed = {}) {
        await importCertificate(next, arn);
        const renewal = entry.facts.type === 'AMAZON_ISSUED' ? ({ status: 'SUCCESS' } as const) : undefined;
        entry.certificate = next;
        entry.facts = { ...entry.facts, changedAt: new Date(), renewal, ...changed };
      },
      set(changed) {
        entry.facts = { ...entry.facts, ...changed };
      },
      async remove() {
        await acm.send(new DeleteCertificateCommand({ CertificateArn: arn }));
        held.delete(arn);
      },
    };
  }

  async function v2Balancer(Name: string, Type: 'application' | 'network') {
    subnets ??= createSubnets(new EC2Client(options), region);
    const made = await elb.send(new v2.CreateLoadBalancerCommand({ Name, Type, Subnets: await subnets }));
    const { LoadBalancerArn, DNSName } = made.LoadBalancers[0];
    const [secure, plain] = Type === 'application' ? (['HTTPS', 'HTTP'] as const) : (['TLS', 'TCP'] as const);
    const listeners = new Map<number, string>();
    async function listen(Port: number, arns: string[]) {
      if (listeners.has(Port)) await elb.send(new v2.DeleteListenerCommand({ ListenerArn: listeners.get(Port) }));
      const [first, ...others] = arns.map((CertificateArn) => ({ CertificateArn }));
      const { Listeners } = await elb.send(
        new v2.CreateListenerCommand({
          LoadBalancerArn,
          Port,
          Protocol: first ? secure : plain,
          Certificates: first && [first],
          DefaultActions: [
            { Type: 'fixed-response', FixedResponseConfig: { StatusCode: '404', ContentType: 'text/plain' } },
          ],
        }),
      );
      const { ListenerArn } = Listeners[0];
      listeners.set(Port, ListenerArn);
      if (others.length > 0)
        await elb.send(new v2.AddListenerCertificatesCommand({ ListenerArn, Certificates: others }));
    }
    const remove = async () => void (await elb.send(new v2.DeleteLoadBalancerCommand({ LoadBalancerArn })));
    return { arn: LoadBalancerArn, dnsName: DNSName, listen, remove };
  }

  async function classicBalancer(LoadBalancerName: string) {
    const listenerOf = (LoadBalancerPort: number, SSLCertificateId?: string) => ({
      Protocol: SSLCertificateId ? 'SSL' : 'TCP',
      LoadBalancerPort,
      InstancePort: 30000,
      SSLCertificateId,
    });
    const input = { LoadBalancerName, Listeners: [listenerOf(80)], AvailabilityZones: [`${region}a`] };
    const { DNSName } = await classicElb.send(new classic.CreateLoadBalancerCommand(input));
    async function listen(port: number, [arn]: string[]) {
      await classicElb.send(
        new classic.DeleteLoadBalancerListenersCommand({ LoadBalancerName, LoadBalancerPorts: [port] }),
      );
      await classicElb.send(
        new classic.CreateLoadBalancerListenersCommand({ LoadBalancerName, Listeners: [listenerOf(port, arn)] }),
      );
    }
    const remove = async () =>
      void (await classicElb.send(new classic.DeleteLoadBalancerCommand({ LoadBalancerName })));
    return { dnsName: DNSName, listen, remove };
  }

  async function balancer(given: BalancerOptions = {}): Promise<LabBalancer> {
    const { type = 'application', name = `k8s-${randomUUID().slice(0, 8)}`, listeners = {} } = given;
    const { dnsName = `${name}.${region}.elb.test` } = given;
    const made = await (type === 'classic' ? classicBalancer(name) : v2Balancer(name, type));
    dnsNames.set(made.dnsName, dnsName);
    for (const [port, arns] of Object.entries(listeners)) await made.listen(Number(port), arns);
    return { ...made, name, dnsName };
  }

  function addFault(fault: (request: AwsRequest) => AwsReply | undefined): () => void {
    faults.add(fault);
    return () => void faults.delete(fault);
  }

  return {
    region,
    certificate,
    balancer,
    deny: (...actions) =>
      addFault(({ service, action }) => {
        if (actions.length > 0 && !actions.includes(action)) return undefined;
        return service === ELB ? xmlError(403, 'AccessDenied') : json(400, { __type: 'AccessDeniedException' });
      }),
    throttle(throttled, times = Number.POSITIVE_INFINITY) {
      let left = times;
      return addFault(({ service, action }) => {
        if (action !== throttled || left-- <= 0) return undefined;
        return service === ELB ? xmlError(400, 'Throttling') : json(400, { __type: 'ThrottlingException' });
      });
    },
    calls: () => ({ ...calls }),
    resetCalls() {
      calls = {};
    },
    forget: forgetAwsReads,
    stop,
  };
}

async function createSubnets(ec2: EC2Client, region: string): Promise<string[]> {
  const { Vpc } = await ec2.send(new CreateVpcCommand({ CidrBlock: '10.0.0.0/16' }));
  const input = { VpcId: Vpc.VpcId, CidrBlock: '10.0.0.0/24', AvailabilityZone: `${region}a` };
  return [(await ec2.send(new CreateSubnetCommand(input))).Subnet.SubnetId];
}

function withDnsNames({ status, body }: AwsReply, names: Map<string, string>): AwsReply {
  const renamed = String(body).replace(/(?<=<DNSName>)[^<]+/g, (name) => names.get(name) ?? name);
  return { status, headers: { 'content-type': 'text/xml' }, body: renamed };
}

/** moto would add a root of its own to the chain. */
function chainReply(certificate: Certificate): object {
  return {
    Certificate: certificate.cert,
    CertificateChain: chain(certificate).slice(certificate.cert.length) || undefined,
  };
}

function detailOf({ serial, notBefore, notAfter }: Certificate, facts: AcmFacts): object {
  const { type = 'IMPORTED', eligible = type !== 'IMPORTED', changedAt, renewal } = facts;
  const seconds = (date = new Date()) => date.getTime() / 1000;
  return {
    Type: type,
    Status: facts.status ?? (notAfter.getTime() < Date.now() ? 'EXPIRED' : 'ISSUED'),
    Serial: serial.replace(/..(?!$)/g, '$&:'),
    NotBefore: seconds(notBefore),
    NotAfter: seconds(notAfter),
    ImportedAt: type === 'IMPORTED' ? seconds(changedAt) : undefined,
    IssuedAt: type === 'IMPORTED' ? undefined : seconds(changedAt),
    RenewalEligibility: eligible ? 'ELIGIBLE' : 'INELIGIBLE',
    RenewalSummary: renewal && {
      RenewalStatus: renewal.status,
      RenewalStatusReason: renewal.reason,
      UpdatedAt: seconds(renewal.updatedAt ?? changedAt),
      DomainValidationOptions: (renewal.unvalidated ?? []).map((name) => validationOf(name, renewal)),
    },
  };
}

function validationOf(DomainName: string, { status, method = 'DNS' }: AcmFacts['renewal']): object {
  const Name = `_3639ac514e785e898d2646601fa951d5.${DomainName.replace(/^\*\./, '')}.`;
  const record = { Name, Type: 'CNAME', Value: '_98d2646601fa951d53639ac514e785e8.acm-validations.aws.' };
  return {
    DomainName,
    ValidationStatus: status === 'FAILED' ? 'FAILED' : 'PENDING_VALIDATION',
    ValidationMethod: method,
    ...(method === 'DNS' ? { ResourceRecord: record } : { ValidationEmails: [`admin@${DomainName}`] }),
  };
}

function json(status: number, body: object): AwsReply {
  return { status, headers: { 'content-type': 'application/x-amz-json-1.1' }, body: JSON.stringify(body) };
}

function xmlError(status: number, code: string): AwsReply {
  const body = `<ErrorResponse><Error><Type>Sender</Type><Code>${code}</Code><Message>Refused</Message></Error></ErrorResponse>`;
  return { status, headers: { 'content-type': 'text/xml' }, body };
}
