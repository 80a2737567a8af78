import * as z from 'zod';
import { groupBy } from '../../model/group.ts';
import { asObjectName, objectName, strings } from './fields.ts';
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

/** Gives the Services that select a pod, in the order given, without trying each of them. */
export function servicesSelecting<T extends NamedService>(services: readonly T[]): (pod: Pod) => T[] {
  const pairsIn = (labels: Record<string, string> = {}): string[] =>
    Object.entries(labels).map((pair) => pair.join('='));
  const uses = groupBy(
    services.flatMap(({ spec }) => pairsIn(spec.selector)),
    (pair) => pair,
  );
  const rarestPair = ({ spec }: T): string | undefined =>
    pairsIn(spec.selector).sort((a, b) => (uses.get(a)?.length ?? 0) - (uses.get(b)?.length ?? 0))[0];
  const byPair = groupBy(services.entries(), ([, service]) => rarestPair(service));
  return (pod) =>
    pairsIn(pod.metadata.labels)
      .flatMap((pair) => byPair.get(pair) ?? [])
      .filter(([, service]) => selects(service, pod))
      .sort(([a], [b]) => a - b)
      .map(([, service]) => service);
}

function serviceCaAnnotation({ metadata: { annotations } }: NamedService, key: string): string | undefined {
  return annotations?.[`service.beta.openshift.io/${key}`] || annotations?.[`service.alpha.openshift.io/${key}`];
}

/** The Secret that OpenShift's service CA keeps for this Service. */
export function serviceCaSecretOf(service: NamedService): string | undefined {
  return asObjectName(serviceCaAnnotation(service, 'serving-cert-secret-name'));
}

export function serviceCaErrorOf(service: NamedService): string | undefined {
  return serviceCaAnnotation(service, 'serving-cert-generation-error');
}
