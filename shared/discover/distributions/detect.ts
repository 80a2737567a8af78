import * as z from 'zod';
import type { Api } from '../../kube/api.ts';
import type { ClusterClient } from '../../kube/connect.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import type { ClusterSpec, ProfileName } from '../../model/cluster.ts';
import type { Failure } from '../../model/failure.ts';
import { emptyObserverMemory } from '../../model/observer-memory.ts';
import { API_PROBE } from '../../model/probe.ts';
import { outcomeOf } from '../../net/failure.ts';
import type { ProbeContext } from '../context.ts';
import { PROFILES } from './index.ts';
import { readInfrastructure } from './openshift-resources.ts';
import type { Profile } from './profile.ts';
import { askOfPods } from './read-pods.ts';
import { selectorFor } from './static-pods.ts';

const MANAGED_VERSION = /[-+](gke|IKS|aliyun|tke|CCE)/;
const MANAGED_HOST = /\.(azmk8s\.io|k8s\.ondigitalocean\.com|linodelke\.net|k8s\.ovh\.net|k8s\.[\w-]+\.scw\.cloud)$/;

export function profileByVersion(version: string, host: string): ProfileName | undefined {
  if (version.includes('+k3s')) return 'k3s';
  if (version.includes('+rke2')) return 'rke2';
  if (version.includes('-eks-')) return 'eks';
  return MANAGED_VERSION.test(version) || MANAGED_HOST.test(host) ? 'managed' : undefined;
}

/** `label` is the one by which the pods were found. */
export function profileByPods(pods: readonly Pod[], label = 'component'): ProfileName | undefined {
  if (pods.length === 0) return undefined;
  if (pods.some(({ metadata }) => Object.keys(metadata.annotations ?? {}).some((key) => key.startsWith('talos.dev/'))))
    return 'talos';
  if (label === 'k8s-app') return 'kops';
  const lines = pods.flatMap(({ spec }) => spec.containers.flatMap(({ command = [] }) => command));
  return lines.some((word) => word.includes('/var/lib/minikube/')) ? 'minikube' : 'kubeadm';
}

function mayBeOpenShift({ profile, source }: ClusterSpec): boolean {
  return profile === 'openshift' || (profile === 'auto' && source.type !== 'eks');
}

/** Starts the first read of `detectProfile`, so that it shares a round trip with the request for the version. */
export function startDetection(context: ProbeContext, api: Api): void {
  if (mayBeOpenShift(context.spec)) void outcomeOf(readInfrastructure(api));
}

/** The configured profile, or else the detected one. An inconclusive detection is recorded as a failed probe. */
export async function detectProfile(context: ProbeContext, cluster: ClusterClient): Promise<Profile> {
  const { profile } = context.spec;
  const {
    name,
    failures = [],
    podsFailure,
  }: Detected = profile === 'auto' ? await detect(context, cluster) : { name: profile };
  if (name !== (context.remembered.profile?.name ?? name)) {
    // The replicas, routes and revisions that are remembered were another control plane's.
    context.remembered = emptyObserverMemory();
    context.memory = emptyObserverMemory();
  }
  context.memory.profile = { name, server: cluster.server.authority };
  // Without the pods of kube-system, a control plane that could be seen would pass for one that has none.
  const failure = failures.find(isInconclusive) ?? (podsFailure?.kind === 'forbidden' ? podsFailure : undefined);
  if (failure) context.probes.push({ ref: { kind: 'distribution' }, failure, parents: [API_PROBE] });
  return PROFILES[name];
}

/** The failures are given only if the name is `generic`. */
interface Detected {
  name: ProfileName;
  failures?: Failure[];
  podsFailure?: Failure;
}

function isInconclusive({ kind }: Failure): boolean {
  return kind !== 'absent' && kind !== 'forbidden';
}

const KNOWN_BY_VERSION: readonly (ProfileName | undefined)[] = ['k3s', 'rke2', 'eks', 'managed'];

/**
 * A cluster that has shown what it is stays that until it shows the signs of something else. Missing signs are not
 * enough, so that a fault makes its parts unknown instead of making it another kind of cluster that lacks them.
 */
async function detect(context: ProbeContext, cluster: ClusterClient): Promise<Detected> {
  const { api, version, server } = cluster;
  const remembered = context.remembered.profile;
  const known = remembered?.server === server.authority && remembered.name !== 'generic' ? remembered.name : undefined;
  const wasOpenShift = known === 'openshift' || known === 'hosted-openshift';
  const infrastructure = mayBeOpenShift(context.spec) ? await outcomeOf(readInfrastructure(api)) : undefined;
  if (infrastructure?.value) return { name: infrastructure.value.hosted ? 'hosted-openshift' : 'openshift' };

  const byVersion = profileByVersion(version, server.address.host);
  // EKS Anywhere has EKS's version, and is kubeadm.
  if (byVersion && (byVersion !== 'eks' || known === 'eks' || context.spec.source.type === 'eks'))
    return { name: byVersion };

  const failures = infrastructure ? [infrastructure.failure] : [];
  // RBAC answers before the router does, so a 403 does not say whether the resource exists. Discovery does.
  if (infrastructure?.failure.kind === 'forbidden') {
    const group = await outcomeOf(api.get('/apis/config.openshift.io/v1', z.object({})));
    if (group.value) return { name: wasOpenShift ? known : 'openshift' };
    failures.push(group.failure);
  }
  if (wasOpenShift && failures.at(-1)?.kind !== 'absent') return { name: known };

  const labels = known === 'kops' || known === 'talos' ? ['k8s-app', 'component'] : ['component', 'k8s-app'];
  let podsFailure: Failure | undefined;
  for (const label of labels) {
    const pods = await outcomeOf(detectByPods(context, cluster, label));
    if (pods.value) return { name: pods.value };
    if (!pods.failure) continue;
    podsFailure = pods.failure;
    failures.push(podsFailure);
    break;
  }
  const versionContradictsKnown = KNOWN_BY_VERSION.includes(known) && version !== '' && !failures.some(isInconclusive);
  const name = versionContradictsKnown ? byVersion : (known ?? byVersion);
  return name ? { name } : { name: 'generic', failures, podsFailure };
}

/** Kubeadm and its relatives are known by their pods. */
export function detectByPods(
  context: ProbeContext,
  cluster: ClusterClient,
  label: string,
): Promise<ProfileName | undefined> {
  const answer = (pods: readonly Pod[]): ProfileName | undefined => profileByPods(pods, label);
  return askOfPods(context, cluster, {
    name: 'profile',
    namespace: 'kube-system',
    selector: selectorFor(label),
    answer,
  });
}
