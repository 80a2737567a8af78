import type { ConnectedContext } from '../../discover/context.ts';
import { listTenantObjects } from '../../discover/tenants.ts';
import { type ControllerClass, classSchema } from '../../kube/resources/ingresses.ts';
import type { ProbeId } from '../../model/probe.ts';
import { AREA, RULES } from './claim.ts';

export interface Classes {
  all: ControllerClass[];
  named(name: string): ControllerClass;
  dependsOn: ProbeId[];
}

export async function listClasses(
  context: ConnectedContext,
  type: 'IngressClass' | 'GatewayClass',
  group: string,
): Promise<Classes> {
  const { items, dependsOn } = await listTenantObjects(context, {
    area: AREA,
    type,
    label: `the ${type}es`,
    path: `/apis/${group}/v1/${type.toLowerCase()}es`,
    schema: classSchema,
    rules: RULES,
    mayBeAbsent: true,
    unfiltered: true,
  });
  return { all: items, named: (name) => items.find((each) => each.name === name) ?? { name }, dependsOn: dependsOn() };
}
