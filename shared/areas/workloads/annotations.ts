import { isObjectName } from '../../kube/resources/fields.ts';
import type { NamedService } from '../../kube/resources/named-services.ts';
import type { ServicePort } from '../../kube/resources/services.ts';
import { clip, listed } from '../../model/text.ts';
import type { Preamble } from '../../net/preamble.ts';

export const TLS_PORTS = 'rotawatch.io/tls-ports';
export const SECRET = 'rotawatch.io/secret';
const KNOWN = [TLS_PORTS, SECRET, 'rotawatch.io/ignore'];

/** A Service, and what its annotations say of its certificate. */
export interface DeclaringService extends NamedService {
  tlsPorts: Map<ServicePort, Preamble>;
  secret?: string;
  /** Why some of that was left out. */
  faults: string[];
}

const STARTTLS = new Map<string, Preamble['starttls']>([
  ['postgres', 'postgres'],
  ['postgresql', 'postgres'],
  ['mysql', 'mysql'],
  ['mariadb', 'mysql'],
]);
const quoted = (text: string): string => JSON.stringify(clip(text, 60));

export function withAnnotations(service: NamedService): DeclaringService {
  const { annotations = {} } = service.metadata;
  const declaring: DeclaringService = { ...service, tlsPorts: new Map(), faults: [] };
  if (annotations[TLS_PORTS] !== undefined) readPorts(declaring, annotations[TLS_PORTS]);
  if (annotations[SECRET] !== undefined) readSecretName(declaring, annotations[SECRET].trim());
  for (const key of Object.keys(annotations))
    if (key.startsWith('rotawatch.io/') && !KNOWN.includes(key))
      declaring.faults.push(`${quoted(key)} is none of ${listed(KNOWN)}`);
  return declaring;
}

function readPorts({ spec, tlsPorts, faults }: DeclaringService, annotation: string): void {
  const items =
    annotation
      .split(':')
      .map((part) => part.trim())
      .join(':')
      .match(/[^\s,;[\]"']+/g) ?? [];
  if (items.length === 0) faults.push(`${TLS_PORTS} names no port`);
  const ports = (spec.ports ?? []).filter(({ protocol = 'TCP' }) => protocol === 'TCP');
  // A port's own name or number comes before the target of another.
  const byKey = new Map([
    ...ports.map((port) => [String(port.targetPort ?? port.port).toLowerCase(), port] as const),
    ...ports.flatMap((port) => [port.name ?? port.port, port.port].map((key) => [String(key), port] as const)),
  ]);
  const has = clip(listed(ports.map(({ name, port }) => (name ? `${name} (${port})` : String(port)))), 200) || 'none';
  for (const item of items) {
    const [key = '', ...protocol] = item.toLowerCase().split(':');
    const port = byKey.get(key.replace(/\/tcp$/, ''));
    const starttls = STARTTLS.get(protocol.join(':'));
    if (!port) faults.push(`${TLS_PORTS} has ${quoted(item)}, and the Service's TCP ports are ${has}`);
    else if (protocol.length > 0 && !starttls)
      faults.push(`${TLS_PORTS} has ${quoted(item)}, and only :postgres or :mysql can follow a port`);
    else tlsPorts.set(port, { starttls });
  }
}

function readSecretName(service: DeclaringService, annotation: string): void {
  const ownPrefix = `${service.metadata.namespace}/`;
  const name = annotation.startsWith(ownPrefix) ? annotation.slice(ownPrefix.length) : annotation;
  if (isObjectName(name)) service.secret = name;
  else service.faults.push(`${SECRET} has ${quoted(annotation)}, which is not the name of a Secret in its namespace`);
}
