import { listStaticPods } from '../../areas/control-plane/replicas.ts';
import { acceptLines } from '../../config/accept-text.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import type { Action } from '../../kube/permission.ts';
import { APISERVER } from '../../model/cluster.ts';
import { listed } from '../../model/text.ts';
import { acceptsWhole } from './accepted.ts';

/** The components that only a port-forward reaches, where none is allowed and the configuration does not do without. */
export async function componentsOnLoopback(context: ConnectedContext, allowed: readonly Action[]): Promise<string[]> {
  const forwards = allowed.filter(({ resource }) => resource === 'pods/portforward');
  const found = context.profile.components
    .filter(({ pods }) => !forwards.some(({ namespace }) => namespace === undefined || namespace === pods?.namespace))
    .filter(({ name }) => name !== APISERVER && !acceptsWhole(context, { area: 'control-plane', component: name }))
    .map(async (component) => {
      const pods = (await listStaticPods(context, component))?.value ?? [];
      return pods.length > 0 && pods.every(({ boundToLoopback }) => boundToLoopback) ? [component.name] : [];
    });
  return (await Promise.all(found)).flat();
}

/** The two ways by which such a cluster stops being unknown. */
export function loopbackChoice(components: readonly string[]): string[] {
  const parts = components.map((component) => ({ area: 'control-plane', component }) as const);
  return [
    `Only port-forward reaches ${listed(components)}, bound to loopback, so check will say UNKNOWN.`,
    'Either run this again with --port-forward, or do without by adding this to the configuration:',
    ...acceptLines(parts, 'it is bound to loopback'),
  ];
}
