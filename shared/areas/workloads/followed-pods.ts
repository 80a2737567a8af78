import type { NamespacedPod } from '../../discover/all-pods.ts';
import type { PodNarrowing } from '../../discover/chosen-pods.ts';
import { digestOf } from '../../input/digest.ts';
import { podLabelOf } from '../../kube/pod-queries.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { secretMountsOf } from '../../kube/resources/secret-mounts.ts';
import { labelSelectorOf } from '../../kube/resources/services.ts';
import { groupBy } from '../../model/group.ts';
import { distinct } from '../../model/text.ts';
import { DAY, type Instant } from '../../model/time.ts';
import type { Declarations } from './declarations.ts';
import type { Namespace } from './namespace.ts';
import { EVERY_POD, type Label, labelOfService, labelOfWorkload } from './pod-labels.ts';

/** How the pods that can matter in a namespace are found without listing all of them. */
interface FollowedLabels {
  /** Digests of its Services and Certificates, and of the names of the pods that matter. */
  declared: string;
  pods: string;
  /** For the pods that its Services and Certificates may have. */
  ofDeclared: Label[];
  /** For the other pods that matter. */
  ofWorkloads: Label[];
  /** When each workload lost its last pod. It may come back, as one that is scaled to zero does. */
  goneAt: Record<Label, Instant>;
}

/** By namespace. Those with no Service, no Certificate and no label to follow are left out. */
export type FollowedPods = Record<string, FollowedLabels>;

/** For a namespace whose pods could not be read, or have too many labels. */
const ALL_FOLLOWED: FollowedLabels = { declared: '', pods: '', ofDeclared: [EVERY_POD], ofWorkloads: [], goneAt: {} };

/** Long enough for a workload that runs once a week. */
const FOLLOWED_WHEN_GONE = 8 * DAY;
/** So that no tenant can fill the state. */
const MOST_LABELS = 200;

/** `declaring` are the namespaces that have a Service or a Certificate. */
export function narrowingOf(
  followed: FollowedPods,
  declaring: readonly string[],
  declaredIn: (namespace: string) => Declarations,
): PodNarrowing<NamespacedPod> {
  const known = new Map(Object.entries(followed));
  const narrowed = new Map<string, FollowedLabels>();
  const whole: string[] = [];
  for (const namespace of new Set([...declaring, ...known.keys()])) {
    const own = known.get(namespace);
    const isUnchanged = own?.declared === digestOfDeclared(declaredIn(namespace));
    if (isUnchanged && !labelsIn(own).includes(EVERY_POD)) narrowed.set(namespace, own);
    else whole.push(namespace);
  }
  return {
    namespaces: whole,
    labels: [...narrowed].flatMap(([namespace, own]) =>
      labelsIn(own).map((label) => ({ ...podLabelOf(label), namespace })),
    ),
    // A pod that seems to be gone may only have other labels now, or a successor with other labels.
    widen(found) {
      const byNamespace = groupBy(found, ({ metadata }) => metadata.namespace);
      return [...narrowed].flatMap(([namespace, { pods }]) =>
        pods === digestOfNames(byNamespace.get(namespace) ?? []) ? [] : namespace,
      );
    },
  };
}

/** What one check has read. */
interface Reading {
  now: Instant;
  namespaces: readonly Namespace[];
  declaredIn(namespace: string): Declarations;
  /** Whether all pods of a namespace were looked at. */
  isWhole(namespace: string): boolean;
}

export function followedAfter(earlier: FollowedPods | undefined, reading: Reading): FollowedPods {
  const known = new Map(Object.entries(earlier ?? {}));
  const found = new Map(reading.namespaces.map((each) => [each.name, each]));
  const entries = distinct([...found.keys(), ...known.keys()]).flatMap((name) => {
    const namespace = found.get(name);
    if (namespace && !namespace.pods.value) return [[name, ALL_FOLLOWED]];
    const own = followedIn(name, namespace, known.get(name), reading);
    const { length } = labelsIn(own);
    return namespace || length > 0 ? [[name, length > MOST_LABELS ? ALL_FOLLOWED : own]] : [];
  });
  return Object.fromEntries(entries);
}

/** `namespace` is absent if it shows no sign of TLS now. */
function followedIn(
  name: string,
  namespace: Namespace | undefined,
  before: FollowedLabels | undefined,
  { now, declaredIn, isWhole }: Reading,
): FollowedLabels {
  const [declarations, pods] = [declaredIn(name), namespace?.pods.value ?? []];
  const ofDeclared = new Set(isWhole(name) ? labelsOfServices(declarations, pods) : before?.ofDeclared);
  if (namespace && awaitsPod(namespace)) ofDeclared.add(EVERY_POD);
  const ofWorkloads = distinct(pods.flatMap((pod) => labelOfWorkload(pod, ofDeclared) ?? []));
  const goneAt = { ...before?.goneAt, ...Object.fromEntries(before?.ofWorkloads.map((label) => [label, now]) ?? []) };
  const stillGone = Object.entries(goneAt).filter(
    ([label, at]) => !ofWorkloads.includes(label) && now - at < FOLLOWED_WHEN_GONE,
  );
  return {
    declared: digestOfDeclared(declarations),
    pods: digestOfNames(pods),
    ofDeclared: distinct(ofDeclared),
    ofWorkloads,
    goneAt: Object.fromEntries(stillGone),
  };
}

function labelsIn({ ofDeclared, ofWorkloads, goneAt }: FollowedLabels): Label[] {
  return distinct([...ofDeclared, ...ofWorkloads, ...Object.keys(goneAt)]);
}

/** Of all but those that show no sign of TLS, and whose pods were seen to show none either. */
function labelsOfServices({ services, withTls, withPods, socketsOf }: Declarations, pods: readonly Pod[]): Label[] {
  const mattering = new Set(pods.flatMap((pod) => socketsOf(pod).services));
  return services
    .filter(({ spec }) => labelSelectorOf(spec) !== '')
    .filter((service) => withTls.has(service) || mattering.has(service) || !withPods.has(service))
    .map(labelOfService);
}

/** Whether a server's certificate is issued that nothing uses, and that any pod of the namespace may mount next. */
function awaitsPod({ name: namespace, issued, pods, otherAreas }: Namespace): boolean {
  const mounted = new Set((pods.value ?? []).flatMap(secretMountsOf).map(({ secret }) => secret));
  return issued.some(
    ({ name, forServers, namedServices }) =>
      forServers && namedServices.length === 0 && !mounted.has(name) && !otherAreas.hasSecret(`${namespace}/${name}`),
  );
}

/** A renewal counts as a change, so that every pod which should take it up is known by then. */
function digestOfDeclared({ services, withTls, issued, certificates }: Declarations): string {
  return digestOf([
    services.map((service) => [service.metadata.name, service.spec, withTls.has(service)]),
    issued.map(({ name }) => name),
    certificates.map(({ certificate }) => certificate.status?.notAfter),
  ]);
}

function digestOfNames(pods: readonly Pod[]): string {
  return digestOf(pods.map(({ metadata }) => metadata.name).sort());
}
