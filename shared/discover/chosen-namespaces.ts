import type { ProbeContext } from './context.ts';

export interface NamespaceChoice {
  /** Under which the choice is remembered. It must not be a name that a tenant can make up. */
  key: string | undefined;
  /** Those that have an object which claims to be the wanted one. */
  claiming: readonly string[];
  /** Those that an administrator's object names, or that the controller uses by default. */
  named: readonly (string | undefined)[];
  /** The best guess where nothing else decides. */
  otherwise: string | undefined;
}

/**
 * Where a controller has its objects. Any tenant can imitate their names and labels, also on an old object. So a named
 * namespace counts first, and then the one that was chosen before.
 */
export function chooseNamespace(context: ProbeContext, choice: NamespaceChoice): string | undefined {
  const { key, claiming, named, otherwise } = choice;
  const { remembered, memory } = context;
  const before = key && remembered.chosenNamespaces?.[key];
  const chosen = [...named, before].find((each) => each && claiming.includes(each)) ?? otherwise;
  if (key && chosen) memory.chosenNamespaces = { ...memory.chosenNamespaces, [key]: chosen };
  return chosen;
}
