import { chooseNamespace } from '../../discover/chosen-namespaces.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { renewerOf } from '../../discover/renewals.ts';
import { podWorkload } from '../../discover/tenant-pods.ts';
import {
  type PlannedCertificate,
  type PlannedHolder,
  type Replica,
  SERVING_DEFAULTS,
} from '../../discover/workload.ts';
import { leadsTo } from '../../input/signatures.ts';
import { isTrue } from '../../kube/resources/fields.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { fromSource } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import { command, type Remedies, type Remedy } from '../../model/remedy.ts';
import { distinct } from '../../model/text.ts';
import { DAY, MINUTE } from '../../model/time.ts';
import type { StoredBundle } from '../../model/trust.ts';
import { AREA } from './facts.ts';
import { directRouteTo, holderOf, restartOf, workloadOf } from './holders.ts';
import { type IstioCa, readIstioCa } from './istio-ca.ts';
import { type CopyScope, ISTIO_ROOTS_KEY, rootCopies, rootsNameOf } from './istio-copies.ts';
import { type MeshPods, signerPods } from './list-pods.ts';
import type { Mesh } from './mesh.ts';
import type { IstioPod } from './pods.ts';
import { asStoredBundle, type Roots, readRoots, rootCertificate } from './roots.ts';
import { variableOf } from './settings.ts';

const USUAL_NAMESPACES = ['istio-system', 'aks-istio-system'] as const;

/** One mesh for each namespace with an istiod. A pod belongs to the one that it names, or else to the main one. */
export function findIstio(context: ConnectedContext, pods: MeshPods): Promise<Mesh>[] {
  const all = pods.items.filter((pod) => pod.kind !== 'linkerd');
  if (all.length === 0) return [];
  const claiming = distinct(all.flatMap(({ signer, metadata }) => (signer ? metadata.namespace : [])));
  const named = groupBy(all, ({ controlPlane }) => controlPlane);
  const [mostNamed] = claiming.toSorted((a, b) => (named.get(b)?.length ?? 0) - (named.get(a)?.length ?? 0));
  // The pods of a remote cluster have no istiod beside them, and one that a tenant runs is not theirs.
  const withoutIstiod = USUAL_NAMESPACES.filter((namespace) => named.has(namespace));
  const choice = { key: 'istio', claiming: [...claiming, ...withoutIstiod], named: USUAL_NAMESPACES };
  const main = chooseNamespace(context, { ...choice, otherwise: mostNamed }) ?? USUAL_NAMESPACES[0];
  const controlPlaneOf = ({ signer, metadata, controlPlane = main }: IstioPod): string => {
    if (signer) return metadata.namespace;
    return claiming.includes(controlPlane) ? controlPlane : main;
  };
  const withPods = new Set(all.map(({ metadata }) => metadata.namespace));
  return [...groupBy(all, controlPlaneOf)].map(([namespace, members]) =>
    meshIn(context, pods, members, {
      namespace,
      istiods: members.flatMap(({ signer }) => signer ?? []),
      inUse: new Set(members.map(({ metadata }) => metadata.namespace)),
      isDefaultFor: (other) => namespace === main && !withPods.has(other),
    }),
  );
}

async function meshIn(
  context: ConnectedContext,
  pods: MeshPods,
  members: readonly IstioPod[],
  scope: CopyScope,
): Promise<Mesh> {
  const { namespace, istiods } = scope;
  const [istiod] = istiods;
  const dependsOn = pods.dependsOn(namespace);
  const [roots, ca] = await Promise.all([
    readRoots(context, { namespace, name: rootsNameOf(istiod), key: ISTIO_ROOTS_KEY }),
    istiod ? readIstioCa(context, namespace, istiod) : ({ kind: 'other' } as const),
  ]);
  const remedies = { ...caRemedies(ca, roots, members), 'renew-root': REPLACE_ROOT };
  const isOwn = ca.kind === 'own';
  const signing: PlannedCertificate = {
    ...SERVING_DEFAULTS,
    name: `${namespace}/istiod-ca`,
    usage: 'signing',
    expected: isOwn ? fromSource(ca.source) : { from: 'none' },
    renewer: isOwn ? await renewerOf(context, ca.secret, { inUse: true, dependsOn }) : { kind: 'unknown' },
    trust: roots.read,
    serverNames: [`istiod.${namespace}.svc`],
    issues: { life: DAY, holders: holdersAmong(context, pods, members, scope) },
    dependsOn,
    remedies,
  };
  const component = `${namespace}/istiod:${XDS_PORT}`;
  const signers = signerPods(context, pods, namespace, members, 'app=istiod');
  const { replicas, listAgain, ...workload } = podWorkload(context, component, signers, xdsPortOf);
  const published = asStoredBundle(roots);
  const source = (isOwn && ca.roots) || published;
  const { copies, dependsOn: listed } = await rootCopies(context, roots, scope);
  return {
    workload: {
      ...workload,
      namespace,
      replicas: replicas.map(speakingGrpc),
      listAgain: listAgain && (async () => (await listAgain()).map(speakingGrpc)),
      certificates: [signing, rootCertificate(roots, dependsOn, [REPLACE_ROOT])],
      remedies,
    },
    bundle: {
      id: `${AREA}/${roots.location}`,
      name: `${roots.name} in namespaces`,
      component,
      area: AREA,
      source,
      copies: [
        ...copies.filter(({ location }) => location !== source.location),
        ...(isOwn ? rootsInIstiods(members, source, source === published) : []),
      ],
      copiesFoundBy: 'list',
      signingCertificate: `${AREA}/${signing.name}`,
      dependsOn: [...dependsOn, ...listed],
      remedy: copyRemedy(ca, members),
    },
  };
}

/** The leader publishes its roots only once it has been elected. */
const TIME_TO_PUBLISH = 5 * MINUTE;

/** An istiod hands its own roots to each proxy that it signs for. Without ISTIO_MULTIROOT_MESH it reads them only at start. */
function rootsInIstiods(
  members: readonly IstioPod[],
  { certificates }: StoredBundle,
  isPublished: boolean,
): StoredBundle[] {
  const readers = members.filter(({ signer }) => signer && !isTrue(variableOf(signer, 'ISTIO_MULTIROOT_MESH')));
  return [...groupBy(readers, workloadOf)].flatMap(([location, own]): StoredBundle[] => {
    const starts = own
      .flatMap(({ signer }) => signer?.status?.containerStatuses ?? [])
      .flatMap(({ state }) => state?.running?.startedAt ?? []);
    if (starts.length === 0 || !certificates.value) return [];
    const readAt = Math.min(...starts) + (isPublished ? TIME_TO_PUBLISH : 0);
    return [{ location, namespace: own[0].metadata.namespace, certificates, readAt, update: restartOf(own[0]) }];
  });
}

const XDS_PORT = 15012;

function xdsPortOf({ spec }: Pod): number {
  return (
    spec.containers.flatMap(({ ports = [] }) => ports).find(({ name }) => name === 'tls-xds')?.containerPort ?? XDS_PORT
  );
}

/** A gRPC server logs a handshake that does not offer HTTP/2. */
const speakingGrpc = (replica: Replica): Replica => ({ ...replica, protocols: ['h2'] });

/** In PERMISSIVE mode a sidecar passes any other handshake on to the application. */
const SIDECAR_PROTOCOLS = ['istio-peer-exchange', 'istio', 'istio-http/1.1'];

/** Port-forward would go round the proxy, so only a direct route shows a leaf. */
function holdersAmong(
  context: ConnectedContext,
  pods: MeshPods,
  members: readonly IstioPod[],
  { namespace, istiods: [istiod] }: CopyScope,
): PlannedHolder[] {
  const trusted = (variableOf(istiod, 'CA_TRUSTED_NODE_ACCOUNTS') ?? namespace)
    .split(',')
    .map((each) => each.split('/')[0]);
  const ztunnels = members.filter(({ kind, metadata }) => kind === 'ztunnel' && trusted.includes(metadata.namespace));
  const oldestLast = ztunnels.sort((a, b) => (b.startedAt ?? 0) - (a.startedAt ?? 0));
  const ztunnelOn = new Map(oldestLast.map((ztunnel) => [ztunnel.node, ztunnel]));
  return members.flatMap((pod) => {
    const { kind, port, node } = pod;
    const keptIn = kind === 'ambient' ? (ztunnelOn.get(node) ?? pod) : pod;
    if (kind === 'istiod' || kind === 'ztunnel') return [];
    const protocols = kind === 'ambient' ? ['h2'] : SIDECAR_PROTOCOLS;
    const handshake =
      port === undefined ? undefined : () => ({ protocols, routes: [directRouteTo(context, pod, port)] });
    return holderOf(pods, pod, { roots: 'with-leaf', keptIn, handshake });
  });
}

const REPLACE_ROOT =
  "Rotate the root in three steps: publish a new one beside it, give istiod a CA of the new root, and then take the old root out. rotawatch ca says when each step is done. A root that istiod made itself should have been extended by it, so read istiod's log first.";

const IGNORES_ROOTS =
  'While it runs, istiod ignores a Secret whose roots have changed, unless ISTIO_MULTIROOT_MESH is on and roots were only added or only removed. It never loads a Secret that was made after it started.';

function readLog(members: readonly IstioPod[], pod?: string): Remedy {
  const { namespace, name } = members.find(({ signer }) => signer)?.metadata ?? {};
  return namespace && name ? [command`kubectl -n ${namespace} logs ${pod ?? name} -c discovery --tail=200`] : [];
}

/** Each revision has a Deployment of its own. */
function restartIstiods(members: readonly IstioPod[]): Remedy {
  const each = members.filter(({ signer }) => signer).map(restartOf);
  return [...new Map(each.map((remedy) => [JSON.stringify(remedy), remedy])).values()].slice(0, 4).flat();
}

function caRemedies(ca: IstioCa, roots: Roots, members: readonly IstioPod[]): Remedies {
  if (ca.kind === 'other')
    return { renew: "Renew the CA that issued istiod's own certificate, and then that certificate." };
  const { location, chain } = ca.source;
  const [published, stored] = [roots.read.value?.certificates, ca.roots?.certificates.value];
  const isPublished = (root: { sha256: string }): boolean =>
    published?.some(({ sha256 }) => sha256 === root.sha256) ?? true;
  const changesRoot = chain.value && published && !leadsTo(chain.value, published) && !stored?.every(isPublished);
  const restart = changesRoot
    ? [
        `Do not restart istiod yet: the CA in ${location} is of a root that the workloads do not trust, and they would refuse each other. Put back the former CA with both roots, and rotate in three steps. rotawatch ca says when each is done.`,
      ]
    : [
        'If the Secret is sound, and its CA is of a root that the workloads trust, restart istiod:',
        ...restartIstiods(members),
      ];
  const secret = chain.value ? `the Secret ${location}` : `istiod's Secret, which is usually ${location}`;
  return {
    renew: `Put a new CA of the same root in ${secret}, and istiod loads it without a restart. If it is the root that ends: ${REPLACE_ROOT}`,
    reload: ({ replicas: [first] }) => [
      `${IGNORES_ROOTS} Its log says which:`,
      ...readLog(members, first?.name),
      ...restart,
    ],
  };
}

function copyRemedy(ca: IstioCa, members: readonly IstioPod[]): Remedy {
  if (ca.kind === 'other')
    return ['The istiod of another cluster, or an agent such as istio-csr, writes these copies. Read its log.'];
  return [
    `The leading istiod writes these copies. ${IGNORES_ROOTS} Read its log:`,
    ...readLog(members),
    'If the Secret is sound, restart istiod:',
    ...restartIstiods(members),
  ];
}
