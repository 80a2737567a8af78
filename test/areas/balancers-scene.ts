import { createPublicKey, randomInt, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { afterAll, afterEach, beforeAll, beforeEach } from '@jest/globals';
import { publishName } from '../lab/dns.ts';
import { type Lab, startLab } from '../lab/index.ts';
import { type AcmFacts, type LoadBalancerLab, loadBalancerLab } from '../lab/load-balancers.ts';
import { type Moto, startMoto } from '../lab/moto.ts';
import { type Certificate, createCa, DAY, fromNow, identify, issue } from '../lab/pki.ts';
import { reserveAddresses } from '../lab/ports.ts';
import { defineKinds, startTlsServer } from '../lab/workloads/index.ts';
import { watch } from '../scenarios/watch.ts';
import { sceneIn } from './by-command.ts';

export const HOST = 'store.example.test';
/** A port that any user may listen on. Each balancer has addresses of its own. */
export const PORT = 8443;
export const ALB = 'alb.ingress.kubernetes.io';
export const SSL_CERT = 'service.beta.kubernetes.io/aws-load-balancer-ssl-cert';

/** A certificate under an ARN. */
export interface Attached {
  arn: string;
  current: Certificate;
}

function hasName({ cert }: Certificate, name: string): boolean {
  return new X509Certificate(cert).checkHost(name, { subject: 'never' }) !== undefined;
}

/** As ELB's guide says: of the list's matches the best for each kind of key, and the default only if none matches. */
function servingOf([byDefault, ...list]: Certificate[]) {
  const best = (name: string) =>
    ['ec', 'rsa'].flatMap((type) =>
      list
        .filter((each) => hasName(each, name) && createPublicKey(each.key).asymmetricKeyType === type)
        .sort((a, b) => Number(b.notAfter > new Date()) - Number(a.notAfter > new Date()))
        .slice(0, 1),
    );
  const get = (_: object, name: string) =>
    name && !name.startsWith('*') && best(name).length > 0 ? best(name) : undefined;
  return { certificate: byDefault, byName: new Proxy({}, { get }), clientCertificate: 'ignore' as const };
}

/** An apiserver, moto, and load balancers whose addresses are TLS servers. All but the first two end with each test. */
export function balancerScene() {
  let lab: Lab;
  let moto: Moto;
  let aws: LoadBalancerLab;
  let ca: Certificate;
  let addresses: Awaited<ReturnType<typeof reserveAddresses>>;
  const { create, started, atEnd, clear, ...others } = sceneIn(() => lab);

  beforeAll(async () => {
    [lab, moto, ca, addresses] = await Promise.all([
      startLab({ layout: 'plain', apiservers: 1, schedulers: 0 }),
      startMoto(),
      createCa({ commonName: 'Made-up public CA', notBefore: fromNow(-900 * DAY) }),
      reserveAddresses(),
    ]);
    await defineKinds(lab, 'gateway');
  }, 300_000);
  beforeEach(() => {
    process.env.AWS_ENDPOINT_URL = moto.endpoint;
    aws = loadBalancerLab(moto);
    atEnd(aws.stop);
  });
  afterEach(clear);
  afterAll(() => Promise.all([lab?.stop(), moto?.stop(), addresses?.close()]));

  /** With this many days left of the life of one of ACM's public certificates. */
  const leaf = (names = [HOST], left = 150, { life = 198, issuer = ca, ...more } = {}) =>
    issue(issuer, { names, notBefore: fromNow((left - life) * DAY), notAfter: fromNow(left * DAY), ...more });
  const acm = async (names = [HOST], left = 150, facts: AcmFacts = {}, more = {}) =>
    aws.certificate(await leaf(names, left, more), { type: 'AMAZON_ISSUED', ...facts });

  /** Its servers take up a change only with `deploy`. */
  async function balancer(attached: Attached[], { count = 2, type = 'application' as const, port = PORT } = {}) {
    const made = await aws.balancer({ type, listeners: { [port]: attached.map(({ arn }) => arn) } });
    const serving = () => servingOf(self.attached.map(({ current }) => current));
    const self = {
      ...made,
      attached,
      nodes: [] as Awaited<ReturnType<typeof startTlsServer>>[],
      async addNode(like = serving()) {
        const node = await started(startTlsServer(like, { host: addresses.next(), port: PORT }));
        self.nodes.push(node);
        return node;
      },
      removeNode: (node) => self.nodes.splice(self.nodes.indexOf(node), 1)[0].stop(),
      deploy(nodes = self.nodes) {
        for (const node of nodes) node.serving = serving();
      },
      async attach(...next: Attached[]) {
        self.attached = next;
        await made.listen(
          port,
          next.map(({ arn }) => arn),
        );
      },
      connections: () => self.nodes.reduce((sum, node) => sum + node.connections, 0),
    };
    while (self.nodes.length < count) await self.addNode();
    const all = () => self.nodes.map(({ host }) => host);
    const anyEight = () => {
      const turned = randomInt(self.nodes.length);
      return [...all().slice(turned), ...all().slice(0, turned)].slice(0, 8);
    };
    if (count > 0)
      for (const undo of [publishName(made.dnsName, anyEight), publishName(`all.${made.dnsName}`, all)]) atEnd(undo);
    return self;
  }

  const statusAt = (hostname?: string) => hostname && { loadBalancer: { ingress: [{ hostname }] } };

  /** An Ingress of the AWS Load Balancer Controller. */
  const ingress = (at: { dnsName?: string }, hosts = [HOST], options = {}) => {
    const { namespace = 'shop', name = 'store', className = 'alb', annotations = {}, names = [], spec = {} } = options;
    const ofAlb = {
      [`${ALB}/listen-ports`]: `[{"HTTP": 80}, {"HTTPS": ${PORT}}]`,
      [`${ALB}/certificate-arn`]: names.map(({ arn }) => arn).join(', ') || undefined,
    };
    const rules = (hosts.length > 0 ? hosts : [undefined]).map((host) => ({ host }));
    return create({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'Ingress',
      metadata: { namespace, name, annotations: { ...ofAlb, ...annotations } },
      spec: { ingressClassName: className, rules, ...spec },
      status: statusAt(at.dnsName),
    });
  };

  const service = (status, annotations, { namespace = 'edge', name = 'proxy', http = 'http' } = {}) =>
    create({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { namespace, name, annotations },
      spec: {
        type: 'LoadBalancer',
        ports: [
          { name: 'http', port: 80, targetPort: http },
          { name: 'https', port: PORT, targetPort: 'http' },
        ],
      },
      status: status.dnsName ? statusAt(status.dnsName) : status,
    });

  async function gateway(address: string, controllerName: string, hostname?: string) {
    const apiVersion = 'gateway.networking.k8s.io/v1';
    await create({ apiVersion, kind: 'GatewayClass', metadata: { name: 'cloud' }, spec: { controllerName } });
    return create({
      apiVersion,
      kind: 'Gateway',
      metadata: { namespace: 'shop', name: 'portal' },
      spec: { gatewayClassName: 'cloud', listeners: [{ name: 'https', protocol: 'HTTPS', port: PORT, hostname }] },
      status: { addresses: [{ value: address }] },
    });
  }

  /** Each check is made by a new process, unless it is `warm`. */
  async function watching(more = {}) {
    const spec = { profile: 'none', cover: ['balancers'], aws: { region: aws.region }, extraCas: [ca.cert], ...more };
    const watcher = await watch(lab, spec);
    const warm = watcher.check;
    const found = () => watcher.result.certificates.filter(({ area }) => area === 'balancers');
    return Object.assign(watcher, {
      found,
      warm,
      check(...given: Parameters<typeof warm>) {
        aws.forget();
        return warm(...given);
      },
      proofs: () => Object.fromEntries(found().map(({ name, proof }) => [name, proof])),
      gaps: () =>
        watcher.result.notCovered.map(({ subject, cause, cure }) => `${subject}: ${cause}. ${cure}`).join('\n'),
      endings: () =>
        watcher.notices.flatMap(({ kind, unrepaired, note }) =>
          kind === 'resolved' ? (unrepaired ? note : 'repaired') : [],
        ),
    });
  }

  /** What a client that verifies makes of an address: the leaf's SHA-256, or the code of its refusal. */
  async function visit({ host, port }, servername = HOST, options = {}): Promise<string> {
    const socket = connect({ host, port, servername, ca: ca.cert, ...options });
    try {
      await once(socket, 'secureConnect');
      return identify(socket.getPeerX509Certificate().raw).sha256;
    } catch (error) {
      return error.code;
    } finally {
      socket.destroy();
    }
  }

  return {
    ...others,
    ...{ create, started, atEnd, leaf, acm, balancer, ingress, service, gateway, watching, visit },
    lab: () => lab,
    aws: () => aws,
    moto: () => moto,
    nextAddress: () => addresses.next(),
  };
}

/** A certificate's name in results. */
export const named = (label = HOST, namespace = 'shop') => `${namespace}/${label}:${PORT}`;
