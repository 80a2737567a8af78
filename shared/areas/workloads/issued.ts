import type { ConnectedContext } from '../../discover/context.ts';
import { reloadRemedy } from '../../discover/pod-remedies.ts';
import { renewerOf } from '../../discover/renewals.ts';
import { sourceOf } from '../../discover/secret-source.ts';
import { neverUpdatedIn } from '../../discover/tenant-pods.ts';
import { optOutProbe, optsOut } from '../../discover/tenants.ts';
import { SERVING_DEFAULTS, type Workload } from '../../discover/workload.ts';
import { isIgnored } from '../../kube/resources/fields.ts';
import { selects } from '../../kube/resources/named-services.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { mountsBehind, secretMountsOf } from '../../kube/resources/secret-mounts.ts';
import { asOtherSources, type Binding, DECLARED, fromSource, hasOtherKeyFamily } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import type { NotAsked, StoredChain } from '../../model/observation.ts';
import type { Renewer } from '../../model/renewer.ts';
import { counted, distinct } from '../../model/text.ts';
import type { IssuedSecret } from './issued-secrets.ts';
import { AREA } from './names.ts';
import { type Namespace, notCovered, recordUnknownPort } from './namespace.ts';
import { serverTrustOf } from './server-trust.ts';
import { socketWorkload } from './socket-workload.ts';
import type { Socket } from './sockets.ts';

interface FollowedSecret extends IssuedSecret {
  mountedBy: Pod[];
  sockets: Socket[];
  source: StoredChain;
  renewer: Renewer;
}

/** Follows the Secrets that cert-manager or OpenShift's service CA keeps to their sockets. */
export async function followIssued(
  context: ConnectedContext,
  namespace: Namespace,
  socketsOf: ReadonlyMap<IssuedSecret, Socket[]>,
  atOtherAreas: ReadonlySet<string>,
): Promise<Workload[]> {
  const { pods, issued, dependsOn } = namespace;
  const mounting = new Map(issued.map(({ name }) => [name, new Set<Pod>()]));
  for (const pod of pods.value ?? []) for (const { secret } of secretMountsOf(pod)) mounting.get(secret)?.add(pod);
  const secrets = await Promise.all(
    [...socketsOf].map(async ([secret, sockets]): Promise<FollowedSecret> => {
      const key = { namespace: namespace.name, name: secret.name };
      const mountedBy = [...(mounting.get(secret.name) ?? [])];
      const renewer = await renewerOf(context, key, { inUse: mountedBy.length + sockets.length > 0, dependsOn });
      return { ...secret, mountedBy, sockets, renewer, source: await sourceOf(context, key, AREA) };
    }),
  );
  const byName = new Map(secrets.map((secret) => [secret.name, secret]));
  const claims = secrets.flatMap(({ name, sockets }) => sockets.map((socket) => ({ name, socket })));
  const others = { byName, atOtherAreas, claims: groupBy(claims, ({ socket }) => socket) };
  return Promise.all(secrets.flatMap((secret) => follow(context, namespace, secret, others)));
}

interface Neighbours {
  byName: ReadonlyMap<string, FollowedSecret>;
  /** The Secrets that are followed to each socket. */
  claims: ReadonlyMap<Socket, { name: string }[]>;
  /** The Secrets that are mounted behind a socket of another area. */
  atOtherAreas: ReadonlySet<string>;
}

const MOST_PORTS = 4;
const MOST_OTHER_SOURCES = 8;

/** One workload for each pod's first TLS port, and one more for each further port, which can be another server. */
function follow(
  context: ConnectedContext,
  found: Namespace,
  secret: FollowedSecret,
  others: Neighbours,
): Promise<Workload>[] {
  const { name: namespace, pods } = found;
  const { mountedBy, sockets, renewer, source } = secret;
  const name = `${namespace}/${secret.name}`;
  const ofPods = [...groupBy(sockets, ({ pod }) => pod).values()].map((own) => inOrderOfNames(secret, own));
  const serving = ofPods.flatMap(([first]) => first?.pod ?? []);
  const isDialled = serving.length > 0;
  const services = isDialled
    ? [...secret.services, ...found.services].filter(({ metadata }) => !isIgnored(metadata))
    : [];
  const service = services.find((each) => serving.some((pod) => selects(each, pod)));
  const firstComponent = service ? `${namespace}/${service.metadata.name}` : name;
  const isMounted = mountedBy.filter(({ metadata }) => !optsOut(context, 'Pod', { ...metadata, namespace })).length > 0;
  // Pods that are dialled have probes of their own.
  const undialled = isDialled ? [] : mountedBy.map(({ metadata }) => optOutProbe('Pod', { ...metadata, namespace }));
  const dependsOn = [...found.dependsOn, secret.optOutProbe, ...undialled];
  const notAsked = isDialled ? undefined : whyNotAsked(context, found, secret, isMounted, others);
  // A pod with an RSA and an ECDSA certificate for one name may give either. So may one that two Certificates name.
  const alsoClaiming = sockets.flatMap((socket) => others.claims.get(socket)?.map((each) => each.name) ?? []);
  const alsoMounted = serving.flatMap((pod) => secretMountsOf(pod).map((mount) => mount.secret));
  const otherChains = distinct([...alsoClaiming, ...alsoMounted]).flatMap((other) =>
    other === secret.name ? [] : (others.byName.get(other)?.source ?? []),
  );
  const otherSources = asOtherSources(otherChains).slice(0, MOST_OTHER_SOURCES);
  const expected = fromSource(source);

  const further = [
    ...groupBy(
      ofPods.flatMap((own) => own.slice(1)),
      ({ port }) => port,
    ),
  ];
  const leftOut = further.splice(MOST_PORTS - 1);
  if (leftOut.length > 0) {
    const label = `${counted(leftOut.length, 'further port')} of the pods that mount ${name}`;
    const cause = `at most ${MOST_PORTS} ports are dialled for one Secret: list the others under endpoints`;
    notCovered(context, namespace, { name: `ports/${name}`, label, cause });
  }
  const groups = [
    { suffix: '', own: ofPods.flatMap((own) => own.slice(0, 1)) },
    ...further.map(([port, own]) => ({ suffix: `:${port}`, own })),
  ];
  return groups.map(async ({ suffix, own }): Promise<Workload> => {
    const neverUpdated = neverUpdatedIn(own, secret.name);
    const remedies = { renew: secret.renew, reload: reloadRemedy(namespace, serving, neverUpdated) };
    // Where no handshake can tell, a mount is taken to be a use. A pod with an expired certificate is often not ready.
    const isDeclared = isDialled ? own.every(({ annotated }) => annotated?.name === secret.name) : isMounted;
    const binding: Binding = isDeclared
      ? { ...DECLARED, neverUpdated }
      : { kind: 'inferred', from: 'mount', neverUpdated, otherSources };
    const policy = own[0]?.policy;
    const serverNames = isDialled ? [policy?.hostname ?? secret.serverName] : [];
    const planned = {
      ...SERVING_DEFAULTS,
      name: name + suffix,
      expected,
      binding,
      renewer,
      serverNames,
      notAsked,
      dependsOn,
      remedies,
    };
    // Another area knows better what the clients of its sockets trust.
    const isInUse = isDialled ? own.some((socket) => !found.askedElsewhere.has(socket)) : isMounted && !secret.isCa;
    const trust = isInUse ? await serverTrustOf(context, planned, { services: secret.services, policy }) : {};
    return {
      ...socketWorkload(context, firstComponent + suffix, pods, own),
      bothKeyFamilies: !own[0]?.starttls && hasOtherKeyFamily(planned),
      remedies,
      certificates: [{ ...planned, ...trust }],
    };
  });
}

/** A pod's first socket has the Secret's name: one that mounts it, in the order of the certificate's Services. */
function inOrderOfNames({ name, services }: IssuedSecret, sockets: readonly Socket[]): Socket[] {
  if (sockets.length < 2) return [...sockets];
  const lacksMount = ({ pod, port }: Socket): number =>
    Number(!mountsBehind(pod, port).some(({ secret }) => secret === name));
  const place = ({ addresses }: Socket): number =>
    services.findIndex(({ metadata }) => addresses.some(({ service }) => service.metadata.name === metadata.name));
  return sockets.toSorted((a, b) => lacksMount(a) - lacksMount(b) || place(a) - place(b));
}

/** Nothing if no socket is missing: it is not for a server, or another area has its server. */
function whyNotAsked(
  context: ConnectedContext,
  { name: namespace, isComplete, otherAreas }: Namespace,
  { name, forServers, forAnyService, mountedBy, services, source }: FollowedSecret,
  isMounted: boolean,
  { atOtherAreas }: Neighbours,
): NotAsked | undefined {
  const hasOptedOut =
    (mountedBy.length > 0 && !isMounted) ||
    (services.length > 0 && services.every(({ metadata }) => isIgnored(metadata)));
  const isElsewhere = otherAreas.hasSecret(source.location) && (!isMounted || atOtherAreas.has(name));
  if (!forServers || hasOptedOut || isElsewhere || !(isMounted || isComplete)) return undefined;
  const mayBeAtEdge = forAnyService && !context.discoverers.some(({ area }) => area === 'ingress');
  const unmounted = mayBeAtEdge ? 'ingress-off' : 'unmounted';
  return recordUnknownPort(context, namespace, `${namespace}/${name}`, isMounted ? 'mounted' : unmounted);
}
