import type { Pod } from '../../kube/resources/pods.ts';
import { containerAt, runningContainers } from '../../kube/resources/secret-mounts.ts';
import { type Service, type ServicePort, targetPortIn } from '../../kube/resources/services.ts';
import type { Preamble } from '../../net/preamble.ts';

const TLS_WORDS = ['https', 'grpcs', 'wss', 'amqps', 'mqtts', 'ldaps', 'websecure'];
const PLAIN_WORDS = ['http', 'h2c', 'ws', 'plain', 'plaintext', 'insecure'];
const POSTGRES_WORDS = ['postgres', 'postgresql', 'pgsql', 'pgbouncer'];
const BESIDE_A_PROTOCOL = ['tcp', 'tls', 'ssl', 'db', 'port'];
const POSTGRES_PORT = 5432;
/** These start without TLS too. MySQL also blocks a host that breaks off too many connections. */
const OTHER_STARTTLS_WORDS = ['mysql', 'mariadb', 'smtp', 'nats', 'starttls'];
const STARTTLS_PORTS = [25, 587, 3306, 4222, POSTGRES_PORT];
const HTTPS_PORTS = [443, 8443, 9443];
const HTTP_PORTS = [80, 8080];

const AWS_BALANCER = 'service.beta.kubernetes.io/aws-load-balancer';

/** Whether a port speaks TLS, or nothing if the cluster does not say. */
type Declared = boolean | undefined;

function wordsOf(name = ''): string[] {
  return name.toLowerCase().match(/[a-z0-9]+/g) ?? [];
}

/** By a name or an `appProtocol`, such as `https-metrics` or `kubernetes.io/h2c`. */
function byName(name: string | undefined): Declared {
  const words = wordsOf(name);
  const has = (known: readonly string[]): boolean => words.some((word) => known.includes(word));
  const deniesTls = /(non?|(^|-)non?-)m?(tls|ssl)\b/.test(words.join('-'));
  if (has(POSTGRES_WORDS) || has(OTHER_STARTTLS_WORDS) || deniesTls) return false;
  if (has(TLS_WORDS) || words.some((word) => /(tls|ssl)$/.test(word))) return true;
  return has(PLAIN_WORDS) ? false : undefined;
}

function nameOf(pod: Pod, port: number): string | undefined {
  return containerAt(pod, port)?.ports?.find(({ containerPort }) => containerPort === port)?.name;
}

export function probeOf(pod: Pod, port: number): { scheme?: string } | undefined {
  const name = nameOf(pod, port);
  return runningContainers(pod)
    .flatMap(({ readinessProbe, livenessProbe }) => [readinessProbe?.httpGet, livenessProbe?.httpGet])
    .find((request) => request && (request.port === port || request.port === name));
}

/** What the pod itself says. A probe is the best evidence, since a ready pod has answered it. */
function byPod(pod: Pod, port: number): Declared {
  if (STARTTLS_PORTS.includes(port)) return false;
  const probe = probeOf(pod, port);
  return probe ? probe.scheme === 'HTTPS' : byName(nameOf(pod, port));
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

/** A port of a pod that is declared to serve a certificate. */
export interface TlsPort extends Preamble {
  port: number;
}

function isPostgresName(name: string | undefined): boolean {
  const words = wordsOf(name).filter((word) => !BESIDE_A_PROTOCOL.includes(word));
  return words.length > 0 && words.every((word) => POSTGRES_WORDS.includes(word));
}

/** By a name that says nothing else, unlike `postgres-exporter`, or by its number. */
function isPostgres(pod: Pod, target: number, port?: ServicePort): boolean {
  const names = [nameOf(pod, target), port?.appProtocol, port?.name];
  const isSomethingElse = (name: string | undefined): boolean =>
    wordsOf(name).some((word) => [...PLAIN_WORDS, ...OTHER_STARTTLS_WORDS, 'https'].includes(word));
  if (probeOf(pod, target) || names.some(isSomethingElse)) return false;
  return names.some(isPostgresName) || [target, port?.port].includes(POSTGRES_PORT);
}

/** Where a Service's port leads in a pod, if that is declared to serve a certificate. */
export function tlsPortBehind(
  service: AnnotatedService,
  pod: Pod,
  port: ServicePort,
  target: number,
): TlsPort | undefined {
  if (service.metadata.annotations?.[`${AWS_BALANCER}-proxy-protocol`]) return undefined;
  if (isPostgres(pod, target, port)) return { port: target, starttls: 'postgres' };
  if (STARTTLS_PORTS.includes(port.port)) return undefined;
  return (byPod(pod, target) ?? byService(service, pod, port, target)) ? { port: target } : undefined;
}

/** Whether a Service's port can be taken to serve a certificate with no word from its pods. */
export function suggestsTls({ name, appProtocol, port, targetPort }: ServicePort): boolean {
  const names = [name, appProtocol, String(targetPort)];
  const hasNumber = [...HTTPS_PORTS, POSTGRES_PORT].some((number) => number === port || number === targetPort);
  return hasNumber || names.some((each) => byName(each) || isPostgresName(each));
}

/** Those of a pod that is behind no Service. */
export function tlsPortsOf(pod: Pod): TlsPort[] {
  return runningContainers(pod)
    .flatMap(({ ports = [] }) => ports.map(({ containerPort }) => ({ port: containerPort })))
    .filter(({ port }) => byPod(pod, port));
}
