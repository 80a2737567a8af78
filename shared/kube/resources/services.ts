import * as z from 'zod';
import { clip, listed } from '../../model/text.ts';
import { ProbeError } from '../../net/failure.ts';
import type { ClusterClient } from '../connect.ts';
import { maybe, strings, text } from './fields.ts';
import type { Pod } from './pods.ts';
import { objectPath } from './secrets.ts';

const servicePort = z.object({
  name: maybe(text),
  port: z.number(),
  protocol: maybe(z.string()),
  appProtocol: maybe(text),
  targetPort: maybe(z.union([z.number(), text])),
});

export const serviceSchema = z.object({
  spec: z.object({
    type: maybe(z.string()),
    selector: strings,
    ports: maybe(z.array(servicePort)),
    publishNotReadyAddresses: maybe(z.boolean()),
  }),
});

export type Service = z.output<typeof serviceSchema>;
export type ServicePort = z.output<typeof servicePort>;

export function readService({ api }: ClusterClient, namespace: string, name: string): Promise<Service> {
  return api.get(objectPath('services', { namespace, name }), serviceSchema);
}

/** Empty if it selects nothing. An ExternalName is never followed, since a tenant could point it anywhere. */
export function labelSelectorOf({ type, selector = {} }: Service['spec']): string {
  const labels = type === 'ExternalName' ? [] : Object.entries(selector);
  return labels.map(([key, value]) => `${key}=${value}`).join(',');
}

/** The same, and fails with the reason if it selects nothing. */
export function selectorOf({ spec }: Service): string {
  const selector = labelSelectorOf(spec);
  if (selector) return selector;
  const cause = spec.type === 'ExternalName' ? 'it is an ExternalName, which is not followed' : 'it has no selector';
  throw new ProbeError('broken', cause, { code: 'service-selects-nothing' });
}

/** The TCP port with this name or number or, if none is given, the only one. */
export function portOf({ spec }: Service, wanted: string | number | undefined): ServicePort {
  const ports = (spec.ports ?? []).filter(({ protocol = 'TCP' }) => protocol === 'TCP');
  const [match, another] = ports.filter(({ name, port }) => wanted === undefined || wanted === name || wanted === port);
  if (match && !another) return match;
  const has = clip(listed(ports.map(({ name, port }) => (name ? `${name} (${port})` : String(port)))), 300) || 'none';
  const cause =
    wanted === undefined ? `it has not exactly one TCP port, but ${has}` : `it has no TCP port ${wanted}, but ${has}`;
  throw new ProbeError('broken', cause, { code: 'service-port-unclear' });
}

/** Where a Service's port leads in one pod. A pod that lacks the named port is not behind that port. */
export function targetPortIn({ spec }: Pod, { port, targetPort = port }: ServicePort): number | undefined {
  if (typeof targetPort === 'number') return targetPort;
  const containers = [...spec.containers, ...(spec.initContainers ?? [])];
  return containers.flatMap(({ ports = [] }) => ports).find(({ name }) => name === targetPort)?.containerPort;
}
