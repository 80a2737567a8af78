import { READING_ALL_PODS } from '../../discover/all-pods.ts';
import { CERT_MANAGER_PERMISSIONS } from '../../discover/cert-manager.ts';
import { type ConnectedContext, isConnected } from '../../discover/context.ts';
import { OPT_INS } from '../../discover/opt-ins.ts';
import { READ } from '../../discover/permissions.ts';
import { isExcluded, namespaceFilter } from '../../discover/tenants.ts';
import type { Discovered, Discoverer } from '../../discover/workload.ts';
import { listAll } from '../../kube/namespaced-list.ts';
import type { Permission } from '../../kube/permission.ts';
import { objectName } from '../../kube/resources/fields.ts';
import { type Pod, podSchema } from '../../kube/resources/pods.ts';
import { distinct } from '../../model/text.ts';
import { outcomeOf } from '../../net/failure.ts';
import { AREA } from './facts.ts';
import { findIstio } from './istio.ts';
import { ISTIO_ROOTS, MESH_CONFIG, meshConfigNameOf, rootsNameOf } from './istio-copies.ts';
import { findLinkerd, LINKERD_ROOTS } from './linkerd.ts';
import { listMeshPods } from './list-pods.ts';
import { ROOT_RULES } from './roots.ts';

/** The roots and the signing CAs of Linkerd and Istio. */
export const meshes: Discoverer = {
  name: AREA,
  area: AREA,
  kind: 'untrusted',
  discover: async (context) => (isConnected(context) ? discover(context) : { workloads: [] }),
  permissions: () => permissionsFor([]),
  async permissionsIn({ cluster }) {
    // Without this list the usual names still work, so its failure must not keep a manifest from being made.
    const path = '/api/v1/pods?labelSelector=app%3Distiod';
    return permissionsFor((await outcomeOf(listAll(cluster.api, path, podSchema))).value ?? []);
  },
};

async function discover(context: ConnectedContext): Promise<Discovered> {
  const pods = await listMeshPods(context);
  const found = await Promise.all([...findLinkerd(context, pods), ...findIstio(context, pods)]);
  const isWanted = found.length > 0 ? await namespaceFilter(context) : () => true;
  return {
    workloads: found.flatMap(({ workload }) => (isExcluded(context, isWanted, workload.namespace) ? [] : workload)),
    signals: Promise.resolve({ bundles: found.map(({ bundle }) => bundle) }),
  };
}

/** A tenant can run a pod that looks like istiod, so only a name that says what it is for is granted. */
const PLAUSIBLE_NAME = { roots: /root|trust|ca-|-ca/, meshConfig: /^istio(-[-a-z0-9]+)?$/ };

function permissionsFor(istiods: readonly Pod[]): Permission[] {
  const namesOf = (usual: string, nameOf: (istiod: Pod) => string, plausible: RegExp): string[] =>
    distinct([
      usual,
      ...istiods.map(nameOf).filter((name) => objectName.safeParse(name).success && plausible.test(name)),
    ]);
  const byName = { ...READ, resource: 'configmaps', exposes: 'public CA certificates', rules: ROOT_RULES };
  return [
    READING_ALL_PODS,
    { ...byName, names: [LINKERD_ROOTS], purpose: "read Linkerd's trust anchors" },
    {
      ...byName,
      // RBAC allows a list by name only if the list selects that name.
      verbs: ['get', 'list'],
      names: [ISTIO_ROOTS],
      purpose: "follow Istio's roots to their copy in each namespace",
    },
    ...renamedRoots(namesOf(ISTIO_ROOTS, rootsNameOf, PLAUSIBLE_NAME.roots).filter((name) => name !== ISTIO_ROOTS)),
    {
      ...byName,
      tier: 'further-kinds',
      names: namesOf(MESH_CONFIG, meshConfigNameOf, PLAUSIBLE_NAME.meshConfig),
      purpose: 'know in which namespaces istiod keeps a copy of its roots',
      exposes: "Istio's mesh configuration",
      rules: ['trust-not-reflected'],
    },
    ...CERT_MANAGER_PERMISSIONS,
    OPT_INS['secrets-in'],
    OPT_INS['port-forward-in'],
  ];
}

/** Where Istio's roots have another name than the usual one. */
export function renamedRoots(names: string[]): Permission[] {
  const purpose = "follow Istio's roots, under the name that istiod gives them";
  const use = { tier: 'further-kinds', purpose, exposes: 'public CA certificates', rules: ROOT_RULES } as const;
  return names.length > 0 ? [{ ...READ, ...use, verbs: ['get', 'list'], resource: 'configmaps', names }] : [];
}
