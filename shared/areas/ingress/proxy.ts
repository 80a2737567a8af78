import type { ConnectedContext } from '../../discover/context.ts';
import type { TenantPods } from '../../discover/tenant-pods.ts';
import type { ClientCaSource } from '../../kube/resources/client-cas.ts';
import { type PublishedService, publishedAddresses } from '../../kube/resources/ingresses.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { type ObjectKey, qualifiedName } from '../../kube/resources/secrets.ts';
import { type ServicePort, targetPortIn } from '../../kube/resources/services.ts';
import type { NotAsked } from '../../model/observation.ts';
import type { ProbeId } from '../../model/probe.ts';
import type { Address } from '../../net/address.ts';
import { balancerPortsOf, endsInBalancer } from './balancers.ts';
import { type Controller, controllerIn, objectInFlag } from './controllers.ts';
import { leaveToBalancers, recordEndsInBalancer } from './gaps.ts';
import { expectsProxyHeader } from './proxy-protocol.ts';
import { HTTPS_PORT_NAMES, httpsPortOf, listServices, podsOf } from './services.ts';

/** One TLS port of the pods that serve Ingresses, Gateways or Routes. */
export interface ProxyPort {
  component: string;
  namespace: string;
  /** Absent where a Service selects none, and only its published address can be asked. */
  pods?: TenantPods;
  portIn(pod: Pod): number | undefined;
  /** Its Service's port, unless that is the one for HTTPS. */
  unusualPort?: number;
  published?: Address;
  proxyProtocol: boolean;
  picksByName?: boolean;
  /** Absent for one that is not among `CONTROLLERS`. */
  program?: Controller;
  /** Present if it only stands for a proxy that cannot be asked. */
  notAsked?: NotAsked;
  /** What it serves for a host that has no certificate of its own. */
  defaultSecret?: ObjectKey;
  /** The CAs whose clients it accepts for all hosts. */
  clientCas?: ClientCaSource;
  dependsOn: ProbeId[];
}

/** The pods have a port of the usual name that no Service leads to, as with a DaemonSet on host ports. */
const UNPUBLISHED = { port: 0 } as ServicePort;

function httpsPortIn({ spec }: Pod): number | undefined {
  return spec.containers.flatMap(({ ports = [] }) => ports).find(({ name }) => HTTPS_PORT_NAMES.includes(name))
    ?.containerPort;
}

/** A Service that leads to a proxy. With no `port`, that is the pods' port of the usual name. */
export interface ProxyService {
  service: PublishedService;
  port?: ServicePort;
}

/** Gives the same object for the same port. Gives nothing, and says why, where TLS ends before the pods. */
export function proxyBehind(
  context: ConnectedContext,
  service: PublishedService,
  port: ServicePort = UNPUBLISHED,
): Promise<ProxyPort | undefined> {
  const { namespace } = service.metadata;
  const component = qualifiedName(service.metadata);
  return context.once(`ingress/proxy/${component}/${port.port}`, async () => {
    if (endsInBalancer(service, port)) {
      const record = balancerPortsOf(service).includes(port) ? leaveToBalancers : recordEndsInBalancer;
      record(context, `the hosts behind the Service ${component}`);
      return undefined;
    }
    const pods = await podsOf(context, service);
    const pod = pods?.value?.find(({ status }) => status?.podIP) ?? pods?.value?.[0];
    const [host] = port === UNPUBLISHED ? [] : publishedAddresses(service);
    const services = await listServices(context);
    return {
      component,
      namespace,
      pods,
      portIn: (each) => (port === UNPUBLISHED ? httpsPortIn(each) : targetPortIn(each, port)),
      unusualPort: port === UNPUBLISHED || port.port === httpsPortOf(service)?.port ? undefined : port.port,
      published: host ? { host, port: port.port } : undefined,
      proxyProtocol: pod !== undefined && (await expectsProxyHeader(context, service, pod)),
      picksByName: controllerIn(pod)?.picksByName,
      program: controllerIn(pod),
      defaultSecret: pod && objectInFlag(pod, namespace, 'default-ssl-certificate'),
      dependsOn: [...services.dependsOn(namespace), ...(pods ? [pods.probe] : [])],
    };
  });
}
