import { type ConnectedContext, recordGap } from '../../discover/context.ts';
import { listBundleMaps, storedIn } from '../../discover/namespace-copies.ts';
import { isRefused } from '../../kube/access-review.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { readBundleMap } from '../../kube/resources/secrets.ts';
import type { ProbeId } from '../../model/probe.ts';
import { distinct } from '../../model/text.ts';
import type { StoredBundle } from '../../model/trust.ts';
import { outcomeOf } from '../../net/failure.ts';
import { AREA } from './facts.ts';
import { GRANTED_BY, type Roots } from './roots.ts';
import { variableOf } from './settings.ts';

export const ISTIO_ROOTS = 'istio-ca-root-cert';
export const ISTIO_ROOTS_KEY = 'root-cert.pem';
export const MESH_CONFIG = 'istio';

export const rootsNameOf = (istiod: Pod | undefined): string =>
  variableOf(istiod, 'PILOT_CA_CERT_CONFIGMAP') ?? ISTIO_ROOTS;

export function meshConfigNameOf(istiod: Pod): string {
  const revision = variableOf(istiod, 'REVISION') ?? 'default';
  return revision === 'default' ? MESH_CONFIG : `${MESH_CONFIG}-${revision}`;
}

/** istiod writes no copy there, and leaves one that an earlier release wrote. */
const NEVER_WRITTEN = ['kube-public', 'kube-node-lease', 'local-path-storage'];

export interface CopyScope {
  /** Of the control plane. */
  namespace: string;
  istiods: readonly Pod[];
  /** The namespaces that have a pod of this mesh. */
  inUse: ReadonlySet<string>;
  /** A namespace with no meshed pod is taken to be this mesh's, unless it has a pod of another. */
  isDefaultFor(namespace: string): boolean;
}

/** The copies that istiod should keep up to date. One that it was told to leave alone is none of them. */
export async function rootCopies(
  context: ConnectedContext,
  { name, read }: Roots,
  scope: CopyScope,
): Promise<{ copies: StoredBundle[]; dependsOn: ProbeId[] }> {
  if (read.failure?.kind === 'forbidden' || read.failure?.kind === 'absent') return { copies: [], dependsOn: [] };
  const query = { area: AREA, grantedBy: GRANTED_BY, selector: { fieldSelector: `metadata.name=${name}` } } as const;
  const listed = await context.once(`${AREA}/copies/${name}`, () => listBundleMaps(context, query));
  const all = listed.items.map((map) => storedIn(context, listed, map, [ISTIO_ROOTS_KEY]));
  const isInUse = ({ namespace = '' }: StoredBundle): boolean =>
    namespace === scope.namespace || scope.inUse.has(namespace);
  const unused = all.filter(
    (copy) =>
      !isInUse(copy) && scope.isDefaultFor(copy.namespace ?? '') && !NEVER_WRITTEN.includes(copy.namespace ?? ''),
  );
  const keyOf = (cas: readonly { sha256: string }[] = []): string => cas.map(({ sha256 }) => sha256).join();
  const differs = ({ certificates }: StoredBundle): boolean =>
    keyOf(certificates.value) !== keyOf(read.value?.certificates);
  const reach = unused.some(differs) ? await whereIstiodWrites(context, scope) : 'everywhere';
  if (reach === 'unknown') {
    const label = `the copies of ${name} in namespaces that have no meshed pod`;
    const cause =
      "some differ, and without Istio's mesh configuration it is not known whether istiod should write them";
    recordGap(context, {
      name: `copies/${name}`,
      label,
      cause,
      area: AREA,
      namespace: scope.namespace,
      grantedBy: GRANTED_BY,
    });
  }
  const takesAll = reach === 'everywhere';
  const copies = [...all.filter(isInUse), ...(takesAll ? unused : unused.filter((copy) => !differs(copy)))];
  return { copies, dependsOn: listed.dependsOn() };
}

const MOST_REVISIONS = 4;

/** One istiod with no `discoverySelectors` is enough to write everywhere. */
async function whereIstiodWrites(
  context: ConnectedContext,
  { namespace, istiods }: CopyScope,
): Promise<'everywhere' | 'where-selected' | 'unknown'> {
  const withOneConfig = istiods.filter((istiod) => !variableOf(istiod, 'SHARED_MESH_CONFIG'));
  const selections = await Promise.all(
    distinct(withOneConfig.map(meshConfigNameOf))
      .slice(0, MOST_REVISIONS)
      .map(async (name) => {
        if (await isRefused(context, { verb: 'get', group: '', resource: 'configmaps', namespace, name }))
          return undefined;
        const { value } = await outcomeOf(readBundleMap(context.cluster, { namespace, name }));
        return value && /\bdiscoverySelectors"?:(?!\s*(\[\s*\]|null))/.test(value.data?.mesh ?? '');
      }),
  );
  if (selections.includes(false)) return 'everywhere';
  return selections.length > 0 && selections.every(Boolean) ? 'where-selected' : 'unknown';
}
