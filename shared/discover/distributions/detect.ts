import * as z from 'zod';
import type { Api } from '../../kube/api.ts';
import type { ClusterClient } from '../../kube/connect.ts';
import { listPods, type Pod } from '../../kube/resources/pods.ts';
import type { ClusterSpec, ProfileName } from '../../model/cluster.ts';
import type { Failure } from '../../model/failure.ts';
import { API_PROBE } from '../../model/probe.ts';
import { outcomeOf } from '../../net/failure.ts';
import type { ProbeContext } from '../context.ts';
import { PROFILES } from './index.ts';
import { readInfrastructure } from './openshift-resources.ts';
import type { Profile } from './profile.ts';
import { selectorFor } from './static-pods.ts';

const MANAGED_VERSION = /[-+](gke|IKS|aliyun|tke|CCE)/;
const MANAGED_HOST = /\.(azmk8s\.io|k8s\.ondigitalocean\.com|linodelke\.net|k8s\.ovh\.net|k8s\.[\w-]+\.scw\.cloud)$/;

export function profileByVersion(version: string, host: string): ProfileName | undefined {
  if (version.includes('+k3s')) return 'k3s';
  if (version.includes('+rke2')) return 'rke2';
  if (version.includes('-eks-')) return 'eks';
  return MANAGED_VERSION.test(version) || MANAGED_HOST.test(host) ? 'managed' : undefined;
}

export function profileByPods(pods: readonly Pod[]): ProfileName | undefined {
  if (pods.length === 0) return undefined;
  if (pods.some(({ metadata }) => Object.keys(metadata.annotations ?? {}).some((key) => key.startsWith('talos.dev/'))))
    return 'talos';
  const lines = pods.flatMap(({ spec }) => spec.containers.flatMap(({ command = [] }) => command));
  return lines.some((word) => word.includes('/var/lib/minikube/')) ? 'minikube' : 'kubeadm';
}

function mayBeOpenShift({ profile, source }: ClusterSpec): boolean {
  return profile === 'openshift' || (profile === 'auto' && source.type !== 'eks');
}

/** Starts the first read of `detectProfile`, so that it shares a round trip with the request for the version. */
export function startDetection(context: ProbeContext, api: Api): void {
  if (mayBeOpenShift(context.spec)) void outcomeOf(readInfrastructure(context, api));
}

/** The configured profile, or else the detected one. A failure that leaves it in doubt is recorded as a probe. */
export async function detectProfile(context: ProbeContext, cluster: ClusterClient): Promise<Profile> {
  const { profile } = context.spec;
  const { name, failures = [] } = profile === 'auto' ? await detect(context, cluster) : { name: profile };
  context.memory.profile = { name, server: cluster.server.authority };
  const doubt = failures.find(({ kind }) => kind !== 'absent' && kind !== 'forbidden');
  if (doubt) context.probes.push({ ref: { kind: 'distribution' }, failure: doubt, parents: [API_PROBE] });
  return PROFILES[name];
}

/**
 * A cluster that has shown what it is stays that while the signs are missing, so that a fault makes its parts
 * unknown instead of making it another kind of cluster that lacks them.
 */
async function detect(
  context: ProbeContext,
  cluster: ClusterClient,
): Promise<{ name: ProfileName; failures?: Failure[] }> {
  const { api, version, server } = cluster;
  const remembered = context.remembered.profile;
  const known = remembered?.server === server.authority && remembered.name !== 'generic' ? remembered.name : undefined;
  const infrastructure = mayBeOpenShift(context.spec) ? await outcomeOf(readInfrastructure(context, api)) : undefined;
  if (infrastructure?.value) return { name: infrastructure.value.hosted ? 'hosted-openshift' : 'openshift' };
  if (known === 'openshift' || known === 'hosted-openshift') return { name: known };

  const byVersion = profileByVersion(version, server.address.host);
  // EKS Anywhere has EKS's version, and is kubeadm.
  if (byVersion && (byVersion !== 'eks' || known === 'eks' || context.spec.source.type === 'eks'))
    return { name: byVersion };

  const failures = infrastructure ? [infrastructure.failure] : [];
  // RBAC answers before the router does, so a 403 does not say whether the resource exists. Discovery does.
  if (infrastructure?.failure.kind === 'forbidden') {
    const group = await outcomeOf(api.get('/apis/config.openshift.io/v1', z.object({})));
    if (group.value) return { name: 'openshift' };
    failures.push(group.failure);
  }
  for (const label of known === 'kops' ? ['k8s-app'] : ['component', 'k8s-app']) {
    const pods = await outcomeOf(listControlPlanePods(context, cluster, label));
    const byPods = profileByPods(pods.value ?? []);
    if (byPods) return { name: label === 'k8s-app' ? 'kops' : byPods };
    if (pods.failure) failures.push(pods.failure);
    if (pods.failure || known) break;
  }
  const name = known ?? byVersion;
  return name ? { name } : { name: 'generic', failures };
}

/** The pods by which kubeadm and its relatives are known. */
export function listControlPlanePods({ once }: ProbeContext, cluster: ClusterClient, label: string): Promise<Pod[]> {
  const selector = selectorFor(label);
  return once(`pods/kube-system/${selector}`, () => listPods(cluster, 'kube-system', selector));
}
