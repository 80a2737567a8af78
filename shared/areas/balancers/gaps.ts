import { type ProbeContext, recordGap } from '../../discover/context.ts';
import { groupBy } from '../../model/group.ts';
import { distinct, someOf } from '../../model/text.ts';
import { isUncovered } from './faults.ts';
import { describeFrontend, describePort, IN_AREA, type UsedPort } from './frontend.ts';
import type { ListenerReading } from './listener.ts';
import type { ServerName } from './server-names.ts';

/** Lists what a port has, or is asked for, that is neither followed nor a fault. */
export function recordUnjudged(
  context: ProbeContext,
  used: UsedPort,
  reading: ListenerReading,
  serverNames: readonly ServerName[],
): void {
  const record = (kind: string, namespace: string, label: string, cause: string): void => {
    const name = `balancers-${kind}/${used.address}/${used.port}/${namespace}`;
    recordGap(context, { area: IN_AREA.area, namespace, name, label, cause });
  };

  if (reading.state === 'no-listener') {
    const declaring = used.frontends.filter(({ listener }) => listener === 'declared');
    for (const [namespace, own] of groupBy(declaring, ({ owner }) => owner.namespace)) {
      const label = `the certificates of ${someOf(distinct(own.map(describeFrontend)), 3)}`;
      record('plain', namespace, label, `no listener ends TLS on ${describePort(used)}`);
    }
  }
  if (reading.state !== 'read') return;

  const plain = serverNames.filter((each) => each.tls === 'optional' && isUncovered(reading, each));
  for (const [namespace, own] of groupBy(plain, ({ frontend }) => frontend.owner.namespace)) {
    const label = `HTTPS for ${someOf(distinct(own.map((each) => each.label)), 3)}`;
    const cause = `no certificate on ${describePort(used)} has the name, and no Ingress says that it needs one`;
    record('http', namespace, label, cause);
  }
  const inUse = new Set(serverNames.flatMap(({ covering }) => covering));
  const unused = reading.certificates.filter((each) => !inUse.has(each)).map(({ arn }) => arn);
  if (unused.length > 0) {
    const cause = `${describePort(used)} has that attached, and no host that is checked here uses it`;
    record('unused', used.namespace, someOf(distinct(unused), 3), cause);
  }
}
