import { groupBy } from '../../model/group.ts';
import type { ProbeId } from '../../model/probe.ts';
import { clip, distinct, someOf } from '../../model/text.ts';
import { certificateName, type ListenerFault } from './facts.ts';
import { describeFrontend, describePort, type Frontend, labelOf, type UsedPort } from './frontend.ts';
import type { ListenerReading, ReadListener } from './listener.ts';
import { addNameRemedy, BEHIND_CDN, describeObject, listAttached } from './remedies.ts';
import type { ServerName } from './server-names.ts';

const LONGEST_ARN = 200;

/** Whether AWS shows that no attached certificate has this name. */
export function isUncovered(reading: ListenerReading, { covering }: ServerName): boolean {
  return reading.state === 'read' && reading.unread.length === 0 && covering.length === 0;
}

/** Nothing if the listener has all that the frontend names, or was not read. */
export function whatIsNotAttached(used: UsedPort, reading: ListenerReading, frontend: Frontend): string | undefined {
  if (reading.state !== 'read') return undefined;
  const missing = frontend.named.filter((arn) => !reading.listener.certificates.includes(arn));
  const arns = someOf(distinct(missing.map((arn) => clip(arn, LONGEST_ARN))), 2);
  return arns
    ? `The listener on ${describePort(used)} lacks ${arns}, which ${describeFrontend(frontend)} names.`
    : undefined;
}

export function faultsOf(
  used: UsedPort,
  reading: ListenerReading,
  serverNames: readonly ServerName[],
  dependsOn: readonly ProbeId[] = [],
): ListenerFault[] {
  const about = (frontends: readonly [Frontend, ...Frontend[]], label = labelOf(frontends[0])) => {
    const { namespace } = frontends[0].owner;
    return {
      key: `${namespace}/${label}|${used.address}|${used.port}`,
      namespace,
      component: used.component,
      certificate: certificateName(namespace, label, used.port),
      object: `${namespace}/${labelOf(frontends[0])}|${used.address}|${used.port}`,
      evidence: [],
      dependsOn: distinct([...frontends.flatMap((each) => each.dependsOn), ...dependsOn]),
    };
  };
  const askController = (frontend: Frontend) => [
    `The events of ${describeFrontend(frontend)} say what its controller could not do:`,
    describeObject(frontend),
    ...listAttached(reading),
  ];

  if (reading.state === 'no-listener')
    return used.frontends
      .filter(({ listener }) => listener === 'required')
      .map((frontend) => ({
        ...about([frontend]),
        kind: 'no-listener',
        summary: `No listener ends TLS on ${describePort(used)}, though ${describeFrontend(frontend)} asks for one.`,
        remedy: askController(frontend),
      }));
  if (reading.state !== 'read') return [];

  const notAttached = used.frontends.flatMap((frontend): ListenerFault[] => {
    const summary = whatIsNotAttached(used, reading, frontend);
    if (!summary) return [];
    return [{ ...about([frontend]), kind: 'not-attached', summary, remedy: askController(frontend) }];
  });
  const byHost = groupBy(serverNames, ({ frontend, label }) => `${frontend.owner.namespace}/${label}`);
  const ofHosts = [...byHost.values()].flatMap((same): ListenerFault[] => {
    const [first, ...others] = same;
    if (!isUncovered(reading, first) || same.every(({ tls }) => tls === 'optional')) return [];
    const { frontend, label } = first;
    const common = about([frontend, ...others.map((each) => each.frontend)], label);
    const summary = `No certificate on ${describePort(used)} covers ${label}, a host of ${describeFrontend(frontend)}, so its clients refuse what they get.`;
    const remedy = [addNameRemedy(used, label), ...askController(frontend), BEHIND_CDN];
    return [{ ...common, kind: 'host-uncovered', summary, evidence: attachedNames(reading), remedy }];
  });
  return [...notAttached, ...ofHosts];
}

/** Only the default's, which every client is shown. The others may be another namespace's. */
function attachedNames({ certificates: [byDefault] }: ReadListener): string[] {
  const names = byDefault?.chain[0].dnsNames ?? [];
  return names.length > 0 ? [`They get the default certificate, which is for ${someOf(names)}.`] : [];
}
