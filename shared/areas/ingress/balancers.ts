import {
  type ControllerClass,
  type Ingress,
  type PublishedService,
  publishedAddresses,
} from '../../kube/resources/ingresses.ts';
import type { ServicePort } from '../../kube/resources/services.ts';
import { isCloudClass } from './controllers.ts';
import { httpsPortOf, type Services, tcpPorts } from './services.ts';

/** The annotations that give a Service's balancer a certificate: AWS, DigitalOcean, Oracle, Hetzner, Alibaba, Scaleway. */
const CERTIFICATE = /(-ssl-cert|-certificate-(ids?|name)|-tls-secret|\/http-certificates|-cert-id)$/;
const PROXY_PROTOCOL = /proxy-?protocol(-v[12])?$/;
const AWS = 'service.beta.kubernetes.io/aws-load-balancer';
const PLAIN_TARGETS: unknown[] = ['http', 'web', 80];

export const AWS_CERTIFICATES = `${AWS}-ssl-cert`;
export const ALB_PREFIX = 'alb.ingress.kubernetes.io';
/** GKE's controller writes this on an Ingress for which it serves HTTPS. */
export const GKE_HTTPS_RULE = 'ingress.kubernetes.io/https-forwarding-rule';

/** Whether it is the DNS name of one of AWS's load balancers, in any partition. */
export function isElbName(address: string): boolean {
  return address.includes('.elb.');
}

/** Where no IngressClass names the controller, what the controller has written does. */
export function isOfCloudBalancer(ingress: Ingress, wanted: ControllerClass | undefined, services: Services): boolean {
  if (wanted && isCloudClass(wanted)) return true;
  if (wanted?.controller) return false;
  const keys = Object.keys(ingress.metadata.annotations);
  const addresses = publishedAddresses(ingress);
  // An Ingress that has moved to a proxy often keeps its annotations.
  const hasOwnBalancer = addresses.some(isElbName) && services.at(addresses).length === 0;
  const isAlb = hasOwnBalancer && keys.some((key) => key.startsWith(`${ALB_PREFIX}/`));
  return isAlb || keys.includes(GKE_HTTPS_RULE);
}

/** The ports on which a Service's own balancer ends TLS. Only AWS does so on every port that is not left out. */
export function balancerPortsOf(service: PublishedService): ServicePort[] {
  const { metadata, spec } = service;
  if (spec.type !== 'LoadBalancer') return [];
  // A chart may carry AWS's annotation to another cloud, which ignores it.
  const isOfAws = metadata.annotations[AWS_CERTIFICATES] && publishedAddresses(service).every(isElbName);
  if (isOfAws) return tcpPorts(service).filter((port) => isSslPort(service, port));
  const https = httpsPortOf(service);
  return https && endsInBalancer(service, https) ? [https] : [];
}

function isSslPort({ metadata: { annotations } }: PublishedService, { name, port }: ServicePort): boolean {
  const onlyPorts = (annotations[`${AWS}-ssl-ports`] || '*').split(',').map((each) => each.trim());
  return onlyPorts.some((each) => ['*', name, String(port)].includes(each));
}

/** Whether TLS on this port of a Service ends before it reaches the pods. */
export function endsInBalancer(service: PublishedService, port: ServicePort): boolean {
  const { metadata, spec } = service;
  const target = port.targetPort ?? port.port;
  const httpPort = spec.ports?.find((each) => each.port === 80 && each !== port);
  if (PLAIN_TARGETS.includes(target) || target === httpPort?.targetPort) return true;
  const hasCertificate = Object.entries(metadata.annotations).some(([key, value]) => CERTIFICATE.test(key) && value);
  return hasCertificate && isSslPort(service, port);
}

/** Whether the Service's balancer is told to send a PROXY header, which its pods must then expect. */
export function balancerSendsProxyHeader({ metadata: { annotations } }: PublishedService): boolean {
  return (
    annotations[`${AWS}-target-group-attributes`]?.includes('proxy_protocol_v2.enabled=true') ||
    Object.entries(annotations).some(([key, value]) => PROXY_PROTOCOL.test(key) && !/^(false|none|off|)$/i.test(value))
  );
}
