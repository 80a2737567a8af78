import type { NamespacedPod } from '../../discover/all-pods.ts';
import type { PodNarrowing } from '../../discover/chosen-pods.ts';
import { digestOf } from '../../input/digest.ts';
import { isSelectable, podLabelOf } from '../../kube/pod-queries.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { labelSelectorOf } from '../../kube/resources/services.ts';
import { groupBy } from '../../model/group.ts';
import { byText, distinct } from '../../model/text.ts';
import type { DeclaringService } from './annotations.ts';
import type { Declarations } from './declarations.ts';

/** How the pods that can matter in a namespace are found without listing all of them. A label is `KEY=VALUE`. */
interface FollowedLabels {
  /** A digest of its Services and Certificates when all of its pods were last read. */
  declared: string;
  /** Some pod that matters has each of these. */
  inUse: string[];
  unused: string[];
}

/** By namespace. Those with no Service, no Certificate and no pod that matters are left out. */
export type FollowedPods = Record<string, FollowedLabels | 'all'>;

/** `declaring` are the namespaces that have a Service or a Certificate. */
export function narrowingOf(
  followed: FollowedPods,
  declaring: readonly string[],
  declaredIn: (namespace: string) => Declarations,
): PodNarrowing<NamespacedPod> {
  const known = new Map(Object.entries(followed));
  const unchanged = new Map<string, FollowedLabels>();
  const changed: string[] = [];
  for (const namespace of new Set([...declaring, ...known.keys()])) {
    const own = known.get(namespace) ?? 'all';
    if (own !== 'all' && own.declared === digestOfDeclared(declaredIn(namespace))) unchanged.set(namespace, own);
    else changed.push(namespace);
  }
  return {
    namespaces: changed,
    labels: [...unchanged].flatMap(([namespace, { inUse, unused }]) =>
      [...inUse, ...unused].map((label) => ({ ...podLabelOf(label), namespace })),
    ),
    // Pods that seem to be gone may only have other labels now, and their findings must not end for that.
    widen(found) {
      const byNamespace = groupBy(found, ({ metadata }) => metadata.namespace);
      return [...unchanged].flatMap(([namespace, { inUse }]) => {
        const present = labelsAmong(byNamespace.get(namespace) ?? []);
        return inUse.every((label) => present.has(label)) ? [] : namespace;
      });
    },
  };
}

/**
 * `found` has the pods that matter in each namespace, or nothing if they could not be read. `isWhole` says whether all
 * pods of a namespace were looked at.
 */
export function followedAfter(
  earlier: FollowedPods | undefined,
  found: ReadonlyMap<string, readonly Pod[] | undefined>,
  declaredIn: (namespace: string) => Declarations,
  isWhole: (namespace: string) => boolean,
): FollowedPods {
  const known = new Map(Object.entries(earlier ?? {}));
  const entries = distinct([...found.keys(), ...known.keys()]).map((namespace) => {
    const [own, declarations] = [known.get(namespace), declaredIn(namespace)];
    const pods = found.has(namespace) ? found.get(namespace) : [];
    // A label stays until the next full read, so that pods which come back are found.
    const before = typeof own === 'object' ? [...own.inUse, ...own.unused] : [];
    const ofServices = pods && isWhole(namespace) ? servicesToFollow(declarations, pods).map(labelOfService) : [];
    return [namespace, pods ? followedIn(declarations, pods, new Set([...before, ...ofServices])) : 'all'];
  });
  return Object.fromEntries(entries);
}

/** So that no tenant can fill the state. */
const MOST_LABELS = 200;

/** Adds to `labels` one for each pod that has none of them. Undefined stands for pods that no label finds. */
function followedIn(
  declarations: Declarations,
  pods: readonly Pod[],
  labels: Set<string | undefined>,
): FollowedPods[string] {
  for (const pod of pods) if (!labelsOf(pod).some((label) => labels.has(label))) labels.add(labelOfPod(pod));
  if (labels.has(undefined) || labels.size > MOST_LABELS) return 'all';
  const all = distinct(labels as Set<string>);
  const present = labelsAmong(pods);
  return {
    declared: digestOfDeclared(declarations),
    inUse: all.filter((label) => present.has(label)),
    unused: all.filter((label) => !present.has(label)),
  };
}

/** All but those that show no sign of TLS, and whose pods were seen to show none either. */
function servicesToFollow(declarations: Declarations, pods: readonly Pod[]): DeclaringService[] {
  const { services, withTls, withPods, socketsOf } = declarations;
  const mattering = new Set(pods.flatMap((pod) => socketsOf(pod).services));
  return services
    .filter(({ spec }) => labelSelectorOf(spec) !== '')
    .filter((service) => withTls.has(service) || mattering.has(service) || !withPods.has(service));
}

/** A renewal counts as a change, so that every pod which should take it up is known by then. */
function digestOfDeclared({ services, withTls, issued, certificates }: Declarations): string {
  return digestOf([
    services.map((service) => [service.metadata.name, service.spec, withTls.has(service)]),
    issued.map(({ name }) => name),
    certificates.map(({ certificate }) => certificate.status?.notAfter),
  ]);
}

const labelsOf = ({ metadata }: Pod): string[] => Object.entries(metadata.labels ?? {}).map((pair) => pair.join('='));
const labelsAmong = (pods: readonly Pod[]): Set<string> => new Set(pods.flatMap(labelsOf));

/** Labels with one key share a list, so the usual keys come first. */
const USUAL_KEYS = ['app.kubernetes.io/name', 'app', 'k8s-app', 'app.kubernetes.io/instance', 'name'];
/** The pod that replaces this one has another value. */
const CHANGING_KEY = /hash$|uid$|generation$|revision$|job-name$|version$|chart$/;

function bestLabel(labels: Record<string, string>): string | undefined {
  const keys = Object.keys(labels).filter((key) => isSelectable(key, labels[key] ?? ''));
  const key = USUAL_KEYS.find((each) => keys.includes(each)) ?? keys.sort(byText)[0];
  return key && `${key}=${labels[key]}`;
}

const labelOfService = ({ spec }: DeclaringService): string | undefined => bestLabel(spec.selector ?? {});

function labelOfPod({ metadata }: Pod): string | undefined {
  return bestLabel(
    Object.fromEntries(Object.entries(metadata.labels ?? {}).filter(([key]) => !CHANGING_KEY.test(key))),
  );
}
