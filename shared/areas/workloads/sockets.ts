import { servicesSelecting } from '../../kube/resources/named-services.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { targetPortIn } from '../../kube/resources/services.ts';
import { groupBy } from '../../model/group.ts';
import { byText } from '../../model/text.ts';
import type { DeclaringService } from './annotations.ts';
import type { BackendPolicies, BackendPolicy } from './backend-policies.ts';
import { type ProgramSecret, programPortsOf } from './known-programs.ts';
import { type TlsPort, tlsPortBehind, tlsPortsOf } from './tls-ports.ts';

/** One port of a Service. */
export interface ServiceAddress {
  service: DeclaringService;
  port: number;
}

/** A port of one pod that is declared to serve a certificate. */
export interface Socket extends TlsPort {
  pod: Pod;
  /** All that lead to it. It is named after the first. */
  addresses: ServiceAddress[];
  /** The Secret that an annotation names for it. */
  annotated?: { name: string; by: DeclaringService };
  programSecret?: ProgramSecret;
  policy?: BackendPolicy;
}

/** Services such as `db-primary` select a changing part of the pods, so the broadest gives the most lasting name. */
function broadestFirst(a: DeclaringService, b: DeclaringService): number {
  const labels = ({ spec }: DeclaringService): number => Object.keys(spec.selector ?? {}).length;
  const [one, other] = [a.metadata.name, b.metadata.name];
  return labels(a) - labels(b) || one.length - other.length || byText(one, other);
}

export const MOST_SERVICE_PORTS = 256;

export type SocketFinder = (pod: Pod) => {
  /** Those that select the pod. */
  services: DeclaringService[];
  sockets: Socket[];
  /** More than `MOST_SERVICE_PORTS` lead to the pod, and the others were left out. */
  pastLimit: boolean;
};

/** For the pods of one namespace. */
export function socketFinder(all: readonly DeclaringService[], policies: BackendPolicies): SocketFinder {
  const selecting = servicesSelecting(all.toSorted(broadestFirst));
  return (pod) => {
    const services = selecting(pod);
    let ports = 0;
    const taken = services.flatMap((service) => {
      const own = (service.spec.ports ?? []).slice(0, Math.max(0, MOST_SERVICE_PORTS - ports));
      ports += service.spec.ports?.length ?? 0;
      return own.length > 0 ? { ...service, spec: { ...service.spec, ports: own } } : [];
    });
    const sockets =
      services.length > 0
        ? socketsBehind(taken, policies, pod)
        : tlsPortsOf(pod).map((port) => ({ ...port, pod, addresses: [] }));
    return { services, sockets, pastLimit: ports > MOST_SERVICE_PORTS };
  };
}

function socketsBehind(services: readonly DeclaringService[], policies: BackendPolicies, pod: Pod): Socket[] {
  const leading = services.flatMap((service) =>
    (service.spec.ports ?? []).flatMap((port) => {
      const target = (port.protocol ?? 'TCP') === 'TCP' ? targetPortIn(pod, port) : undefined;
      return target === undefined ? [] : { service, port, target };
    }),
  );
  const ofProgram = new Map(programPortsOf(pod).map((each) => [each.port, each]));
  const byTarget = groupBy(leading, ({ target }) => target);

  const behindServices = [...byTarget].flatMap(([target, own]): Socket[] => {
    const [asAnnotated] = own.flatMap(({ service, port }) => service.tlsPorts.get(port) ?? []);
    const known = ofProgram.get(target);
    const [inferred] = known
      ? [known]
      : own.flatMap(({ service, port }) => tlsPortBehind(service, pod, port, target) ?? []);
    const [policy] = own.flatMap(({ service, port }) => policies.of(service, port) ?? []);
    if (!asAnnotated && !inferred && !policy) return [];
    const naming = own.find(
      ({ service: { secret, tlsPorts }, port }) => secret && (tlsPorts.size === 0 || tlsPorts.has(port)),
    )?.service;
    // Where ports 80 and 443 lead to one socket, its clients know it by 443.
    const addresses = own.map(({ service, port }) => ({ service, port: port.port }));
    const usual = addresses.findIndex(({ service, port }) => service === own[0].service && port === 443);
    return [
      {
        pod,
        port: target,
        starttls: asAnnotated?.starttls ?? inferred?.starttls,
        addresses: [...addresses.splice(Math.max(0, usual), 1), ...addresses],
        annotated: naming?.secret ? { name: naming.secret, by: naming } : undefined,
        programSecret: known?.secret,
        policy,
      },
    ];
  });
  const onlyOfProgram = [...ofProgram.values()]
    .filter(({ port }) => !byTarget.has(port))
    .map(({ secret, ...port }): Socket => {
      const addresses = services.map((service) => ({ service, port: port.port }));
      return { ...port, pod, addresses, programSecret: secret };
    });
  return [...behindServices, ...onlyOfProgram];
}
