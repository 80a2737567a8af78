import type { Pod } from '../../kube/resources/pods.ts';
import { containerAt, runningContainers } from '../../kube/resources/secret-mounts.ts';
import { type Service, type ServicePort, targetPortIn } from '../../kube/resources/services.ts';

const TLS_WORDS = ['https', 'tls', 'mtls', 'ssl', 'grpcs', 'wss', 'amqps', 'mqtts', 'ldaps', 'websecure'];
const PLAIN_WORDS = ['http', 'h2c', 'ws', 'plain', 'plaintext', 'insecure'];
/** These start without TLS. MySQL also blocks a host that breaks off too many connections. */
const STARTTLS_WORDS = ['mysql', 'mariadb', 'postgres', 'postgresql', 'pgsql', 'smtp', 'nats', 'starttls'];
const STARTTLS_PORTS = [25, 587, 3306, 4222, 5432];
const HTTPS_PORTS = [443, 8443, 9443];
const HTTP_PORTS = [80, 8080];

const AWS_BALANCER = 'service.beta.kubernetes.io/aws-load-balancer';

/** Whether a port speaks TLS, or nothing if the cluster does not say. */
type Declared = boolean | undefined;

/** By a name or an `appProtocol`, such as `https-metrics` or `kubernetes.io/h2c`. */
function byName(name: string | undefined): Declared {
  const words = name?.toLowerCase().split(/[^a-z0-9]+/) ?? [];
  const has = (known: readonly string[]): boolean => words.some((word) => known.includes(word));
  if (has(STARTTLS_WORDS)) return false;
  if (has(TLS_WORDS)) return true;
  return has(PLAIN_WORDS) ? false : undefined;
}

/** What the pod itself says. A probe is the best evidence, since a ready pod has answered it. */
function byPod(pod: Pod, port: number): Declared {
  if (STARTTLS_PORTS.includes(port)) return false;
  const name = containerAt(pod, port)?.ports?.find(({ containerPort }) => containerPort === port)?.name;
  const probe = runningContainers(pod)
    .flatMap(({ readinessProbe, livenessProbe }) => [readinessProbe?.httpGet, livenessProbe?.httpGet])
    .find((request) => request && (request.port === port || request.port === name));
  return probe ? probe.scheme === 'HTTPS' : byName(name);
}

/** A Service, with the annotations by which a cloud's balancer may end TLS or add a PROXY header. */
interface AnnotatedService extends Service {
  metadata: { annotations?: Record<string, string> };
}

function byService({ metadata, spec }: AnnotatedService, pod: Pod, port: ServicePort, target: number): Declared {
  if (metadata.annotations?.[`${AWS_BALANCER}-ssl-cert`]) return undefined;
  const said = (each: ServicePort): Declared => byName(each.appProtocol) ?? byName(each.name);
  // Where ports `http` and `https` lead to one socket, something in front has ended TLS.
  const sharesPlainSocket = spec.ports?.some(
    (other) => (said(other) === false || other.port === 80) && other !== port && targetPortIn(pod, other) === target,
  );
  if (sharesPlainSocket) return undefined;
  const hasHttpsNumber = [port.port, target].some((number) => HTTPS_PORTS.includes(number));
  return said(port) ?? (hasHttpsNumber && !HTTP_PORTS.includes(target));
}

/** The pod's ports behind a Service that are declared to speak TLS from their first byte. */
export function tlsPortsBehind(service: AnnotatedService, pod: Pod): number[] {
  if (service.metadata.annotations?.[`${AWS_BALANCER}-proxy-protocol`]) return [];
  return (service.spec.ports ?? []).flatMap((port) => {
    const target = (port.protocol ?? 'TCP') === 'TCP' ? targetPortIn(pod, port) : undefined;
    if (target === undefined || STARTTLS_PORTS.includes(port.port)) return [];
    return (byPod(pod, target) ?? byService(service, pod, port, target)) ? [target] : [];
  });
}

/** The same for a pod that is behind no Service. */
export function tlsPortsOf(pod: Pod): number[] {
  return runningContainers(pod)
    .flatMap(({ ports = [] }) => ports.map(({ containerPort }) => containerPort))
    .filter((port) => byPod(pod, port));
}
