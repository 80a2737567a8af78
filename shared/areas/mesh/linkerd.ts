import { type ConnectedContext, recordGap } from '../../discover/context.ts';
import { renewerOf } from '../../discover/renewals.ts';
import { routeByOptInPortForward } from '../../discover/routes.ts';
import { sourceOf } from '../../discover/secret-source.ts';
import { podWorkload } from '../../discover/tenant-pods.ts';
import { type PlannedCertificate, type PlannedHolder, SERVING_DEFAULTS } from '../../discover/workload.ts';
import { leadsTo } from '../../input/signatures.ts';
import { fromSource } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import type { StoredChain } from '../../model/observation.ts';
import { command, type Remedies } from '../../model/remedy.ts';
import { DAY } from '../../model/time.ts';
import { AREA } from './facts.ts';
import { directRouteTo, holderOf, restartOf } from './holders.ts';
import { anchorCopies, anchorsFinder } from './linkerd-anchors.ts';
import { type MeshPods, signerPods } from './list-pods.ts';
import type { Mesh } from './mesh.ts';
import type { LinkerdPod } from './pods.ts';
import { asStoredBundle, type Roots, readRoots, rootCertificate } from './roots.ts';
import { durationOr, flagOf, secretOfVolume } from './settings.ts';

export const LINKERD_ROOTS = 'linkerd-identity-trust-roots';
const USUAL_NAMESPACE = 'linkerd';

/** One mesh for each namespace with an identity service. A pod belongs to the one that it names. */
export function findLinkerd(context: ConnectedContext, pods: MeshPods): Promise<Mesh>[] {
  const all = pods.items.filter((pod) => pod.kind === 'linkerd');
  const withIdentity = new Set(all.flatMap(({ signer, metadata }) => (signer ? metadata.namespace : [])));
  const controlPlaneOf = ({ signer, metadata, controlPlane = USUAL_NAMESPACE }: LinkerdPod): string | undefined => {
    if (signer) return metadata.namespace;
    return controlPlane === USUAL_NAMESPACE || withIdentity.has(controlPlane) ? controlPlane : undefined;
  };
  return [...groupBy(all, controlPlaneOf)].flatMap(([namespace, members]) => {
    if (namespace !== undefined) return meshIn(context, pods, namespace, members);
    for (const [own] of groupBy(members, ({ metadata }) => metadata.namespace)) {
      const label = `the trust anchors and leaves of some pods in ${own}`;
      const cause = 'no identity service of Linkerd was found in the namespace that they name';
      recordGap(context, { name: `linkerd/${own}`, label, cause, area: AREA, namespace: own });
    }
    return [];
  });
}

async function meshIn(
  context: ConnectedContext,
  pods: MeshPods,
  namespace: string,
  members: readonly LinkerdPod[],
): Promise<Mesh> {
  const signers = signerPods(context, pods, namespace, members, 'linkerd.io/control-plane-component=identity');
  const first = members.find(({ signer }) => signer);
  const secret = { namespace, name: secretOfVolume(first?.signer, 'identity-issuer') ?? 'linkerd-identity-issuer' };
  const dependsOn = pods.dependsOn(namespace);
  const [roots, stored, renewer] = await Promise.all([
    readRoots(context, { namespace, name: LINKERD_ROOTS, key: 'ca-bundle.crt' }),
    sourceOf(context, secret, AREA),
    renewerOf(context, secret, { inUse: true, dependsOn }),
  ]);
  const source = withAnchorFault(stored, roots);
  const anchorsOf = anchorsFinder(context, pods, roots);
  const watched = members.filter(({ state }) => state !== 'ignored');
  const holders = watched.map((pod) => {
    // A pod that read the ConfigMap at start may still have an anchor that has left it.
    const inSpec = pod.anchors?.from === 'spec' ? anchorsOf(pod) : undefined;
    return holderOf(pods, pod, { roots: inSpec ?? 'unknown', keptIn: pod, handshake: handshakeWith(context, pod) });
  });
  const remedies = issuerRemedies(source.location, roots, first);
  const issuer: PlannedCertificate = {
    ...SERVING_DEFAULTS,
    name: source.location,
    usage: 'signing',
    expected: fromSource(source),
    renewer,
    trust: roots.read,
    serverNames: [first?.identity],
    issues: { life: durationOr(flagOf(first?.signer, 'identity-issuance-lifetime'), DAY), holders },
    dependsOn,
    remedies,
  };
  const component = `${namespace}/linkerd-identity`;
  const portIn = (): number | undefined => first?.port;
  const certificates = [issuer, rootCertificate(roots, dependsOn, REPLACE_ANCHOR)];
  return {
    workload: { ...podWorkload(context, component, signers, portIn), namespace, certificates, remedies },
    bundle: {
      id: `${AREA}/${roots.location}`,
      name: `${roots.location} in pods`,
      component,
      area: AREA,
      source: asStoredBundle(roots),
      copies: anchorCopies(context, pods, watched, roots, anchorsOf),
      copiesFoundBy: 'list',
      // An anchor that is left over harms nobody, and ca names those who keep it.
      copiesMayKeep: true,
      signingCertificate: `${AREA}/${issuer.name}`,
      dependsOn: pods.dependsOn(),
      remedy: ["A pod gets Linkerd's trust anchors only when it is created or started. Replace the pods:"],
    },
  };
}

/** The identity service refuses such an issuer, and exits if it starts with it. */
function withAnchorFault(source: StoredChain, { read }: Roots): StoredChain {
  const [chain, anchors] = [source.chain.value, read.value?.certificates];
  return chain && anchors && !leadsTo(chain, anchors) ? { ...source, fault: 'unanchored' } : source;
}

/** On its admin port a proxy shows its leaf to anyone who asks for its identity. Nothing is sent after the handshake. */
function handshakeWith(context: ConnectedContext, pod: LinkerdPod): PlannedHolder['handshake'] {
  const { identity, port, metadata } = pod;
  if (identity === undefined) return undefined;
  return () => ({
    host: identity,
    routes: [directRouteTo(context, pod, port), ...routeByOptInPortForward(context, metadata, port)],
  });
}

const REPLACE_ANCHOR = [
  "Rotate the trust anchor in three steps: add a new one to Linkerd's anchors and replace every meshed pod, give Linkerd an issuer of the new anchor, and then take the old anchor out. rotawatch ca says when each step is done.",
];

function issuerRemedies(secret: string, roots: Roots, identity: LinkerdPod | undefined): Remedies {
  const renew = `Put a new issuer and its key in the Secret ${secret}. It must be signed by an anchor that every meshed pod has. The identity service loads it without a restart, and its own leaf shows that within a day.`;
  const trust = `The identity service refuses an issuer that no anchor in ${roots.location} has signed, and exits if it starts with one, so leave it running. Put back an issuer of a present anchor. Or add the issuer's anchor there beside the present one, and replace every meshed pod before the identity service's.`;
  if (!identity) return { renew, trust, 'renew-root': REPLACE_ANCHOR };
  const { namespace } = identity.metadata;
  return {
    renew,
    trust,
    'renew-root': REPLACE_ANCHOR,
    reload: ({ replicas: [first] }) => [
      'The identity service skips an issuer that it cannot verify, and it reads the anchors only at start. Look for "Skipping issuer update" in its log:',
      command`kubectl -n ${namespace} logs ${first?.name ?? identity.metadata.name} -c identity --tail=200`,
      "If the issuer is sound and every meshed pod has the issuer's anchor, restart the identity service. With a faulty issuer it does not come back.",
      ...restartOf(identity),
    ],
  };
}
