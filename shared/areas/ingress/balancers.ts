import type { PublishedService } from '../../kube/resources/ingresses.ts';
import type { ServicePort } from '../../kube/resources/services.ts';

/** The annotations that give a Service's balancer a certificate: AWS, DigitalOcean, Oracle, Hetzner, Alibaba, Scaleway. */
const CERTIFICATE = /(-ssl-cert|-certificate-(ids?|name)|-tls-secret|\/http-certificates|-cert-id)$/;
const PROXY_PROTOCOL = /proxy-?protocol(-v[12])?$/;
const AWS = 'service.beta.kubernetes.io/aws-load-balancer';
const PLAIN_TARGETS: unknown[] = ['http', 'web', 80];

/** Whether TLS on this port of a Service ends before it reaches the pods. */
export function endsInBalancer({ metadata: { annotations }, spec }: PublishedService, port: ServicePort): boolean {
  const target = port.targetPort ?? port.port;
  const httpPort = spec.ports?.find((each) => each.port === 80 && each !== port);
  if (PLAIN_TARGETS.includes(target) || target === httpPort?.targetPort) return true;
  const onlyPorts = annotations[`${AWS}-ssl-ports`]?.split(',').map((each) => each.trim());
  const appliesHere = onlyPorts?.some((each) => ['*', port.name, String(port.port)].includes(each)) ?? true;
  return appliesHere && Object.entries(annotations).some(([key, value]) => CERTIFICATE.test(key) && value !== '');
}

/** Whether the Service's balancer is told to send a PROXY header, which its pods must then expect. */
export function balancerSendsProxyHeader({ metadata: { annotations } }: PublishedService): boolean {
  return (
    annotations[`${AWS}-target-group-attributes`]?.includes('proxy_protocol_v2.enabled=true') ||
    Object.entries(annotations).some(([key, value]) => PROXY_PROTOCOL.test(key) && !/^(false|none|off|)$/i.test(value))
  );
}
