import { sumBy } from 'es-toolkit/math/sumBy';
import { type ConnectedContext, recordGap } from '../../discover/context.ts';
import { groupBy } from '../../model/group.ts';
import { LIMITS } from '../../model/limits.ts';
import { probeId } from '../../model/probe.ts';
import { byText, distinct, someOf } from '../../model/text.ts';
import { isElbName } from '../ingress/balancers.ts';
import { describeFrontend, type Frontend, IN_AREA, type UsedPort } from './frontend.ts';
import { gatewayFrontends } from './gateways.ts';
import { ingressFrontends } from './ingresses.ts';
import { serviceFrontends } from './services.ts';

/** Each port of a load balancer on which some object has TLS, in the order of their oldest objects. */
export async function findUsedPorts(context: ConnectedContext): Promise<UsedPort[]> {
  const found = await Promise.all([serviceFrontends, gatewayFrontends, ingressFrontends].map((find) => find(context)));
  const frontends = [...groupBy(found.flat(), ({ owner }) => owner.namespace)]
    .flatMap(([namespace, own]) => {
      const published = withAddress(context, namespace, notBeingDeleted(context, namespace, own));
      return withinLimits(context, namespace, published);
    })
    .sort(oldestFirst);
  return [...groupBy(frontends, portKey).values()].map((sharing) => {
    const { address = '', port, owner } = sharing.find(({ type }) => type === 'Service') ?? sharing[0];
    const component = isElbName(address) ? address.slice(0, address.indexOf('.')) : address;
    return { address, port, component, namespace: owner.namespace, frontends: sharing };
  });
}

function portKey({ address, port }: Frontend): string {
  return `${address} ${port}`;
}

function oldestFirst({ owner: a }: Frontend, { owner: b }: Frontend): number {
  const age = (a.creationTimestamp ?? 0) - (b.creationTimestamp ?? 0);
  return age || byText(`${a.namespace}/${a.name}`, `${b.namespace}/${b.name}`);
}

/** A controller removes listeners and the balancer first, and can then wait long for a security group to be free. */
function notBeingDeleted(context: ConnectedContext, namespace: string, frontends: readonly Frontend[]): Frontend[] {
  const ending = frontends.filter(({ owner }) => owner.deletionTimestamp);
  if (ending.length > 0) {
    const label = `the certificates of ${someOf(distinct(ending.map(describeFrontend)), 3)}`;
    const cause = 'an object that is being deleted is not checked. If it stays, its events may say why';
    recordGap(context, { ...IN_AREA, namespace, name: `balancers-deleted/${namespace}`, label, cause });
  }
  return frontends.filter(({ owner }) => !owner.deletionTimestamp);
}

function withAddress(context: ConnectedContext, namespace: string, frontends: readonly Frontend[]): Frontend[] {
  const waiting = frontends.filter(({ address, listener }) => !address && listener !== 'possible');
  if (waiting.length > 0) {
    const label = `the certificates of ${someOf(distinct(waiting.map(describeFrontend)), 3)}`;
    const cause = 'no address of a load balancer is in the status. The events of the object may say why';
    recordGap(context, { ...IN_AREA, namespace, name: `balancers-unpublished/${namespace}`, label, cause });
  }
  return frontends.filter(({ address }) => address);
}

/** Each port costs calls to AWS, and each host can cost a handshake with every address. */
function withinLimits(context: ConnectedContext, namespace: string, frontends: readonly Frontend[]): Frontend[] {
  const label = `the certificates of the load balancers of ${namespace}`;
  const ref = { kind: 'gap', name: `balancers-limit/${namespace}`, label } as const;
  const hosts = sumBy(frontends, (each) => Math.max(1, each.hosts.length));
  const hasTooManyPorts = new Set(frontends.map(portKey)).size > LIMITS.listeners;
  if (!hasTooManyPorts && hosts <= LIMITS.ingressCertificates)
    return frontends.map((each) => ({ ...each, dependsOn: [probeId(ref), ...each.dependsOn] }));
  const limit = hasTooManyPorts ? `${LIMITS.listeners} ports` : `${LIMITS.ingressCertificates} hosts`;
  const cause = `there are more than the limit of ${limit} in one namespace`;
  context.probes.push({ ...IN_AREA, ref, namespace, failure: { kind: 'broken', code: 'namespace-crowded', cause } });
  return [];
}
