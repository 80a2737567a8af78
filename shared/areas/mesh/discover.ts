import { READING_ALL_PODS } from '../../discover/all-pods.ts';
import { CERT_MANAGER_PERMISSIONS } from '../../discover/cert-manager.ts';
import { type ConnectedContext, isConnected, recordGap } from '../../discover/context.ts';
import { OPT_INS } from '../../discover/opt-ins.ts';
import { READ } from '../../discover/permissions.ts';
import { isExcluded, namespaceFilter, optsOut } from '../../discover/tenants.ts';
import type { Discovered, Discoverer } from '../../discover/workload.ts';
import { listAll } from '../../kube/namespaced-list.ts';
import type { Permission } from '../../kube/permission.ts';
import { isObjectName } from '../../kube/resources/fields.ts';
import { type Pod, podSchema } from '../../kube/resources/pods.ts';
import { distinct } from '../../model/text.ts';
import { outcomeOf } from '../../net/failure.ts';
import { AREA } from './facts.ts';
import { findIstio } from './istio.ts';
import { ISTIO_ROOTS, MESH_CONFIG, meshConfigNameOf, rootsNameOf } from './istio-copies.ts';
import { findLinkerd, LINKERD_ROOTS } from './linkerd.ts';
import { listMeshPods, type MeshPods } from './list-pods.ts';
import type { Mesh } from './mesh.ts';
import type { MeshPod } from './pods.ts';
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
  if (context.occasion === 'gate') return discoverForGate(context);
  const all = await listMeshPods(context);
  // A pod that signs is recorded as a replica that was skipped.
  const items = all.items.filter(({ metadata, signer }) => signer || !optsOut(context, 'Pod', metadata));
  const found = await findMeshes(context, { ...all, items });
  const isWanted = found.length > 0 ? await namespaceFilter(context) : () => true;
  const followed = found.filter(({ workload: { namespace } }) => {
    if (!isExcluded(context, isWanted, namespace)) return true;
    const label = `the root and the signing CA of the mesh in ${namespace}`;
    const cause = 'the setting namespaces leaves that namespace out, and not the pods of the mesh';
    recordGap(context, { name: `mesh-left-out/${namespace}`, label, cause, area: AREA, rules: ROOT_RULES });
    return false;
  });
  return discovered(followed, found);
}

/** The next step of a rotation cuts a pod off whether it is in the check or not. Such a pod is counted, and is not dialled. */
async function discoverForGate(context: ConnectedContext): Promise<Discovered> {
  const { spec } = context;
  const everywhere = spec.namespaces ? { ...context, spec: { ...spec, namespaces: undefined } } : context;
  const [all, isWanted] = await Promise.all([listMeshPods(everywhere), namespaceFilter(context)]);
  const items = all.items.map((pod): MeshPod => {
    const isLeftOut = pod.state === 'ignored' || !isWanted(pod.metadata.namespace);
    return isLeftOut ? { ...pod, state: 'not-ready' } : pod;
  });
  const found = await findMeshes(everywhere, { ...all, items });
  return discovered(found, found);
}

function findMeshes(context: ConnectedContext, pods: MeshPods): Promise<Mesh[]> {
  return Promise.all([...findLinkerd(context, pods), ...findIstio(context, pods)]);
}

function discovered(followed: readonly Mesh[], all: readonly Mesh[]): Discovered {
  const bundles = all.map(({ bundle }) => bundle);
  return { workloads: followed.map(({ workload }) => workload), signals: Promise.resolve({ bundles }) };
}

/** A tenant can run a pod that looks like istiod, so only a name that says what it is for is granted. */
const PLAUSIBLE_NAME = { roots: /root|trust|ca-|-ca/, meshConfig: /^istio(-[-a-z0-9]+)?$/ };

function permissionsFor(istiods: readonly Pod[]): Permission[] {
  const namesOf = (nameOf: (istiod: Pod) => string, plausible: RegExp): string[] =>
    distinct(istiods.map(nameOf).filter((name) => isObjectName(name) && plausible.test(name)));
  const byName = { ...READ, resource: 'configmaps', exposes: 'public CA certificates', rules: ROOT_RULES };
  // RBAC allows a list by name only if the list selects that name.
  const ofIstio = {
    ...byName,
    verbs: ['get', 'list'],
    purpose: "follow Istio's roots to their copy in each namespace",
  };
  const renamed = namesOf(rootsNameOf, PLAUSIBLE_NAME.roots).filter((name) => name !== ISTIO_ROOTS);
  return [
    READING_ALL_PODS,
    { ...byName, names: [LINKERD_ROOTS], purpose: "read Linkerd's trust anchors" },
    { ...ofIstio, names: [ISTIO_ROOTS] },
    ...(renamed.length > 0 ? [{ ...ofIstio, tier: 'further-kinds' as const, names: renamed }] : []),
    {
      ...byName,
      tier: 'further-kinds',
      names: distinct([MESH_CONFIG, ...namesOf(meshConfigNameOf, PLAUSIBLE_NAME.meshConfig)]),
      purpose: 'know in which namespaces istiod keeps a copy of its roots',
      exposes: "Istio's mesh configuration",
      rules: ['trust-not-reflected'],
    },
    ...CERT_MANAGER_PERMISSIONS,
    OPT_INS['secrets-in'],
    OPT_INS['port-forward-in'],
  ];
}
