import * as z from 'zod';
import { maybe, objectName, strings } from './fields.ts';
import type { Pod } from './pods.ts';
import { serviceSchema } from './services.ts';

export const namedServiceSchema = z.object({
  metadata: z.object({ name: objectName, namespace: objectName, annotations: strings }),
  spec: serviceSchema.shape.spec,
});

export type NamedService = z.output<typeof namedServiceSchema>;

/** The name by which the apiserver, and most clients, ask for a Service. */
export function hostOf({ name, namespace }: { name: string; namespace: string }): string {
  return `${name}.${namespace}.svc`;
}

/** An ExternalName, and a Service without a selector, select nothing. */
export function selects({ spec }: NamedService, { metadata }: Pod): boolean {
  const wanted = spec.type === 'ExternalName' ? [] : Object.entries(spec.selector ?? {});
  return wanted.length > 0 && wanted.every(([key, value]) => metadata.labels?.[key] === value);
}

function serviceCaAnnotation({ metadata: { annotations } }: NamedService, key: string): string | undefined {
  return annotations?.[`service.beta.openshift.io/${key}`] || annotations?.[`service.alpha.openshift.io/${key}`];
}

/** The Secret that OpenShift's service CA keeps for this Service. */
export function serviceCaSecretOf(service: NamedService): string | undefined {
  return maybe(objectName).safeParse(serviceCaAnnotation(service, 'serving-cert-secret-name')).data;
}

export function serviceCaErrorOf(service: NamedService): string | undefined {
  return serviceCaAnnotation(service, 'serving-cert-generation-error');
}
