import { chooseNamespace } from '../../discover/chosen-namespaces.ts';
import { FOLLOWING_BUNDLES } from '../../discover/config-map-bundles.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { listBundleMaps, mayList, storedIn } from '../../discover/namespace-copies.ts';
import { listingEverywhere } from '../../discover/permissions.ts';
import { listTenantObjects } from '../../discover/tenants.ts';
import type { Permission } from '../../kube/permission.ts';
import { casIn, type TrustManagerBundle, trustManagerBundleSchema } from '../../kube/resources/bundles.ts';
import { API_PROBE, type ProbeId } from '../../model/probe.ts';
import { command } from '../../model/remedy.ts';
import type { BundleObservation, StoredBundle } from '../../model/trust.ts';
import { AREA } from './names.ts';

const GROUP = 'trust.cert-manager.io';
const TARGET_LABEL = `${GROUP}/bundle`;
/** The default of trust-manager's one namespace for sources. */
const USUAL_NAMESPACE = 'cert-manager';

export const LISTING_BUNDLES: Permission = listingEverywhere(GROUP, 'bundles', {
  ...FOLLOWING_BUNDLES,
  exposes: "trust-manager's Bundles, with the passwords of their Java trust stores",
});

/** trust-manager's Bundles, with the ConfigMaps that it writes for them. */
export async function trustManagerBundles(context: ConnectedContext): Promise<BundleObservation[]> {
  if (!(await mayList(context, AREA, LISTING_BUNDLES, "trust-manager's Bundles"))) return [];
  const bundles = await listTenantObjects(context, {
    area: 'workloads',
    type: 'Bundle',
    label: "trust-manager's Bundles",
    path: `/apis/${GROUP}/v1alpha1/bundles`,
    schema: trustManagerBundleSchema,
    rules: FOLLOWING_BUNDLES.rules,
    mayBeAbsent: true,
    clusterScoped: true,
  });
  if (bundles.items.length === 0) return [];
  const targets = await listBundleMaps(context, { area: AREA, selector: { labelSelector: TARGET_LABEL } });
  const observe = async ({ metadata: { name }, spec }: TrustManagerBundle): Promise<BundleObservation | undefined> => {
    const key = spec.target?.configMap?.key;
    if (key === undefined) return undefined;
    const [probe = API_PROBE] = bundles.dependsOn();
    const parts = await Promise.all(spec.sources.map((source) => readSource(context, source, probe)));
    const read = parts.filter((part) => part !== undefined);
    const cas = new Map(read.flatMap(({ certificates }) => certificates.value ?? []).map((ca) => [ca.sha256, ca]));
    const certificates = { probe, value: [...cas.values()] };
    return {
      id: `trust-manager/${name}`,
      name,
      component: 'trust-manager',
      area: 'workloads',
      source: read.length > 0 ? { location: `Bundle ${name}`, certificates } : undefined,
      copies: targets.items
        .filter(({ metadata }) => metadata.name === name && metadata.labels?.[TARGET_LABEL] === name)
        .map((map) => storedIn(context, targets, map, [key])),
      copiesFoundBy: 'list',
      copiesMayKeep: read.length > 0 && read.length < parts.length,
      dependsOn: [probe, ...targets.dependsOn()],
      remedy: [
        'trust-manager writes this copy. See what it says of the Bundle, and read its log, in the namespace where it runs:',
        command`kubectl describe bundles.${GROUP} ${name}`,
        command`kubectl -n ${USUAL_NAMESPACE} logs deployment/trust-manager --tail=50`,
      ],
    };
  };
  return (await Promise.all(bundles.items.map(observe))).filter((bundle) => bundle !== undefined);
}

/** Nothing for a Secret, a selector or the default CAs, and where it is not clear which ConfigMap is meant. */
async function readSource(
  context: ConnectedContext,
  { inLine, configMap }: TrustManagerBundle['spec']['sources'][number],
  probe: ProbeId,
): Promise<Pick<StoredBundle, 'certificates'> | undefined> {
  if (inLine !== undefined) return { certificates: { probe, value: casIn(inLine) } };
  const { name, key } = configMap ?? {};
  if (name === undefined) return undefined;
  const named = await context.once(`bundle-source/${name}`, () =>
    listBundleMaps(context, {
      area: AREA,
      selector: { fieldSelector: `metadata.name=${name}` },
      keep: ({ metadata }) => metadata.labels?.[TARGET_LABEL] === undefined,
      unfiltered: true,
    }),
  );
  const claiming = named.items.map(({ metadata }) => metadata.namespace);
  const otherwise = claiming.length === 1 ? claiming[0] : undefined;
  const chosen = chooseNamespace(context, { key: `${GROUP} ${name}`, claiming, named: [USUAL_NAMESPACE], otherwise });
  const map = named.items.find(({ metadata }) => metadata.namespace === chosen);
  return map && storedIn(context, named, map, key === undefined ? Object.keys(map.data ?? {}) : [key]);
}
