import * as z from 'zod';
import { instant, maybe, objectName, strings, text } from './fields.ts';
import { serviceSchema } from './services.ts';

export const namespacedMetadata = z.object({
  name: objectName,
  namespace: objectName,
  uid: maybe(text),
  generation: maybe(z.number()),
  creationTimestamp: instant,
  deletionTimestamp: instant,
  labels: strings,
  // kubectl keeps the whole object in one annotation, and that of a Route has its private key.
  annotations: strings.transform((all = {}) =>
    Object.fromEntries(Object.entries(all).filter(([key]) => !key.startsWith('kubectl.kubernetes.io/'))),
  ),
});

/** Only a controller can write these, which makes them better evidence than any label. */
const publishedStatus = maybe(
  z.object({
    loadBalancer: maybe(z.object({ ingress: maybe(z.array(z.object({ ip: maybe(text), hostname: maybe(text) }))) })),
  }),
);

export const ingressSchema = z.object({
  metadata: namespacedMetadata,
  spec: z.object({
    ingressClassName: maybe(text),
    tls: maybe(z.array(z.object({ hosts: maybe(z.array(text)), secretName: maybe(text) }))),
    rules: maybe(z.array(z.object({ host: maybe(text) }))),
  }),
  status: publishedStatus,
});

/** An IngressClass has `controller`, and a GatewayClass `controllerName`. */
export const classSchema = z
  .object({
    metadata: z.object({ name: text, labels: strings, annotations: strings }),
    spec: maybe(
      z.object({
        controller: maybe(text),
        controllerName: maybe(text),
        parameters: maybe(z.object({ apiGroup: maybe(text), name: text })),
        parametersRef: maybe(z.object({ namespace: maybe(text) })),
      }),
    ),
  })
  .transform(
    ({ metadata, spec }): ControllerClass => ({
      ...metadata,
      controller: spec?.controller ?? spec?.controllerName,
      parameters: spec?.parameters,
      parametersNamespace: spec?.parametersRef?.namespace,
    }),
  );

export const publishedServiceSchema = z.object({
  metadata: namespacedMetadata,
  spec: serviceSchema.shape.spec.extend({ clusterIP: maybe(text) }),
  status: publishedStatus,
});

export type Ingress = z.output<typeof ingressSchema>;
export type PublishedService = z.output<typeof publishedServiceSchema>;

/** An IngressClass or a GatewayClass. Only the name is known of a class that has no object. */
export interface ControllerClass {
  name: string;
  controller?: string;
  /** Of an IngressClass. */
  parameters?: { apiGroup?: string; name: string };
  parametersNamespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export function publishedAddresses({ status }: Ingress | PublishedService): string[] {
  return (status?.loadBalancer?.ingress ?? []).flatMap(({ ip, hostname }) => [ip || [], hostname || []].flat());
}
