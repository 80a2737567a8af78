import type { NamespaceChoice } from '../../discover/chosen-namespaces.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { allOfKind, listTenantObjects } from '../../discover/tenants.ts';
import { type ControllerClass, classSchema } from '../../kube/resources/ingresses.ts';
import type { ProbeId } from '../../model/probe.ts';
import { IN_AREA, type InArea } from './claim.ts';

export interface Classes {
  all: ControllerClass[];
  named(name: string): ControllerClass;
  dependsOn: ProbeId[];
}

/** What a class says of where its controller runs. Only administrators write classes. */
export function evidenceOf(wanted: ControllerClass): Pick<NamespaceChoice, 'key' | 'named'> {
  const { name, controller, annotations, parametersNamespace } = wanted;
  return {
    key: controller && `${controller} ${name}`,
    named: [annotations?.['meta.helm.sh/release-namespace'], parametersNamespace],
  };
}

export async function listClasses(
  context: ConnectedContext,
  type: 'IngressClass' | 'GatewayClass',
  group: string,
  inArea: InArea = IN_AREA,
): Promise<Classes> {
  const list = { ...inArea, ...allOfKind(type, group), schema: classSchema, mayBeAbsent: true, unfiltered: true };
  const { items, dependsOn } = await context.once(`${inArea.area}/classes/${type}`, () =>
    listTenantObjects(context, { ...list, sharedAs: type }),
  );
  return { all: items, named: (name) => items.find((each) => each.name === name) ?? { name }, dependsOn: dependsOn() };
}
