import pLimit from 'p-limit';
import { awsAccountOf } from '../../access/load-balancers.ts';
import { type ConnectedContext, isConnected } from '../../discover/context.ts';
import { listingFurtherKind } from '../../discover/further-kinds.ts';
import { listingEverywhere } from '../../discover/permissions.ts';
import type { Discovered, Discoverer, Workload } from '../../discover/workload.ts';
import type { Permission } from '../../kube/permission.ts';
import { GATEWAY_GROUP } from '../../kube/resources/gateways.ts';
import { hasOtherKeyFamily } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import { INGRESS_GROUP } from '../ingress/ingresses.ts';
import { serversOf } from './addresses.ts';
import { type AwsReader, awsReader, type Freshness } from './aws-reader.ts';
import { planCertificates } from './certificates.ts';
import { CLASS_PARAMETERS } from './class-parameters.ts';
import type { BalancerSignals, ListenerFault } from './facts.ts';
import { faultsOf, isUncovered } from './faults.ts';
import { AREA, RULES, type UsedPort } from './frontend.ts';
import { recordUnjudged } from './gaps.ts';
import { type HostsWithTls, hasHadNoCertificate, hostsWithTls } from './hosts-with-tls.ts';
import { type ListenerReading, readListener, recordReading } from './listener.ts';
import { servedSources } from './served-sources.ts';
import { type ServerName, serverNamesOf } from './server-names.ts';
import { findUsedPorts } from './used-ports.ts';

/** The certificates of Ingresses, Gateways and Services whose TLS ends in a cloud's load balancer. */
export const balancers: Discoverer = {
  name: AREA,
  area: AREA,
  kind: 'untrusted',
  discover: async (context) => (isConnected(context) ? discover(context) : { workloads: [] }),
  permissions,
};

function permissions(): Permission[] {
  const listing = (group: string, resource: string, exposes: string): Permission =>
    listingEverywhere(group, resource, { purpose: 'find load balancers and their hosts', exposes, rules: RULES });
  const ofClasses = {
    purpose: 'find the certificates that a class names',
    exposes: "its balancers' settings",
    rules: [],
  };
  return [
    listing(INGRESS_GROUP, 'ingresses', 'all hosts, paths and annotations'),
    listing(INGRESS_GROUP, 'ingressclasses', 'which controllers are installed'),
    listing(GATEWAY_GROUP, 'gateways', 'all listeners and addresses'),
    listing(GATEWAY_GROUP, 'gatewayclasses', 'which controllers are installed'),
    listing('', 'services', 'the ports, selectors and addresses of all Services'),
    ...CLASS_PARAMETERS.map((kind) => listingFurtherKind(kind, ofClasses)),
  ];
}

/** Calls to AWS wait in one queue, so no namespace may fill it. */
const PORTS_AT_ONCE = 4;
/** One address of an NLB stands for many servers. */
const SAMPLES = 2;

interface ReadPort {
  used: UsedPort;
  reading: ListenerReading;
  serverNames: ServerName[];
}

async function discover(context: ConnectedContext): Promise<Discovered> {
  const ports = await findUsedPorts(context);
  const account = awsAccountOf(context.spec);
  const aws = account && awsReader(context, account);
  const hosts = hostsWithTls(context);
  const byNamespace = groupBy(ports, ({ namespace }) => namespace);
  const turns = new Map([...byNamespace.keys()].map((namespace) => [namespace, pLimit(PORTS_AT_ONCE)]));
  const found = await Promise.all(
    ports.flatMap((used) => turns.get(used.namespace)?.(readPort, aws, hosts, used) ?? []),
  );
  aws?.remember();
  hosts.remember();

  const listenerFaults: ListenerFault[] = [];
  const taken = new Set<string>();
  const served = servedSources(context);
  const workloads = found.flatMap(({ used, reading, serverNames }) => {
    const { dependsOn, hidden } = recordReading(context, aws, used, reading);
    recordUnjudged(context, used, reading, serverNames);
    listenerFaults.push(...faultsOf(used, reading, serverNames, dependsOn));
    const isLost = hidden && aws?.hasAnswered(reading.state === 'failed' ? 'elb' : 'acm');
    const toAsk = serverNames.filter((each) => !isUncovered(reading, each) && !(isLost && hasHadNoCertificate(each)));
    const certificates = planCertificates({ used, reading, hidden, aws, served, dependsOn }, toAsk, (wanted) =>
      unusedName(taken, wanted, used),
    );
    return certificates.length > 0 ? workloadOf(context, used, reading, certificates) : [];
  });
  const revokedArns = found
    .flatMap(({ reading }) => (reading.state === 'read' ? reading.certificates : []))
    .flatMap(({ arn, status }) => (status === 'REVOKED' ? arn : []));
  return { workloads, signals: Promise.resolve<BalancerSignals>({ listenerFaults, revokedArns }) };
}

async function readPort(aws: AwsReader | undefined, hosts: HostsWithTls, used: UsedPort): Promise<ReadPort> {
  const read = async (freshness: Freshness): Promise<ReadPort> => {
    const reading = await readListener(aws, used, freshness);
    if (reading.state === 'no-listener') return { used, reading, serverNames: [] };
    const listener = reading.state === 'read' ? reading : undefined;
    const serverNames = used.frontends
      .filter((frontend) => listener || frontend.listener !== 'possible')
      .flatMap((frontend) => serverNamesOf(frontend, listener).map(hosts.withHistory));
    return { used, reading, serverNames };
  };
  const first = await read('cached');
  // The controller may have changed the listener since the cache got it.
  return faultsOf(used, first.reading, first.serverNames).length > 0 ? read('fresh') : first;
}

/** A host that a namespace has on several balancers keeps its own name on the oldest. */
function unusedName(taken: Set<string>, wanted: string, { component }: UsedPort): string {
  let name = taken.has(wanted) ? `${wanted} on ${component}` : wanted;
  for (let number = 2; taken.has(name); number++) name = `${wanted} on ${component} (${number})`;
  taken.add(name);
  return name;
}

async function workloadOf(
  context: ConnectedContext,
  used: UsedPort,
  reading: ListenerReading,
  certificates: Workload['certificates'],
): Promise<Workload> {
  const { dependsOn, ...servers } = await serversOf(context, used);
  const knowsAllKeys = reading.state === 'read' && reading.unread.length === 0;
  const isAlb = reading.state === 'read' && reading.balancer.type === 'application';
  return {
    ...servers,
    component: used.component,
    namespace: used.namespace,
    membership: 'transient',
    certificates: certificates.map((each) => ({ ...each, dependsOn: [...each.dependsOn, ...dependsOn] })),
    samples: isAlb ? 1 : SAMPLES,
    bothKeyFamilies: !knowsAllKeys || certificates.some(hasOtherKeyFamily),
    remedies: {},
  };
}
